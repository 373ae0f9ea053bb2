//! These benchmarks' shapes of a prediction.

use serde_json::json;

use crate::dataset::csv;
use crate::dataset::json::{self, Json, Node, Record};

/// The records of a predictions file, with these benchmarks' keys put as SWE-bench has them in `fields`.
pub fn predictions(text: &str, fields: &[&str]) -> Result<Vec<Record>, String> {
    let fields = [fields, &["question_id", "selected_proposal_id"]].concat();
    let mut records = csv::records(text).unwrap_or_else(|| json::records(text, &fields))?;
    for (_, node) in &mut records {
        if let Json::Object(members) = &mut node.value {
            rename(members);
        }
    }
    Ok(records)
}

fn rename(members: &mut [(String, Node)]) {
    let find = |members: &[(String, Node)], name: &str| {
        members.iter().position(|(key, _)| key.trim().eq_ignore_ascii_case(name))
    };
    let is_blank = |value: &Json| matches!(value, Json::Null) || matches!(value, Json::Text(text) if text.is_empty());
    let [question, choice] = ["question_id", "selected_proposal_id"].map(|name| find(members, name));
    for (theirs, ours) in [(question, "instance_id"), (find(members, "prefix"), "model_name_or_path")] {
        if let (Some(index), None) = (theirs, find(members, ours)) {
            members[index].0 = ours.to_owned();
        }
    }
    // Some of SWE-Lancer's ids are all digits, and tools write those as numbers.
    if let Some(index) = find(members, "instance_id").filter(|_| question.or(choice).is_some())
        && let Json::Number(number) = &members[index].1.value
    {
        members[index].1.value = Json::Text(number.to_string());
    }
    let Some(choice) = choice else { return };
    // A file for both tracks has both columns in every row.
    let patch = find(members, "model_patch").or_else(|| find(members, "patch"));
    let answer = match members[choice].1.value.clone() {
        chosen if !is_blank(&chosen) => Json::Text(json!({ "selected_proposal_id": chosen.into_value() }).to_string()),
        _ if patch.is_some() => return,
        _ => Json::Null,
    };
    members[patch.unwrap_or(choice)] = ("model_patch".to_owned(), answer.unplaced());
}
