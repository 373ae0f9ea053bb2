//! Finding what a log says about one failing test.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::{Parser, pattern, universal_newlines};

/// The report of one failure: the lines that name it, and its text.
struct Section<'a> {
    titles: Vec<&'a str>,
    body: Vec<&'a str>,
}

/// The traceback of the test with this expected name, or else of the set-up, import or crash that kept it from
/// running.
pub fn traceback(parser: Parser, log: &str, test_name: &str) -> Option<String> {
    let log = universal_newlines(log);
    let log = without_colours(&log);
    let lines: Vec<&str> = log.lines().collect();
    reported_failure(parser, &lines, test_name).or_else(|| crash(&lines))
}

pub(super) fn without_colours(text: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;]*m"));
    COLOUR.replace_all(text, "")
}

fn reported_failure(parser: Parser, lines: &[&str], test_name: &str) -> Option<String> {
    match parser {
        Parser::Django => {
            let sections = unittest_sections(lines);
            text_of(&sections, |section| section.titles.iter().any(|title| names_unittest(title, test_name)))
                .or_else(|| text_of(&sections, |section| stopped_unittest(section, test_name)))
        }
        Parser::Sympy => {
            let sections = banner_sections(lines);
            text_of(&sections, |section| section.title().rsplit(':').next() == Some(test_name))
                .or_else(|| text_of(&sections, |section| section.title().ends_with(".py")))
        }
        _ => {
            let sections = banner_sections(lines);
            let (file, name) = test_name.split_once("::").unwrap_or(("", test_name));
            let (path, parameters) = name.split_at(name.find('[').unwrap_or(name.len()));
            let name = path.replace("::()", "").replace("::", ".") + parameters;
            let in_file = |section: &Section| section.body.iter().any(|line| line.starts_with(file));
            text_of(&sections, |section| names_pytest(section.title(), &name) && in_file(section))
                .or_else(|| text_of(&sections, |section| names_pytest(section.title(), &name)))
                .or_else(|| {
                    text_of(&sections, |section| section.title().strip_prefix("ERROR collecting ") == Some(file))
                })
        }
    }
}

/// The last traceback, if the runner died before its summary.
fn crash(lines: &[&str]) -> Option<String> {
    static SUMMARY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^Ran [0-9]+ tests? in |^=* ?tests finished: |^=+ .* in [0-9.]+ ?s"));
    if lines.iter().any(|line| SUMMARY.is_match(line)) {
        return None;
    }
    let start = lines.iter().rposition(|line| {
        line.ends_with("Traceback (most recent call last):") || line.starts_with("ImportError while loading conftest")
    })?;
    let from_start = &lines[start..];
    let is_frame = |line: &&str| line.starts_with(' ') || line.contains(": in ");
    let message = 1 + from_start[1..].iter().position(|line| !is_frame(line))?;
    Some(from_start[..=message].join("\n"))
}

impl Section<'_> {
    fn title(&self) -> &str {
        self.titles.first().copied().unwrap_or_default()
    }
}

fn text_of(sections: &[Section], wanted: impl Fn(&Section) -> bool) -> Option<String> {
    let texts = sections.iter().filter(|section| wanted(section)).map(|section| section.body.join("\n"));
    let text = texts.map(|text| text.trim_start_matches('\n').trim_end().to_owned()).collect::<Vec<_>>().join("\n\n");
    (!text.is_empty()).then_some(text)
}

fn is_rule(line: &str, of: u8) -> bool {
    line.len() >= 60 && line.bytes().all(|byte| byte == of)
}

/// A rule of `=`, then `FAIL: name` and perhaps a docstring, a rule of `-`, and the traceback.
fn unittest_sections<'a>(lines: &[&'a str]) -> Vec<Section<'a>> {
    let section = |block: &[&'a str]| {
        let rule = block.iter().position(|line| is_rule(line, b'-'))?;
        let (head, rest) = (&block[..rule], &block[rule + 1..]);
        // Buffered standard output can land before the header.
        let header = |line: &&'a str| line.strip_prefix("FAIL: ").or_else(|| line.strip_prefix("ERROR: "));
        let start = head.iter().rposition(|line| header(line).is_some())?;
        let titles = head[start..].iter().map(|line| header(line).unwrap_or(line)).collect();
        let end = rest.windows(2).position(|pair| is_rule(pair[0], b'-') && pair[1].starts_with("Ran "));
        Some(Section { titles, body: rest[..end.unwrap_or(rest.len())].to_vec() })
    };
    lines.split(|line| is_rule(line, b'=')).skip(1).filter_map(section).collect()
}

/// A subtest's title goes on with its parameters.
fn names_unittest(title: &str, name: &str) -> bool {
    title
        .trim()
        .strip_prefix(name)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(" (") || rest.starts_with(" ["))
}

fn stopped_unittest(section: &Section, name: &str) -> bool {
    let place = |title| Some(str::split_once(title, " (")?.1.trim_end_matches(')'));
    let Some(test_place) = place(name) else { return false };
    let within = |scope: &str| format!(".{test_place}.").contains(&format!(".{scope}."));
    let title = section.title();
    if title.starts_with("setUpClass ") || title.starts_with("setUpModule ") {
        return place(title).is_some_and(within);
    }
    title.contains("(unittest.loader._FailedTest") && title.split(' ').next().is_some_and(within)
}

/// `____ title ____`, and the text up to the next such banner or the next one of `=`.
fn banner_sections<'a>(lines: &[&'a str]) -> Vec<Section<'a>> {
    let mut sections: Vec<Section> = Vec::new();
    let mut open = false;
    for (index, &line) in lines.iter().enumerate() {
        // SymPy puts a rule above each banner, and leaves a title that fills the line without underscores.
        let follows_rule = index.checked_sub(1).is_some_and(|previous| is_rule(lines[previous], b'_'));
        let is_banner = line.starts_with('_') && line.trim_end().ends_with('_') && line.contains("_ ");
        let title = line.trim_end().trim_matches('_').trim();
        let separates_frames = title.bytes().all(|byte| matches!(byte, b'_' | b' '));
        if (is_banner || follows_rule) && !separates_frames {
            sections.push(Section { titles: vec![title], body: Vec::new() });
            open = true;
        } else if is_rule(line, b'_') || (line.starts_with("==") && line.ends_with("==") && line.contains("= ")) {
            open = false;
        } else if let Some(section) = sections.last_mut().filter(|_| open) {
            section.body.push(line);
        }
    }
    sections
}

/// An expected name may have been cut at a space inside its parameters.
fn names_pytest(title: &str, name: &str) -> bool {
    let phases = ["ERROR at setup of ", "ERROR at teardown of "];
    let title = phases.iter().find_map(|phase| title.strip_prefix(phase)).unwrap_or(title);
    title.strip_prefix(name).is_some_and(|rest| rest.is_empty() || (name.contains('[') && rest.starts_with(' ')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn django_by_name_docstring_subtest_or_class() {
        let (double, single) = ("=".repeat(70), "-".repeat(70));
        let block = |title: &str, text: &str| format!("{double}\n{title}\n{single}\n{text}\n\n");
        let log = [
            block("FAIL: test_a (m.C)\nDoc line.", "Traceback\nA"),
            block("ERROR: test_b (m.C) (i=1)", "B1"),
            block("ERROR: test_b (m.C) (i=2)", "B2"),
            block("ERROR: broken (unittest.loader._FailedTest)", "ImportError"),
            block("ERROR: setUpClass (m.D)", "D"),
            format!("{single}\nRan 3 tests in 0.1s\n"),
        ]
        .concat();
        let find = |name| traceback(Parser::Django, &log, name);
        assert_eq!(find("test_a (m.C)").unwrap(), "Traceback\nA");
        assert_eq!(find("Doc line.").unwrap(), "Traceback\nA");
        assert_eq!(find("test_b (m.C)").unwrap(), "B1\n\nB2");
        assert_eq!(find("test_c (m.D.test_c)").unwrap(), "D");
        assert_eq!(find("test_c (app.broken.E)").unwrap(), "ImportError");
        assert_eq!(find("test_c (m.C)"), None);
    }

    #[test]
    fn a_crash_of_the_runner_stands_for_every_test() {
        let crash = "Traceback (most recent call last):\n  File \"a.py\", line 1\n    x(\nSyntaxError: no";
        let find = |after| traceback(Parser::Django, &format!("Importing\n{crash}\n{after}"), "test_a (m.C)");
        assert_eq!(find("+ git checkout").unwrap(), crash);
        assert_eq!(find("Ran 2 tests in 0.1s"), None);
    }

    #[test]
    fn sympy_by_function_name() {
        let rule = "_".repeat(80);
        let log = format!(
            "{rule}\n__ s/t.py:test_ab __\n  File x\nTypeError\n\n{rule}\n s/long.py:test_a \nAssertionError\n\n\
             == tests finished: 2 failed ==\nDO *NOT* COMMIT!"
        );
        assert_eq!(traceback(Parser::Sympy, &log, "test_ab").unwrap(), "  File x\nTypeError");
        assert_eq!(traceback(Parser::Sympy, &log, "test_a").unwrap(), "AssertionError");
        assert_eq!(traceback(Parser::Sympy, &log, "test_b"), None);
    }

    #[test]
    fn pytest_by_class_cut_parameter_file_or_collection() {
        let log = "== ERRORS ==\n___ ERROR collecting c.py ___\nE ImportError\n___ ERROR at setup of test_s ___\nE setup\n\
                   == FAILURES ==\n\x1b[31m___ C.test_a[x y] ___\x1b[0m\n\none\n_ _ _ _ \ntwo\n\
                   ___ test_b ___\na.py:1: A\n___ test_b ___\nb.py:1: B\n== short test summary info ==\nFAILED x";
        let find = |name| traceback(Parser::Pytest, log, name);
        assert_eq!(find("a.py::C::test_a[x").unwrap(), "one\n_ _ _ _ \ntwo");
        assert_eq!(find("b.py::test_b").unwrap(), "b.py:1: B");
        assert_eq!(find("a.py::test_s").unwrap(), "E setup");
        assert_eq!(find("c.py::test_z").unwrap(), "E ImportError");
        assert_eq!(find("a.py::test_z"), None);
    }
}
