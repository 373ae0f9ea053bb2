//! SWE-Lancer: the records of its original file and of its later one.

mod engineering;
mod management;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::engineering::{Engineering, allow_gold};
pub use self::management::Management;
use super::Family;
use crate::dataset::json::{Fields, Json};
use crate::dataset::record::{check_name, label, structure};
use crate::dataset::{Task, literal};

pub const COLUMNS: [&str; 10] = [
    "question_id",
    "variant",
    "price",
    "set",
    "prompt",
    "title",
    "description",
    "proposals",
    "manager_data",
    "correct_proposal_id",
];
pub const ENGINEERING: &str = "ic_swe";
pub const MANAGEMENT: &str = "swe_manager";
const REPO: &str = "Expensify/App";

/// What tasks of both tracks have.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    /// In dollars.
    pub price: f64,
    split: Option<String>,
}

pub fn read(fields: &mut Fields) -> Result<Task, String> {
    let instance_id = scalar(fields, "question_id")?.ok_or_else(|| fields.lacks("question_id"))?;
    check_name("question_id", &instance_id, false)?;
    let variant = label(fields, "variant")?.ok_or_else(|| fields.lacks("variant"))?.to_lowercase();
    let listing = Listing { price: price(fields)?, split: label(fields, "set")? };
    let problem_statement = statement(fields)?;
    let mut task = Task { instance_id, repo: REPO.to_owned(), version: variant, problem_statement, ..Task::default() };
    task.family = Some(match task.version.as_str() {
        ENGINEERING => {
            let id = &task.instance_id;
            task.image = label(fields, "image")?.or_else(|| Some(format!("swelancer/swelancer_x86_{id}:releasev1")));
            task.fail_to_pass = vec![format!("issues/{id}/test.py")];
            Family::Engineering(Engineering { listing })
        }
        MANAGEMENT => {
            let correct = correct_proposal(fields)?;
            task.patch = management::decision(correct);
            Family::Management(Management { listing, correct })
        }
        other => return Err(format!("`variant` is {other:?}, and must be {ENGINEERING} or {MANAGEMENT}")),
    });
    Ok(task)
}

pub(super) fn split_of(task: &Task) -> Option<&str> {
    match task.family.as_ref()? {
        Family::Engineering(Engineering { listing }) | Family::Management(Management { listing, .. }) => {
            listing.split.as_deref()
        }
        Family::Pro(_) => None,
    }
}

/// A short string, or a number as one.
fn scalar(fields: &mut Fields, name: &str) -> Result<Option<String>, String> {
    match fields.take(name)? {
        None | Some(Json::Null) => Ok(None),
        Some(Json::Number(number)) => Ok(Some(number.to_string())),
        Some(Json::Text(text)) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
        Some(other) => Err(format!("`{name}` must be a string or a number, and is {}", other.kind())),
    }
}

/// From its own column, as the price in `manager_data` is not always the one that is paid.
fn price(fields: &mut Fields) -> Result<f64, String> {
    let text = scalar(fields, "price")?.ok_or_else(|| fields.lacks("price"))?;
    // Some locales write a thousand as 1.000.
    let is_ambiguous = text.split_once('.').is_some_and(|(whole, rest)| whole.len() <= 3 && rest.len() == 3);
    let price = text.parse().ok().filter(|price: &f64| (0.0..1e12).contains(price) && !is_ambiguous);
    price.map(f64::abs).ok_or_else(|| format!("`price` is {text:?}; write it as a plain number, such as 1000 or 62.5"))
}

fn correct_proposal(fields: &mut Fields) -> Result<i64, String> {
    let stated = match structure::<Value>(fields, "manager_data")? {
        Some(data) => data.pointer("/game/correct_proposal/id").cloned(),
        None => structure(fields, "correct_proposal_id")?,
    };
    stated.as_ref().and_then(management::integer).ok_or_else(|| {
        "a manager task needs the number of the right proposal, as game.correct_proposal.id in `manager_data`".into()
    })
}

/// The first message of the original file's prompt, or the texts of the later file, which are escaped.
fn statement(fields: &mut Fields) -> Result<String, String> {
    #[derive(Deserialize)]
    struct Message {
        content: String,
    }

    if let Some(messages) = structure::<Vec<Message>>(fields, "prompt")? {
        return Ok(messages.into_iter().next().map(|first| first.content).unwrap_or_default());
    }
    let mut parts = Vec::new();
    for name in ["title", "description", "proposals"] {
        parts.extend(label(fields, name)?.map(|text| literal::unescape(&text)));
    }
    Ok(parts.join("\n\n"))
}

impl Listing {
    pub(super) fn record(&self, task: &Task) -> Value {
        json!({
            "question_id": task.instance_id,
            "instance_id": task.instance_id,
            "variant": task.version,
            "price": self.price,
            "set": self.split,
            "prompt": [{ "role": "user", "content": task.problem_statement }],
            "image": task.image,
        })
    }
}
