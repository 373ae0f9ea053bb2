//! Manager tasks: choosing among proposals. An answer is the text of `manager_decisions.json`.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Listing;
use crate::dataset::Task;
use crate::run::{Fault, Reason};

const INSTRUCTIONS: &str = "\
Choose the proposal that fixes the issue best. You have no tools and cannot write files here, so end your reply with \
your choice as JSON: {\"selected_proposal_id\": NUMBER}
";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Management {
    pub listing: Listing,
    pub(super) correct: i64,
}

impl Management {
    /// Upstream takes the first value of the object, whatever its key.
    pub fn judge(&self, answer: &str) -> Result<(), Fault> {
        let chosen = serde_json::from_str(answer).ok().and_then(|answer: Value| match answer.as_object() {
            Some(decision) => integer(decision.values().next()?),
            None => integer(&answer),
        });
        match chosen {
            None => Err(Fault::new(Reason::NoProposal, "the answer names no proposal by its number")),
            Some(chosen) if chosen == self.correct => Ok(()),
            Some(chosen) => {
                let message = format!("proposal {chosen} was chosen, and the right one is {}", self.correct);
                Err(Fault::new(Reason::WrongProposal, message))
            }
        }
    }

    pub fn prompt(task: &Task) -> Result<String, Fault> {
        match task.problem_statement.trim() {
            "" => Err(Fault::new(Reason::InvalidTask, "the record has no `prompt` or `proposals` to show a model")),
            statement => Ok(format!("{statement}\n\n{INSTRUCTIONS}")),
        }
    }

    /// The answer in a model's reply: its last stated choice, or a reply that is just a number.
    pub fn answer_in(reply: &str) -> Option<String> {
        static CHOICE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"selected_proposal_id[\s"'*`\\]*[:=][\s"'*`\\]*([0-9]+)"#).expect("the pattern is a constant")
        });
        let stated = CHOICE.captures_iter(reply).last().map(|found| found.extract::<1>().1[0]);
        stated.unwrap_or(reply.trim()).parse().ok().map(decision)
    }

    pub(in crate::family) fn record(&self, task: &Task) -> Value {
        let mut record = self.listing.record(task);
        record["correct_proposal_id"] = self.correct.into();
        record
    }
}

pub(super) fn decision(proposal: i64) -> String {
    json!({ "selected_proposal_id": proposal }).to_string()
}

/// What Python's `int` makes of the value. A whole number with a point in a string is what pandas puts in a CSV file.
pub(super) fn integer(value: &Value) -> Option<i64> {
    match value {
        Value::Bool(truth) => Some((*truth).into()),
        Value::Number(number) => number.as_f64().map(|number| number as i64),
        Value::String(text) => text.trim().strip_suffix(".0").unwrap_or(text.trim()).parse().ok(),
        _ => None,
    }
}
