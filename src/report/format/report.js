// The table of answers. Text from a run reaches the page only as text nodes, never as markup.
"use strict";

const PAGE_SIZE = 500;
const byId = (id) => document.getElementById(id);
const { labels, answers, tasks, texts } = JSON.parse(byId("data").textContent);
const filters = byId("filters");
const collator = new Intl.Collator("en", { numeric: true });
const opened = new Set();
let sorting = { column: null, direction: 1 };
let shownLimit = PAGE_SIZE;

/** Drops colour codes, and spells out characters that would hide or reorder text. */
function visible(text) {
  return String(text)
    .replace(/\x1b\[[0-9;]*m/g, "")
    .replace(
      /[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g,
      (character) => `\\u{${character.charCodeAt(0).toString(16)}}`,
    );
}

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.map((child) => (child instanceof Node ? child : visible(child))));
  return node;
}

const tagOf = (answer) => answer.failure ?? "RESOLVED";
const failingTests = (answer) => [...answer.fail_to_pass.failed, ...answer.pass_to_pass.failed];
const haveRun = (tests) => tests.passed + tests.failed.length > 0;
const testsColumn = (title, list) => ({
  title,
  numeric: true,
  key: (answer) => (haveRun(answer[list]) ? answer[list].passed / answer[list].total : -1),
  text: (answer) => (haveRun(answer[list]) ? `${answer[list].passed}/${answer[list].total}` : "-"),
});

const columns = [
  { title: "Task", key: (answer) => answer.name, cell: taskCell },
  labels.length > 1 && { title: "Run", key: (answer) => labels[answer.entry] },
  { title: "Verdict", className: "verdict", key: tagOf, cell: (answer) => element("td", "tag", tagOf(answer)) },
  { title: "Reason", key: (answer) => answer.reason ?? "" },
  testsColumn("Fail to pass", "fail_to_pass"),
  testsColumn("Pass to pass", "pass_to_pass"),
  answers.some((answer) => answer.difficulty) && { title: "Difficulty", key: (answer) => answer.difficulty ?? "" },
  { title: "Seconds", numeric: true, key: (answer) => answer.seconds, text: (answer) => answer.seconds.toFixed(1) },
].filter(Boolean);

/** The values that each drop-down filter finds in an answer. */
const facets = {
  run: (answer) => [labels[answer.entry]],
  verdict: (answer) => [tagOf(answer)],
  reason: (answer) => (answer.reason ? [answer.reason] : []),
  repository: (answer) => [answer.repo || "unknown"],
  difficulty: (answer) => [answer.difficulty ?? "unknown"],
  year: (answer) => [answer.year ?? "unknown"],
  flag: (answer) => answer.flags,
};

function searchText(answer) {
  const fields = [answer.name, labels[answer.entry], answer.reason, answer.message, answer.flags];
  answer.searchText ??= [fields, failingTests(answer)].flat(2).join("\n").toLowerCase();
  return answer.searchText;
}

function matchingAnswers() {
  const terms = filters.elements.search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = Object.keys(facets).filter((name) => filters.elements[name].value !== "");
  const matching = answers.filter(
    (answer) =>
      chosen.every((name) => facets[name](answer).includes(filters.elements[name].value)) &&
      terms.every((term) => searchText(answer).includes(term)),
  );
  const { column, direction } = sorting;
  if (!column) return matching;
  const compare = column.numeric ? (a, b) => a - b : collator.compare;
  return matching.sort((a, b) => direction * compare(column.key(a), column.key(b)));
}

function patchLineKind(line) {
  if (/^(diff |--- |\+\+\+ )/.test(line)) return "file";
  return { "+": "added", "-": "removed", "@": "hunk" }[line[0]];
}

function logLineKind(line) {
  return /^(FAIL|FAILED|ERROR|E )[: ]|^_+ .+ _+$|\.\.\. (FAIL|ERROR)$/.test(line) ? "failure" : undefined;
}

function listing(title, text, kindOf) {
  if (!text) return element("p", "quiet", `No ${title.toLowerCase()} was saved.`);
  const block = element("pre");
  block.tabIndex = 0;
  block.setAttribute("role", "region");
  block.setAttribute("aria-label", visible(title));
  for (const line of text.replace(/\n$/, "").split(/\r?\n/)) {
    const isGap = /^\[\.\.\. .* bytes left out .*\.\.\.\]$/.test(line);
    block.append(element("span", isGap ? "gap" : kindOf(visible(line)), line));
  }
  return element("div", "", element("h3", "", title), block);
}

function testList(title, tests) {
  if (!tests.failed.length) return null;
  const items = tests.failed.map((name) => element("li", "", name));
  if (tests.failed_left_out) items.push(element("li", "quiet", `and ${tests.failed_left_out} more`));
  return element("div", "", element("h3", "", title), element("ul", "", ...items));
}

function detailRow(answer) {
  const facts = [
    labels.length > 1 && `run: ${labels[answer.entry]}`,
    answer.reason && `reason: ${answer.reason}`,
    answer.backend && `backend: ${answer.backend}${answer.cached ? " (cached)" : ""}`,
    answer.flags.length && `flags: ${answer.flags.join(", ")}`,
    answer.log_dir && `whole files: ${answer.log_dir}`,
  ];
  const task = tasks[answer.entry][answer.task] ?? {};
  const patches = [listing("Patch", texts[answer.patch], patchLineKind)];
  if (texts[task.gold]) patches.push(listing("Gold patch", texts[task.gold], patchLineKind));
  const parts = [
    answer.message && element("p", "message", answer.message),
    element("p", "quiet", facts.filter(Boolean).join(" · ")),
    texts[task.issue] && listing("Issue", texts[task.issue], () => "prose"),
    answer.traceback_of && listing(`Traceback of ${answer.traceback_of}`, texts[answer.traceback], logLineKind),
    element("div", "columns", ...patches),
    testList("Should now pass, but did not", answer.fail_to_pass),
    testList("Should still pass, but did not", answer.pass_to_pass),
    listing("Log", texts[answer.log], logLineKind),
  ];
  const cell = element("td", "", element("div", "stack", ...parts.filter(Boolean)));
  cell.colSpan = [...byId("columns").children].filter((header) => header.offsetParent).length;
  return element("tr", "detail", cell);
}

/** Scrolls a traceback to its error, and a log to the first traceback or else to its end. */
function revealFailure(detail, answer) {
  const traceback = detail.querySelector("[aria-label^=Traceback]");
  if (traceback) traceback.scrollTop = traceback.scrollHeight;
  const log = detail.querySelector("[aria-label=Log]");
  if (!log) return;
  const headings = [...log.querySelectorAll(".failure")].filter((line) => /^(FAIL:|ERROR:|_)/.test(line.textContent));
  const headingOf = (test) => headings.find((line) => line.textContent.includes(test.split("::").pop()));
  const heading = failingTests(answer).map(headingOf).find(Boolean);
  log.scrollTop = heading ? heading.offsetTop - heading.offsetHeight : log.scrollHeight;
}

function taskCell(answer) {
  const button = element("button", "link", answer.name);
  button.setAttribute("aria-expanded", opened.has(answer));
  button.addEventListener("click", () => {
    const row = button.closest("tr");
    if (opened.delete(answer)) {
      row.nextElementSibling.remove();
    } else {
      opened.add(answer);
      row.after(detailRow(answer));
      revealFailure(row.nextElementSibling, answer);
    }
    button.setAttribute("aria-expanded", opened.has(answer));
  });
  const cell = element("th", "", button);
  cell.scope = "row";
  return cell;
}

function rowsOf(answer) {
  const cellOf = (column) =>
    column.cell?.(answer) ?? element("td", column.numeric && "number", (column.text ?? column.key)(answer));
  const row = element("tr", "answer", ...columns.map(cellOf));
  row.dataset.tag = tagOf(answer);
  return opened.has(answer) ? [row, detailRow(answer)] : [row];
}

function render() {
  const matching = matchingAnswers();
  const shown = matching.slice(0, shownLimit);
  const more = shown.length < matching.length;
  byId("rows").replaceChildren(...shown.flatMap(rowsOf));
  byId("count").textContent =
    `${matching.length} of ${answers.length} answers` + (more ? `; the first ${shown.length} are shown` : "");
  byId("more").hidden = !more;
}

function refilter() {
  shownLimit = PAGE_SIZE;
  render();
}

function setFilters(values) {
  filters.reset();
  for (const [name, value] of Object.entries(values)) filters.elements[name].value = value;
  refilter();
}

function headerCell(column) {
  const button = element("button", "", column.title);
  const cell = element("th", column.numeric ? "number" : column.className, button);
  cell.scope = "col";
  button.addEventListener("click", () => {
    sorting = { column, direction: sorting.column === column ? -sorting.direction : 1 };
    for (const other of cell.parentNode.children) other.removeAttribute("aria-sort");
    cell.setAttribute("aria-sort", sorting.direction > 0 ? "ascending" : "descending");
    render();
  });
  return cell;
}

for (const [name, valuesOf] of Object.entries(facets)) {
  const select = filters.elements[name];
  const values = [...new Set(answers.flatMap(valuesOf))].sort(collator.compare);
  for (const value of values) select.add(new Option(visible(value), value));
  select.parentNode.hidden = !values.some((value) => answers.some((answer) => !valuesOf(answer).includes(value)));
}
byId("columns").append(...columns.map(headerCell));

filters.addEventListener("input", refilter);
filters.addEventListener("submit", (event) => event.preventDefault());
byId("clear").addEventListener("click", () => setFilters({}));
byId("more").addEventListener("click", () => {
  const firstNew = shownLimit;
  shownLimit += PAGE_SIZE;
  render();
  byId("rows").querySelectorAll(".answer button")[firstNew].focus();
});
for (const button of document.querySelectorAll("[data-filters]")) {
  button.addEventListener("click", () => {
    setFilters(JSON.parse(button.dataset.filters));
    byId("tasks").focus();
    byId("tasks").scrollIntoView();
  });
}
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, select")) {
    event.preventDefault();
    filters.elements.search.focus();
  }
});
render();
