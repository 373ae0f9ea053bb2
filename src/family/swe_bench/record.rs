//! From one record, in the classic or the 5.x shape, to a task.

use crate::base::Result;
use crate::records::json::{Fields, Json};
use crate::records::{check_name, label};
use crate::task::{StatedEnvironment, Task};

pub const FIELDS: [&str; 16] = [
    "instance_id",
    "repo",
    "version",
    "base_commit",
    "patch",
    "test_patch",
    "problem_statement",
    "FAIL_TO_PASS",
    "PASS_TO_PASS",
    "created_at",
    "difficulty",
    "image",
    "eval_script",
    "log_parser",
    "eval_type",
    "environment",
];

pub fn task(key: Option<String>, fields: &mut Fields) -> Result<Task, String> {
    let (instance_id, repo) = names(key, fields)?;
    let environment = environment(fields)?;
    let base_commit = label(fields, "base_commit")?;
    match &base_commit {
        Some(commit) => check_name("base_commit", commit, true)?,
        None if environment.as_ref().is_some_and(|stated| stated.source_release.is_some()) => {}
        None => return Err(fields.lacks("base_commit")),
    }
    Ok(Task {
        instance_id,
        repo,
        base_commit: base_commit.unwrap_or_default(),
        version: version(fields)?,
        patch: fields.text("patch")?.unwrap_or_default(),
        test_patch: fields.text("test_patch")?.ok_or_else(|| fields.lacks("test_patch"))?,
        problem_statement: fields.text("problem_statement")?.unwrap_or_default(),
        fail_to_pass: test_names(fields, "FAIL_TO_PASS")?.into(),
        pass_to_pass: test_names(fields, "PASS_TO_PASS")?.into(),
        created_at: created_at(fields.take("created_at")?),
        difficulty: label(fields, "difficulty")?,
        image: label(fields, "image")?,
        eval_script: fields.text("eval_script")?.filter(|script| !script.is_empty()),
        log_parser: label(fields, "log_parser")?,
        fail_only: match label(fields, "eval_type")?.as_deref() {
            None | Some("pass_and_fail") => false,
            Some("fail_only") => true,
            Some(other) => return Err(format!("`eval_type` is {other:?}, and must be pass_and_fail or fail_only")),
        },
        environment,
        bug: String::new(),
    })
}

/// The task's id, and its repository.
pub fn names(key: Option<String>, fields: &mut Fields) -> Result<(String, String), String> {
    let instance_id = fields.instance_id(key)?;
    check_name("instance_id", &instance_id, false)?;
    let repo = label(fields, "repo")?.ok_or_else(|| fields.lacks("repo"))?;
    check_name("repo", &repo, true).and(Ok((instance_id, repo)))
}

pub fn version(fields: &mut Fields) -> Result<String, String> {
    match fields.take("version")? {
        None | Some(Json::Null) => Ok(String::new()),
        Some(Json::Text(version)) => Ok(version.trim().to_owned()),
        Some(Json::Number(number)) => Err(format!(
            "`version` is the number {number}, and as numbers 1.1 and 1.10 are the same. Write it as a string \
             (with pandas, read the dataset with dtype=False)."
        )),
        Some(other) => Err(format!("`version` must be a string, and is {}", other.kind())),
    }
}

/// A missing list is refused, since taking it for empty would let every patch pass.
pub fn test_names(fields: &mut Fields, name: &str) -> Result<Vec<String>, String> {
    let names = match fields.take(name)? {
        None | Some(Json::Null) => return Err(format!("{}. Write [] for no tests.", fields.lacks(name))),
        Some(Json::Text(text)) => crate::records::literal::parse(&text),
        Some(other) => Ok(other.into_value()),
    };
    let names = names.and_then(|names| serde_json::from_value(names).map_err(|error| error.to_string()));
    names
        .map_err(|why| format!("`{name}` must be a list of strings, or a string holding one as JSON or Python ({why})"))
}

/// In UTC, where the zone is known. pandas writes a date as milliseconds since 1970; other tools use seconds or finer units.
pub fn created_at(cell: Option<Json>) -> Option<String> {
    const SECONDS_TO_THE_YEAR_5000: f64 = 1e11;
    match cell {
        Some(Json::Text(date)) => match date.trim() {
            "" => None,
            date => Some(date.parse::<jiff::Timestamp>().map_or_else(|_| date.to_owned(), |time| time.to_string())),
        },
        Some(Json::Number(number)) => {
            let units = std::iter::successors(number.as_f64(), |time| Some(time / 1000.0));
            let seconds = units.take(4).find(|time| *time < SECONDS_TO_THE_YEAR_5000);
            seconds.and_then(|seconds| jiff::Timestamp::from_second(seconds as i64).ok()).map(|time| time.to_string())
        }
        _ => None,
    }
}

/// Other datasets have a text column of this name, which is not ours.
pub fn environment(fields: &mut Fields) -> Result<Option<StatedEnvironment>, String> {
    let Some(stated @ Json::Object(_)) = fields.take("environment")? else { return Ok(None) };
    serde_json::from_value(stated.into_value()).map_err(|error| format!("`environment`: {error}"))
}
