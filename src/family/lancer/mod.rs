//! SWE-Lancer: the records of its original file and of its later one.

mod earnings;
mod engineering;
pub(super) mod management;
mod predictions;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use self::engineering::Engineering;
use self::management::Management;
use super::{Breakdown, Family, LoadOptions, Rules, TaskKey, WholeRun};
use crate::base::Result;
use crate::records::json::{Fields, Json, Node};
use crate::records::{check_name, label, literal, structure};
use crate::store::{Bucket, Store};
use crate::task::{Facts, Task};
use crate::tree::{File, Source, Tree, archive};

const COLUMNS: [&str; 10] = [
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
const ENGINEERING: &str = "ic_swe";
const MANAGEMENT: &str = "swe_manager";
const REPO: &str = "Expensify/App";

pub struct Lancer;

impl Family for Lancer {
    fn columns(&self) -> &'static [&'static str] {
        &COLUMNS
    }

    fn owns(&self, record: &Fields) -> bool {
        record.has("question_id") || (record.has("variant") && record.has("price"))
    }

    fn read_task(&self, _: Option<String>, fields: &mut Fields, with: &LoadOptions) -> Result<Arc<dyn Rules>, String> {
        let instance_id = scalar(fields, "question_id")?.ok_or_else(|| fields.lacks("question_id"))?;
        check_name("question_id", &instance_id, false)?;
        let variant = label(fields, "variant")?.ok_or_else(|| fields.lacks("variant"))?.to_lowercase();
        let (price, split, problem_statement) = (price(fields)?, label(fields, "set")?, statement(fields)?);
        let mut task =
            Task { instance_id, repo: REPO.to_owned(), version: variant, problem_statement, ..Task::default() };
        match task.version.as_str() {
            ENGINEERING => {
                let id = &task.instance_id;
                task.image =
                    label(fields, "image")?.or_else(|| Some(format!("swelancer/swelancer_x86_{id}:releasev1")));
                task.fail_to_pass = vec![format!("issues/{id}/test.py")].into();
                task.patch = if with.grades_gold { engineering::GOLD.to_owned() } else { String::new() };
                Ok(Arc::new(Engineering(Listing { task: Arc::new(task), price, split })))
            }
            MANAGEMENT => {
                let correct = correct_proposal(fields)?;
                task.patch = management::decision(correct);
                Ok(Arc::new(Management { listing: Listing { task: Arc::new(task), price, split }, correct }))
            }
            other => Err(format!("`variant` is {other:?}, and must be {ENGINEERING} or {MANAGEMENT}")),
        }
    }

    fn answer_columns(&self) -> &'static [&'static str] {
        &predictions::COLUMNS
    }

    fn adapt_answer(&self, members: &mut [(String, Node)]) {
        predictions::adapt(members);
    }

    fn summaries(&self, run: &WholeRun<'_>) -> Result<Vec<(PathBuf, String)>> {
        run.write_for_each_model("results.csv", earnings::csv)
    }

    fn headlines(&self, breakdown: &Breakdown) -> Vec<String> {
        earnings::sentences(breakdown)
    }
}

/// What tasks of both tracks have.
struct Listing {
    task: Arc<Task>,
    /// In dollars.
    price: f64,
    split: Option<String>,
}

impl Listing {
    fn key(&self) -> TaskKey {
        TaskKey::with(&self.task, Value::Null, &self.facts())
    }

    fn facts(&self) -> Facts {
        Facts { track: Some(self.task.version.clone()), price_usd: Some(self.price), ..Facts::default() }
    }

    fn record(&self) -> Value {
        json!({
            "question_id": self.task.instance_id,
            "instance_id": self.task.instance_id,
            "variant": self.task.version,
            "price": self.price,
            "set": self.split,
            "prompt": [{ "role": "user", "content": self.task.problem_statement }],
            "image": self.task.image,
        })
    }
}

/// A tree of these files, for a model to be shown.
fn tree_of(store: &Store, files: &BTreeMap<bstr::BString, File>) -> Result<Tree> {
    let encoded = archive::encode(files)?;
    let entry = format!("prompted/{}", blake3::hash(&encoded).to_hex());
    Tree::open(Source::Archive(store.get_or_make(Bucket::Repositories, &entry, || Ok(encoded))?))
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
