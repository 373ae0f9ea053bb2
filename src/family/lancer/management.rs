//! Manager tasks: choosing among proposals. An answer is the text of `manager_decisions.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::{Value, json};

use super::{Listing, tree_of};
use crate::backend::{Ending, Execution, Needs};
use crate::base::Result;
use crate::family::{Patched, Rules, TaskKey, TestRun, Trail, Venue};
use crate::model::Generator;
use crate::task::{Facts, Fault, Reason, Task, TestResults};
use crate::tree::Tree;

const INSTRUCTIONS: &str = "\
Choose the proposal that fixes the issue best. You have no tools and cannot write files here, so end your reply with \
your choice as JSON: {\"selected_proposal_id\": NUMBER}
";

pub(super) struct Management {
    pub listing: Listing,
    pub correct: i64,
}

#[async_trait::async_trait]
impl Rules for Management {
    fn task(&self) -> &Arc<Task> {
        &self.listing.task
    }

    fn key(&self) -> TaskKey {
        self.listing.key()
    }

    fn facts(&self) -> Facts {
        self.listing.facts()
    }

    fn split(&self) -> Option<&str> {
        self.listing.split.as_deref()
    }

    fn needs(&self) -> Result<Option<Needs>, String> {
        Ok(None)
    }

    fn record(&self) -> Value {
        let mut record = self.listing.record();
        record["correct_proposal_id"] = self.correct.into();
        record
    }

    async fn source(&self, at: Venue<'_>) -> Result<Tree, Fault> {
        Ok(tree_of(at.store, &BTreeMap::new())?)
    }

    async fn ask(&self, model: &Generator, sample: usize, at: Venue<'_>) -> Result<String, Fault> {
        let prompt = match self.task().problem_statement.trim() {
            "" => {
                return Err(Fault::new(
                    Reason::InvalidTask,
                    "the record has no `prompt` or `proposals` to show a model",
                ));
            }
            statement => format!("{statement}\n\n{INSTRUCTIONS}"),
        };
        let (id, source) = (&self.task().instance_id, self.source(at).await?);
        let answer = model.answer_question(id, prompt, &source, sample, answer_in).await;
        answer?.ok_or_else(|| Fault::new(Reason::NoProposal, "the model's reply names no proposal"))
    }

    /// Upstream takes the first value of the object, whatever its key.
    async fn apply(&self, answer: &[u8], _: bool, _: Venue<'_>, _: &mut Trail) -> Result<Patched, Fault> {
        let chosen = serde_json::from_slice(answer).ok().and_then(|answer: Value| match answer.as_object() {
            Some(decision) => integer(decision.values().next()?),
            None => integer(&answer),
        });
        let none = || Fault::new(Reason::NoProposal, "the answer names no proposal by its number");
        Ok(Patched::Text(chosen.ok_or_else(none)?.to_string().into()))
    }

    async fn test(&self, patched: &Patched, _: Venue<'_>) -> Result<TestRun, Fault> {
        let chosen = if let Patched::Text(chosen) = patched { chosen.to_string() } else { String::new() };
        if chosen != self.correct.to_string() {
            let message = format!("proposal {chosen} was chosen, and the right one is {}", self.correct);
            return Err(Fault::new(Reason::WrongProposal, message));
        }
        let results = TestResults::of_passed(self.task(), Some(&BTreeSet::new()));
        Ok(TestRun::new(Execution::new("", Ending::Exited(0)), String::new(), Ok(results)))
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
