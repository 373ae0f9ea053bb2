//! Where agents keep the patch and the model's name in the records that they write themselves.

use super::position;
use crate::records::json::{Json, Node};

/// What a file of columns must give besides the official ones.
pub const COLUMNS: [&str; 2] = ["test_result", "git_patch"];

/// OpenHands, its earlier releases, and the trajectories of SWE-agent and mini-swe-agent.
const PATCHES: [&[&str]; 3] = [&["test_result", "git_patch"], &["git_patch"], &["info", "submission"]];
const MODELS: [&[&str]; 4] = [
    &["metadata", "llm_config", "model"],
    &["metadata", "llm", "model"],
    &["metadata", "model_name"],
    &["info", "config", "model", "model_name"],
];

/// The record with the official keys added, if it is an agent's.
pub fn adapted(mut members: Vec<(String, Node)>) -> Vec<(String, Node)> {
    if position(&members, "model_patch").is_some() {
        return members;
    }
    // An OpenHands run that fails leaves its result empty, and its own converter makes an empty patch of that.
    let has_failed = position(&members, "patch").is_none()
        && matches!(at(&members, &["test_result"]), Some(Json::Null) | Some(Json::Object(_)))
        && at(&members, &["error"]).is_some();
    let patch = PATCHES.iter().find_map(|path| at(&members, path)).cloned();
    let Some(patch) = patch.or(has_failed.then_some(Json::Null)) else { return members };
    let model = MODELS.iter().filter_map(|path| at(&members, path)).find(|it| matches!(it, Json::Text(_))).cloned();
    let model = model.filter(|_| position(&members, "model_name_or_path").is_none());
    members.extend(model.map(|model| ("model_name_or_path".to_owned(), model.unplaced())));
    members.push(("model_patch".to_owned(), patch.unplaced()));
    members
}

fn at<'a>(members: &'a [(String, Node)], path: &[&str]) -> Option<&'a Json> {
    let (name, rest) = path.split_first()?;
    match &members[position(members, name)?].1.value {
        value if rest.is_empty() => Some(value),
        Json::Object(inner) => at(inner, rest),
        _ => None,
    }
}
