//! Several attempts at each task: predictions that repeat an id, or the records of aider's SWE-bench harness.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use serde::Serialize;

use super::{Found, Predictions, answer, find, name_of_file, named, of_known_tasks};
use crate::base::{Error, Result};
use crate::records::json::{Fields, Json};
use crate::task::Answer;

const OUTCOMES: [&str; 3] = ["edit_outcome", "lint_outcome", "test_outcome"];

#[derive(Debug, Clone, PartialEq)]
pub struct Attempt {
    pub answer: Answer,
    /// The model that wrote it, which in aider's records is not the name of the whole system.
    pub author: String,
    /// Which of its author's tries it is, from 1.
    pub round: usize,
    pub recorded: Option<Recorded>,
}

/// How an attempt fared in each check. `None` is a check that was not made.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Checks {
    pub edit_outcome: Option<bool>,
    pub lint_outcome: Option<bool>,
    pub test_outcome: Option<bool>,
}

/// What aider's harness noted of an attempt.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Recorded {
    pub checks: Checks,
    pub chosen: bool,
    pub resolved: Option<bool>,
}

/// What a record says besides its answer.
#[derive(Default, PartialEq)]
struct Notes {
    author: Option<String>,
    round: Option<usize>,
    position: Option<usize>,
    checks: Option<Checks>,
}

struct Entry {
    answer: Answer,
    notes: Notes,
    chosen: bool,
    resolved: Option<bool>,
}

/// Every attempt in a file or folder, each task's in the order in which they were made, and what was left out.
pub fn load_attempts(path: &Path, known: &[&str], chosen: &[String]) -> Result<(Vec<Attempt>, Predictions)> {
    let mut read = Predictions::default();
    let found = match records_in_folder(path, known)? {
        Some(found) => found,
        None => find(path, known, chosen, true, &mut read.notices)?,
    };
    let mut entries = Vec::new();
    for Found { place, answer, record, .. } in of_known_tasks(found, path, known, &mut read)? {
        let bad = |cause| Error::input(named(path, &format!("{place}: {cause}")));
        entries.extend(entries_of(answer, record).map_err(bad)?);
    }
    entries.sort_by_key(|entry| entry.notes.position);
    Ok((attempts(entries), read.naming(path)))
}

/// As [`super::load`], but every attempt is an answer. All get one model name, since reports never pool models.
pub fn load_samples(path: &Path, known: &[&str], chosen: &[String]) -> Result<Predictions> {
    let (attempts, Predictions { mut notices, unread, .. }) = load_attempts(path, known, chosen)?;
    let mut answers: Vec<_> = attempts.into_iter().map(|attempt| attempt.answer).collect();
    let models = answers.iter().map(|answer| &answer.model).collect::<BTreeSet<_>>().len();
    if models > 1 {
        let name = name_of_file(path);
        answers.iter_mut().for_each(|answer| answer.model.clone_from(&name));
        notices.push(named(path, &format!("the attempts of {models} models are scored together, as {name:?}.")));
    }
    Ok(Predictions { answers, notices, unread })
}

/// The files `<id>.json` of a folder, if it has any.
fn records_in_folder(folder: &Path, known: &[&str]) -> Result<Option<Vec<Found>>> {
    let mut found = Vec::new();
    for name in known.iter().filter(|_| folder.is_dir()).map(|id| format!("{id}.json")) {
        if folder.join(&name).is_file() {
            let records = find(&folder.join(&name), known, &[], true, &mut Vec::new())?.into_iter();
            found.extend(records.map(|found| Found { place: format!("{name}, {}", found.place), ..found }));
        }
    }
    Ok((!found.is_empty()).then_some(found))
}

/// A record with `all_results` lists every attempt there, and itself repeats the chosen one.
fn entries_of(given: Answer, record: Option<Json>) -> Result<Vec<Entry>, String> {
    let fields = record.and_then(|record| Fields::of(record).ok());
    let Some(mut fields) = fields.filter(|fields| fields.has("all_results") || has_outcomes(fields)) else {
        return Ok(vec![Entry { answer: given, notes: Notes::default(), chosen: false, resolved: None }]);
    };
    let (notes, resolved) = (Notes::take(&mut fields)?, truth(&mut fields, "resolved")?);
    let items = match fields.take("all_results")? {
        Some(Json::List(items)) if !items.is_empty() => items,
        Some(Json::List(_) | Json::Null) | None => {
            let chosen = truth(&mut fields, "chosen")?.unwrap_or_default();
            return Ok(vec![Entry { answer: given, notes, chosen, resolved }]);
        }
        Some(other) => return Err(format!("`all_results` must be a list of attempts, and is {}", other.kind())),
    };
    let mut entries = Vec::new();
    for (item, number) in items.into_iter().zip(1..) {
        let entry = answer(Some(given.instance_id.clone()), item.value.clone()).and_then(|Answer { patch, .. }| {
            let (answer, notes) = (Answer { patch, ..given.clone() }, Notes::take(&mut Fields::of(item.value)?)?);
            Ok(Entry { answer, notes, chosen: false, resolved: None })
        });
        entries.push(entry.map_err(|cause| format!("attempt {number} of `all_results`: {cause}"))?);
    }
    if let Some(chosen) = entries.iter_mut().find(|entry| entry.answer == given && entry.notes == notes) {
        (chosen.chosen, chosen.resolved) = (true, resolved);
    }
    Ok(entries)
}

fn has_outcomes(fields: &Fields) -> bool {
    OUTCOMES.iter().any(|name| fields.has(name))
}

impl Notes {
    fn take(fields: &mut Fields) -> Result<Self, String> {
        let [edit, lint, test] = OUTCOMES.map(|name| truth(fields, name));
        let checks = Checks { edit_outcome: edit?, lint_outcome: lint?, test_outcome: test? };
        Ok(Self {
            author: fields.text("model")?.map(|model| model.trim().to_owned()).filter(|model| !model.is_empty()),
            round: count(fields, "try")?,
            position: count(fields, "attempt")?,
            checks: has_outcomes(fields).then_some(checks),
        })
    }
}

fn truth(fields: &mut Fields, name: &str) -> Result<Option<bool>, String> {
    match fields.take(name)? {
        Some(Json::Bool(value)) => Ok(Some(value)),
        Some(Json::Null) | None => Ok(None),
        Some(other) => Err(format!("`{name}` must be true, false or null, and is {}", other.kind())),
    }
}

fn count(fields: &mut Fields, name: &str) -> Result<Option<usize>, String> {
    let number = match fields.take(name)? {
        Some(Json::Null) | None => return Ok(None),
        Some(Json::Number(number)) => number.as_f64().filter(|number| *number >= 0.0 && number.fract() == 0.0),
        Some(other) => return Err(format!("`{name}` must be a number, and is {}", other.kind())),
    };
    number.map(|number| Some(number as usize)).ok_or_else(|| format!("`{name}` must be a whole number"))
}

fn attempts(entries: Vec<Entry>) -> Vec<Attempt> {
    let leading = leading_author(&entries);
    let mut made = HashMap::<_, usize>::new();
    let attempt = |Entry { answer, notes, chosen, resolved }| {
        let author = notes.author.or_else(|| notes.checks.and(leading.clone())).unwrap_or_else(|| answer.model.clone());
        let made = made.entry((answer.instance_id.clone(), author.clone())).or_default();
        *made += 1;
        let recorded = notes.checks.map(|checks| Recorded { checks, chosen, resolved });
        Attempt { answer, author, round: notes.round.unwrap_or(*made), recorded }
    };
    entries.into_iter().map(attempt).collect()
}

/// The model that most tasks begin with. aider's earliest records name none, and its tables count them as this one's.
fn leading_author(entries: &[Entry]) -> Option<String> {
    let (mut seen, mut counts) = (BTreeSet::new(), BTreeMap::<_, usize>::new());
    let firsts = entries.iter().filter(|entry| seen.insert(&entry.answer.instance_id));
    for author in firsts.filter_map(|entry| entry.notes.author.as_ref()) {
        *counts.entry(author).or_default() += 1;
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map(|(author, _)| author.clone())
}
