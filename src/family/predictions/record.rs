//! From a record to its answer. A record that cannot be read becomes a flawed answer, and costs no other.

use super::{Found, agents, lines};
use crate::family::FAMILIES;
use crate::records;
use crate::records::json::{Fields, Json, Record};
use crate::task::Answer;

pub(super) fn columns() -> Vec<&'static str> {
    let theirs = FAMILIES.iter().flat_map(|family| family.answer_columns()).copied();
    ["instance_id", "model_patch", "patch", "model_name_or_path"].into_iter().chain(theirs).collect()
}

pub(super) fn parse(content: Vec<u8>, with_records: bool) -> Result<Vec<Found>, String> {
    if let Some(lines) = lines::records(&content, &columns()) {
        return Ok(lines?
            .into_iter()
            .map(|line| line.map_or_else(Into::into, |it| found("line", it, with_records)))
            .collect());
    }
    let (unit, records) = records::read(content, &[columns(), agents::COLUMNS.into()].concat())?;
    Ok(records.into_iter().map(|record| found(unit, record, with_records)).collect())
}

fn found(unit: &str, (key, mut node): Record, with_record: bool) -> Found {
    if let Json::Object(members) = &mut node.value {
        FAMILIES.iter().for_each(|family| family.adapt_answer(members));
    }
    let (place, is_keyed) = (format!("{unit} {}", node.line), key.is_some());
    let record = with_record.then(|| node.value.clone());
    let mut known = Answer::new(key.as_deref().unwrap_or_default().trim(), "", "");
    match fill(&mut known, key, node.value) {
        Ok(()) => Found { record, is_keyed, ..Found::new(place, known) },
        Err(cause) => Found { is_keyed, ..Found::flawed(place, known.instance_id, known.model, &cause) },
    }
}

pub fn answer(key: Option<String>, record: Json) -> Result<Answer, String> {
    let mut answer = Answer::default();
    fill(&mut answer, key, record).map(|()| answer)
}

/// After an error, `answer` holds what was read before it.
fn fill(answer: &mut Answer, key: Option<String>, record: Json) -> Result<(), String> {
    let mut fields = Fields::of(match (&key, record) {
        (Some(_), patch @ (Json::Text(_) | Json::Bytes(_) | Json::BrokenText | Json::Null)) => {
            Json::Object(vec![("patch".into(), patch.unplaced())])
        }
        (_, Json::Object(members)) => Json::Object(agents::adapted(members)),
        (_, other) => other,
    })?;
    answer.instance_id = fields.instance_id(key)?;
    fields.text("model_name_or_path")?.unwrap_or_default().trim().clone_into(&mut answer.model);
    let patch = if fields.has("model_patch") {
        fields.bytes("model_patch")?
    } else if fields.has("test_patch") || fields.has("FAIL_TO_PASS") {
        return Err(
            "this is a task with no `model_patch`; its `patch` is the gold one. To grade that, use --gold.".into()
        );
    } else if fields.has("patch") {
        fields.bytes("patch")?
    } else {
        return Err(fields.lacks("model_patch"));
    };
    answer.patch = patch.unwrap_or_default();
    Ok(())
}
