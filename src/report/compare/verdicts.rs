//! Reads which tasks a run resolved, from swegrade's results or from the official harness's files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::base::decode::read_text;
use crate::base::text::counted;
use crate::base::{Error, Result};
use crate::report::score;
use crate::report::score::Attempts;
use crate::report::source::{self, ModelRun};
use crate::results::name_of;
use crate::results::official::{INSTANCE_LOG, PATCH, REPORT, TEST_OUTPUT};

/// From a working folder down to a task's: logs/run_evaluation/<run-id>/<model>/<id>.
const DEEPEST: usize = 5;
/// The other lists whose tasks count in the score: in the harness's summary, and in the leaderboard's results.
const SUMMARY_LISTS: [&str; 4] = ["completed_ids", "unresolved_ids", "empty_patch_ids", "error_ids"];
const LEADERBOARD_LISTS: [&str; 4] = ["generated", "unresolved", "no_generation", "no_logs"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Swegrade,
    OfficialSummary,
    OfficialReports,
    /// Names the resolved tasks, but not all the others.
    ResolvedList,
}

#[derive(Debug)]
pub struct Verdicts {
    pub name: String,
    /// Tells runs of the same name apart.
    pub place: String,
    pub kind: Kind,
    pub subset: Option<String>,
    pub tasks: BTreeMap<String, Attempts>,
}

pub fn one_answer(resolved: bool) -> Attempts {
    Attempts { answers: 1, graded: 1, resolved: usize::from(resolved), overturned: 0 }
}

/// One item for each model found at `path`.
pub fn read(path: &Path) -> Result<Vec<Verdicts>> {
    let ours = || Ok(source::read(path)?.into_iter().map(Verdicts::from).collect());
    if path.is_file() {
        let content = read_text(path)?;
        let first_line = serde_json::from_str::<Value>(content.lines().next().unwrap_or_default());
        if first_line.is_ok_and(|line| line.get("schema").is_some() && line.get("instance_id").is_some()) {
            return ours();
        }
        return Ok(vec![from_file(path, &content)?]);
    }
    if !path.is_dir() || !crate::results::runs_in(path).is_empty() {
        return ours();
    }
    // In a leaderboard folder this file also counts the tasks that have no log.
    let published = path.join("results/results.json");
    if published.is_file() {
        return Ok(vec![from_file(&published, &read_text(&published)?)?]);
    }
    from_reports(path)
}

impl Verdicts {
    /// How many of its tasks have no answer. A partial run gives them up, and is a subset.
    pub fn take_unanswered(&mut self) -> usize {
        let unanswered = self.tasks.values().filter(|task| task.answers == 0).count();
        if score::is_partial(self.tasks.len() - unanswered, unanswered) {
            self.tasks.retain(|_, task| task.answers > 0);
            self.subset = Some(format!("the {} with an answer", counted(self.tasks.len(), "task")));
        }
        unanswered
    }
}

impl From<ModelRun> for Verdicts {
    fn from(run: ModelRun) -> Self {
        let answered = Attempts::by_task(&run.outcomes).into_iter().map(|(id, attempts)| (id.to_owned(), attempts));
        let tasks = answered.chain(run.unanswered.into_iter().map(|id| (id, Attempts::default()))).collect();
        Self { name: run.model, place: run.run_id, kind: Kind::Swegrade, subset: run.subset, tasks }
    }
}

fn from_file(path: &Path, content: &str) -> Result<Verdicts> {
    let refuse = |why: &str| {
        Error::input(format!(
            "{}: {why}; name a swegrade run, the official harness's summary or log folder, or a JSON object with \
             a \"resolved\" list",
            path.display()
        ))
    };
    let object: Map<String, Value> =
        serde_json::from_str(content).map_err(|error| refuse(&format!("not one JSON object ({error})")))?;
    let (kind, tasks) = from_object(&object).map_err(|why| refuse(&why))?;
    let absolute = std::path::absolute(path)?;
    let stem = absolute.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let folder = telling_name(absolute.parent().unwrap_or(&absolute));
    let (name, place) = if is_generic(&stem) { (folder, stem) } else { (stem, folder) };
    Ok(Verdicts { name, place, kind, subset: None, tasks })
}

fn from_object(object: &Map<String, Value>) -> Result<(Kind, BTreeMap<String, Attempts>), String> {
    let ids = |key: &str| match object.get(key) {
        None => Ok(Vec::new()),
        Some(list) => Vec::<String>::deserialize(list).map_err(|_| format!("\"{key}\" is not a list of task ids")),
    };
    let (resolved_key, other_keys) = if object.contains_key("resolved_ids") {
        ("resolved_ids", &SUMMARY_LISTS[..])
    } else if object.contains_key("resolved") {
        ("resolved", &LEADERBOARD_LISTS[..])
    } else {
        return Ok((Kind::OfficialReports, per_task(object).ok_or("it holds no verdicts")?));
    };
    let mut tasks = BTreeMap::from_iter(ids("incomplete_ids")?.into_iter().map(|id| (id, Attempts::default())));
    for key in other_keys {
        tasks.extend(ids(key)?.into_iter().map(|id| (id, one_answer(false))));
    }
    tasks.extend(ids(resolved_key)?.into_iter().map(|id| (id, one_answer(true))));
    let is_complete = ["unresolved_ids", "unresolved", "generated"].iter().any(|&key| object.contains_key(key));
    Ok((if is_complete { Kind::OfficialSummary } else { Kind::ResolvedList }, tasks))
}

/// An object from task ids to verdicts, or to reports that hold one.
fn per_task(object: &Map<String, Value>) -> Option<BTreeMap<String, Attempts>> {
    let verdict = |(id, value): (&String, &Value)| {
        value.get("resolved").unwrap_or(value).as_bool().map(|resolved| (id.clone(), one_answer(resolved)))
    };
    object.iter().map(verdict).collect::<Option<BTreeMap<_, _>>>().filter(|tasks| !tasks.is_empty())
}

/// The tasks found in each model's folder.
type Found = BTreeMap<PathBuf, BTreeMap<String, Attempts>>;

fn from_reports(folder: &Path) -> Result<Vec<Verdicts>> {
    let mut found = Found::new();
    collect_reports(&fs_err::canonicalize(folder)?, 0, &mut found)?;
    if found.is_empty() {
        return Err(Error::input(format!(
            "{} holds neither results.jsonl nor any {REPORT}; name a folder like logs/run_evaluation/<run-id>",
            folder.display()
        )));
    }
    let verdicts = |(folder, tasks): (PathBuf, _)| Verdicts {
        name: telling_name(&folder),
        place: format!("reports in {}", folder.parent().map(name_of).unwrap_or_default()),
        kind: Kind::OfficialReports,
        subset: None,
        tasks,
    };
    Ok(found.into_iter().map(verdicts).collect())
}

fn collect_reports(folder: &Path, depth: usize, found: &mut Found) -> Result<()> {
    if [REPORT, PATCH, TEST_OUTPUT, INSTANCE_LOG].iter().any(|name| folder.join(name).is_file()) && depth > 0 {
        // The harness writes no report when a patch fails to apply or times out, and counts that as unresolved.
        let report = folder.join(REPORT);
        let tasks =
            if report.is_file() { read_report(&report)? } else { [(name_of(folder), one_answer(false))].into() };
        found.entry(folder.parent().unwrap_or(folder).to_owned()).or_default().extend(tasks);
        return Ok(());
    }
    for entry in fs_err::read_dir(folder).map_err(Error::input)? {
        let path = entry?.path();
        let name = name_of(&path);
        if name.starts_with('.') {
            continue;
        }
        if path.is_dir() && depth < DEEPEST {
            collect_reports(&path, depth + 1, found)?;
        } else if name == REPORT || (name.ends_with(".json") && name_of(folder) == "reports") {
            found.entry(folder.to_owned()).or_default().extend(read_report(&path)?);
        }
    }
    Ok(())
}

fn read_report(path: &Path) -> Result<BTreeMap<String, Attempts>> {
    let tasks = serde_json::from_str(&read_text(path)?).ok().and_then(|object| per_task(&object));
    tasks.ok_or_else(|| {
        Error::input(format!("{} is not a task's report; delete it to count the task as unresolved", path.display()))
    })
}

fn is_generic(name: &str) -> bool {
    matches!(name, "official" | "results" | "eval_results" | "report" | "reports" | "summary" | "logs")
}

/// The nearest folder name that says more than "logs" does.
fn telling_name(folder: &Path) -> String {
    folder
        .ancestors()
        .map(name_of)
        .find(|name| !name.is_empty() && !is_generic(name))
        .unwrap_or_else(|| name_of(folder))
}
