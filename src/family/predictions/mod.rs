//! Answers, and the files they come in.

mod attempts;
mod folder;
mod gold;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::FAMILIES;
use crate::base::text::nearest;
use crate::base::{Error, Result};
use crate::records;
use crate::records::json::{Fields, Json, Node};
use crate::task::Answer;
pub use attempts::{Attempt, Checks, Recorded, load_attempts, load_samples};
pub use gold::{gold_in_place_of_answer, is_gold, refuse_gold, rival_diffs};

/// Notices of one kind beyond this many are only counted.
const NOTICES_SHOWN: usize = 10;

#[derive(Debug, Clone, Default)]
pub struct Predictions {
    /// In the order in which their ids first appear. Only [`load_samples`] gives a task several.
    pub answers: Vec<Answer>,
    /// What was left out, and why.
    pub notices: Vec<String>,
}

/// An answer as it was found, perhaps with no model name yet.
struct Found {
    place: String,
    answer: Answer,
    /// Its whole record, if it came from one and that was asked for.
    record: Option<Json>,
}

/// Reads a predictions file or a folder of patches. `known` are all of the dataset's ids, in its order.
pub fn load(path: &Path, known: &[&str]) -> Result<Predictions> {
    let mut notices = Vec::new();
    let found = of_known_tasks(find(path, false, &mut notices)?, path, known, &mut notices)?;
    let answers = last_for_each_task(found, &mut notices);
    Ok(Predictions { answers, notices: notices.iter().map(|notice| named(path, notice)).collect() })
}

fn named(path: &Path, text: &str) -> String {
    format!("{}: {text}", path.display())
}

fn find(path: &Path, with_records: bool, notices: &mut Vec<String>) -> Result<Vec<Found>> {
    if path.is_dir() {
        return folder::read(path, notices);
    }
    parse(fs_err::read(path).map_err(Error::input)?, with_records).map_err(|cause| Error::input(named(path, &cause)))
}

fn columns() -> Vec<&'static str> {
    let theirs = FAMILIES.iter().flat_map(|family| family.answer_columns()).copied();
    ["instance_id", "model_patch", "patch", "model_name_or_path"].into_iter().chain(theirs).collect()
}

fn parse(stored: Vec<u8>, with_records: bool) -> Result<Vec<Found>, String> {
    let (unit, records) = records::read(stored, &columns())?;
    let found = records.into_iter().map(|(key, mut node)| {
        if let Json::Object(members) = &mut node.value {
            FAMILIES.iter().for_each(|family| family.adapt_answer(members));
        }
        let place = format!("{unit} {}", node.line);
        let record = with_records.then(|| node.value.clone());
        let answer = answer(key, node.value).map_err(|cause| format!("{place}: {cause}"))?;
        Ok(Found { place, answer, record })
    });
    found.collect()
}

pub fn answer(key: Option<String>, record: Json) -> Result<Answer, String> {
    let mut fields = match (&key, record) {
        (Some(_), patch @ (Json::Text(_) | Json::Null)) => {
            Fields::of(Json::Object(vec![("patch".into(), patch.unplaced())]))?
        }
        (_, record) => Fields::of(record)?,
    };
    let instance_id = fields.instance_id(key)?;
    let patch = if fields.has("model_patch") {
        fields.text("model_patch")?
    } else if fields.has("test_patch") || fields.has("FAIL_TO_PASS") {
        return Err(
            "this is a task with no `model_patch`; its `patch` is the gold one. To grade that, use --gold.".into()
        );
    } else if fields.has("patch") {
        fields.text("patch")?
    } else {
        return Err(fields.lacks("model_patch"));
    };
    let model = fields.text("model_name_or_path")?.unwrap_or_default().trim().to_owned();
    Ok(Answer { instance_id, model, patch: patch.unwrap_or_default() })
}

/// An answer with no model name takes the one that all the others have, or else the name of the file.
fn name_the_model(found: &mut [Found], path: &Path) {
    let names: HashSet<&str> =
        found.iter().map(|found| found.answer.model.as_str()).filter(|name| !name.is_empty()).collect();
    let name =
        names.iter().next().filter(|_| names.len() == 1).map_or_else(|| name_of_file(path), |&name| name.to_owned());
    for found in found.iter_mut().filter(|found| found.answer.model.is_empty()) {
        found.answer.model.clone_from(&name);
    }
}

fn name_of_file(path: &Path) -> String {
    let name = path.file_name().map_or("predictions".into(), |name| name.to_string_lossy());
    let name = Path::new(name.strip_suffix(".gz").unwrap_or(&name));
    let stem = if path.is_dir() { name.as_os_str() } else { name.file_stem().unwrap_or_default() };
    stem.to_string_lossy().into_owned()
}

/// Leaves out unknown ids, and gives every answer a model name.
fn of_known_tasks(mut found: Vec<Found>, path: &Path, known: &[&str], notices: &mut Vec<String>) -> Result<Vec<Found>> {
    name_the_model(&mut found, path);
    let known: HashSet<&str> = known.iter().copied().collect();
    let (found, unknown): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|found| known.contains(found.answer.instance_id.as_str()));
    let describe_unknown = |Found { place, answer, .. }: &Found| {
        let hint = nearest(&answer.instance_id, known.iter().copied()).map(|id| format!(" Did you mean {id}?"));
        format!(
            "{place}: {:?} is not in the dataset, so it is left out.{}",
            answer.instance_id,
            hint.unwrap_or_default()
        )
    };
    if found.is_empty() {
        let cause = match unknown.first() {
            Some(first) => format!("no prediction is for a task of this dataset. {}", describe_unknown(first)),
            None => "there are no predictions in it".into(),
        };
        return Err(Error::input(named(path, &cause)));
    }
    add_notices(notices, &unknown, describe_unknown, "ids are not in the dataset");
    Ok(found)
}

/// Of several answers to one task keeps the last, as the official harness does.
fn last_for_each_task(found: Vec<Found>, notices: &mut Vec<String>) -> Vec<Answer> {
    let (mut kept, mut positions, mut repeats) = (Vec::<Found>::new(), HashMap::new(), Vec::new());
    for next in found {
        let position = *positions.entry(next.answer.instance_id.clone()).or_insert(kept.len());
        let Some(earlier) = kept.get_mut(position) else {
            kept.push(next);
            continue;
        };
        let patch = if earlier.answer.patch == next.answer.patch { "the same" } else { "another" };
        repeats.push(format!(
            "{}: {} is duplicated ({} has {patch} patch for it). The last one is graded.",
            next.place, next.answer.instance_id, earlier.place
        ));
        *earlier = next;
    }
    add_notices(notices, &repeats, String::clone, "predictions repeat an id");
    kept.into_iter().map(|found| found.answer).collect()
}

fn add_notices<T>(notices: &mut Vec<String>, items: &[T], describe: impl Fn(&T) -> String, of_the_rest: &str) {
    notices.extend(items.iter().take(NOTICES_SHOWN).map(describe));
    if items.len() > NOTICES_SHOWN {
        notices.push(format!("{} more {of_the_rest}.", items.len() - NOTICES_SHOWN));
    }
}

/// The place of the member `name`, however its key is spelt.
pub fn position(members: &[(String, Node)], name: &str) -> Option<usize> {
    members.iter().position(|(key, _)| key.trim().eq_ignore_ascii_case(name))
}

/// Gives a family's key its name in SWE-bench, unless the record has that too.
pub fn rename(members: &mut [(String, Node)], theirs: &str, ours: &str) {
    if let (Some(index), None) = (position(members, theirs), position(members, ours)) {
        members[index].0 = ours.to_owned();
    }
}
