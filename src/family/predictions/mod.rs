//! Answers, and the files they come in.

mod agents;
mod attempts;
mod bare;
mod folder;
mod gold;
mod lines;
mod record;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use self::record::{columns, parse};
use crate::base::decode::gunzip;
use crate::base::text::{escape_controls, nearest, some_of};
use crate::base::{Error, Result};
use crate::records::json::{Json, Node};
use crate::task::Answer;
pub use attempts::{Attempt, Checks, Recorded, load_attempts, load_samples};
pub use bare::{diff_in, starts_a_diff};
pub use gold::{gold_in_place_of_answer, is_gold, refuse_gold, rival_diffs};
pub use record::answer;

/// Notices of one kind beyond this many are only counted.
const NOTICES_SHOWN: usize = 10;
const FORMS: &str = "Predictions are JSON lines, a list or a table of records with `instance_id` and `model_patch`, an \
                     object keyed by instance id, OpenHands' output.jsonl, or a folder of diffs.";

#[derive(Debug, Clone, Default)]
pub struct Predictions {
    /// In the order in which their ids first appear. Only [`load_samples`] gives a task several.
    pub answers: Vec<Answer>,
    /// What was left out, and why.
    pub notices: Vec<String>,
    /// How many records were so damaged that they name no task.
    pub unread: usize,
}

/// An answer as it was found, perhaps with no model name yet.
struct Found {
    place: String,
    answer: Answer,
    /// Its whole record, if it came from one and that was asked for.
    record: Option<Json>,
    /// Whether it stood under a key, in an object of records.
    is_keyed: bool,
}

impl Found {
    fn new(place: impl Into<String>, answer: Answer) -> Self {
        Self { place: place.into(), answer, record: None, is_keyed: false }
    }

    /// `instance_id` is empty if not even that could be read.
    fn flawed(place: String, instance_id: String, model: String, cause: &str) -> Self {
        let flaw = Some(format!("{place}: {cause}"));
        Self::new(place, Answer { flaw, ..Answer::new(instance_id, model, "") })
    }
}

/// Reads a predictions file or a folder of patches. `known` are all of the dataset's ids, in its order, and `chosen`
/// those that the user named, which say what a bare diff is for.
pub fn load(path: &Path, known: &[&str], chosen: &[String]) -> Result<Predictions> {
    let mut read = Predictions::default();
    let found = find(path, known, chosen, false, &mut read.notices)?;
    let found = of_known_tasks(found, path, known, &mut read)?;
    read.answers = last_for_each_task(found, &mut read.notices);
    Ok(read.naming(path))
}

impl Predictions {
    fn naming(self, path: &Path) -> Self {
        Self { notices: self.notices.iter().map(|notice| named(path, notice)).collect(), ..self }
    }
}

fn named(path: &Path, text: &str) -> String {
    format!("{}: {text}", path.display())
}

fn find(
    path: &Path,
    known: &[&str],
    chosen: &[String],
    with_records: bool,
    notices: &mut Vec<String>,
) -> Result<Vec<Found>> {
    if path.is_dir() {
        return folder::read(path, with_records, notices);
    }
    let found = gunzip(fs_err::read(path).map_err(Error::input)?).and_then(|content| {
        if bare::is_diff(&content, path) {
            return Ok(vec![Found::new("the diff", bare::answer(content, path, known, chosen)?)]);
        }
        parse(content, with_records)
    });
    found.map_err(|cause| Error::input(named(path, &cause)))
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

/// Leaves out unknown ids, and gives every answer a model name. A file with nothing to grade is refused.
fn of_known_tasks(mut found: Vec<Found>, path: &Path, known: &[&str], read: &mut Predictions) -> Result<Vec<Found>> {
    name_the_model(&mut found, path);
    let known: HashSet<&str> = known.iter().copied().collect();
    let (mut found, others): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|found| known.contains(found.answer.instance_id.as_str()));
    let flaws = |found: &[Found]| found.iter().filter_map(|it| it.answer.flaw.clone()).collect::<Vec<_>>();
    let (unread, unknown): (Vec<_>, Vec<_>) = others.into_iter().partition(|it| it.answer.instance_id.is_empty());
    let describe_unknown = |Found { place, answer, .. }: &Found| {
        let hint = nearest(&answer.instance_id, known.iter().copied()).map(|id| format!(" Did you mean {id}?"));
        format!(
            "{place}: {:?} is not in the dataset, so it is left out.{}",
            answer.instance_id,
            hint.unwrap_or_default()
        )
    };
    if found.iter().all(|found| found.answer.flaw.is_some()) {
        let is_a_document = unknown.iter().all(|it| it.is_keyed) && !flaws(&unknown).is_empty();
        let cause = match ([flaws(&found), flaws(&unread), flaws(&unknown)].concat().first(), unknown.first()) {
            _ if found.is_empty() && is_a_document => {
                let keys =
                    some_of(unknown.iter().map(|it| format!("`{}`", escape_controls(&it.answer.instance_id))), 20);
                format!("this is one JSON object whose keys are {keys}, and none of them is a task. {FORMS}")
            }
            (Some(flaw), _) => flaw.clone(),
            (None, Some(first)) => format!("no prediction is for a task of this dataset. {}", describe_unknown(first)),
            (None, None) => "there are no predictions in it".into(),
        };
        return Err(Error::input(named(path, &cause)));
    }
    let notices = &mut read.notices;
    add_notices(notices, &unknown, describe_unknown, "ids are not in the dataset");
    add_notices(
        notices,
        &flaws(&unread),
        |flaw| format!("left out, as it names no task: {flaw}"),
        "records name no task",
    );
    add_notices(notices, &flaws(&found), |flaw| format!("an answer cannot be read: {flaw}"), "answers cannot be read");
    read.unread = unread.len();
    for flaw in found.iter_mut().filter_map(|found| found.answer.flaw.as_mut()) {
        *flaw = named(path, flaw);
    }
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
