//! Tables that keep the gold patch in `patch`, and the answer under a name that we do not read.

use std::collections::HashMap;
use std::path::Path;

use bstr::ByteSlice;

use super::{columns, lines, named, position};
use crate::base::decode::gunzip;
use crate::base::text::{escape_controls, some_of};
use crate::base::{Error, Result};
use crate::family::{Dataset, FAMILIES};
use crate::records;
use crate::records::json::{Json, Node, Record};
use crate::task::{Answer, Task};

/// Whatever saving it has done to its line ends.
pub fn is_gold(answer: &Answer, task: &Task) -> bool {
    !task.patch.trim().is_empty() && answer.patch.trim().lines().eq(task.patch.trim().as_bytes().lines())
}

/// Refuses the file that `answers` came from if `patch` stands in for `model_patch` there, and is always gold.
pub fn refuse_gold<'a>(path: &Path, answers: impl Iterator<Item = &'a Answer>, dataset: &Dataset) -> Result<()> {
    let tasks: HashMap<_, _> = dataset.tasks().map(|task| (&task.instance_id, task)).collect();
    let mut answers = answers.filter(|answer| answer.flaw.is_none());
    if !path.is_file() || !answers.all(|it| tasks.get(&it.instance_id).is_some_and(|task| is_gold(it, task))) {
        return Ok(());
    }
    let stored = fs_err::read(path).map_err(Error::input)?;
    let read = |columns: &[&str]| records::read(stored.clone(), columns);
    // A file of columns gives only those that are asked for, or with none all.
    let rows = match read(&columns()) {
        Ok(("row", _)) => read(&[]).map_err(|cause| Error::input(named(path, &cause)))?.1,
        Ok((_, rows)) => rows,
        Err(_) => sound_lines(&stored),
    };
    let rows: Option<Vec<_>> = rows.iter().map(|(_, row)| members_if_standing_in(&row.value)).collect();
    let Some(first) = rows.and_then(|rows| rows.first().copied()) else { return Ok(()) };
    let others = first.iter().enumerate().filter(|(at, _)| Some(*at) != position(first, "patch"));
    let others: Vec<_> = others.map(|(_, (name, _))| name.clone()).collect();
    Err(Error::input(named(path, &gold_in_place_of_answer(&others))))
}

/// None if the file is a bare diff.
fn sound_lines(stored: &[u8]) -> Vec<Record> {
    let content = gunzip(stored.to_vec()).unwrap_or_default();
    lines::records(&content, &columns()).into_iter().flatten().flatten().flatten().collect()
}

/// Where `patch` stands in for `model_patch`, the names of the fields that hold another diff.
pub fn rival_diffs(record: &Json) -> Vec<String> {
    let members = members_if_standing_in(record).unwrap_or_default();
    let own = position(members, "patch").map(|at| &members[at].1.value);
    let is_rival = |value: &Json| Some(value) != own && matches!(value, Json::Text(text) if text.contains("\n@@ "));
    members.iter().filter(|(_, node)| is_rival(&node.value)).map(|(name, _)| name.clone()).collect()
}

pub fn gold_in_place_of_answer(other_fields: &[String]) -> String {
    let others = some_of(other_fields.iter().map(|name| format!("`{}`", escape_controls(name))), 30);
    format!(
        "there is no `model_patch`, and `patch` holds the gold patch, so no answer would be graded. The other fields \
         are {others}. Rename the one with the answer to `model_patch`, or to grade gold use --gold."
    )
}

/// A family whose own predictions have `patch` is told by their other keys.
fn members_if_standing_in(record: &Json) -> Option<&[(String, Node)]> {
    let Json::Object(members) = record else { return None };
    let mut telling = FAMILIES.iter().flat_map(|family| family.answer_columns()).chain(&["model_patch"]);
    (position(members, "patch").is_some() && telling.all(|name| position(members, name).is_none())).then_some(members)
}
