//! SWE-Lancer's shapes of a prediction.

use serde_json::json;

use crate::family::predictions::{position, rename};
use crate::records::json::{Json, Node};

pub const COLUMNS: [&str; 2] = ["question_id", "selected_proposal_id"];

pub fn adapt(members: &mut [(String, Node)]) {
    let is_blank = |value: &Json| matches!(value, Json::Null) || matches!(value, Json::Text(text) if text.is_empty());
    let [question, choice] = COLUMNS.map(|name| position(members, name));
    rename(members, "question_id", "instance_id");
    // Some of SWE-Lancer's ids are all digits, and tools write those as numbers.
    if let Some(index) = position(members, "instance_id").filter(|_| question.or(choice).is_some())
        && let Json::Number(number) = &members[index].1.value
    {
        members[index].1.value = Json::Text(number.to_string());
    }
    let Some(choice) = choice else { return };
    // A file for both tracks has both columns in every row.
    let patch = position(members, "model_patch").or_else(|| position(members, "patch"));
    let answer = match members[choice].1.value.clone() {
        chosen if !is_blank(&chosen) => Json::Text(json!({ "selected_proposal_id": chosen.into_value() }).to_string()),
        _ if patch.is_some() => return,
        _ => Json::Null,
    };
    members[patch.unwrap_or(choice)] = ("model_patch".to_owned(), answer.unplaced());
}
