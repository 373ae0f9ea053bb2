//! What a caller learns about one patch.

use serde::{Serialize, Serializer};

use crate::base::Result;
use crate::task::{Failure, Outcome};

/// What became of one patch. It serialises as a line of `results.jsonl`.
#[derive(Debug, Clone)]
pub struct Verdict {
    outcome: Outcome,
    output: Option<String>,
}

impl Verdict {
    pub(super) fn new(outcome: Outcome, output: Option<String>) -> Self {
        Self { outcome, output }
    }

    /// The task that the patch was for.
    pub fn instance_id(&self) -> &str {
        &self.outcome.instance_id
    }

    /// Whether the patch resolves the task.
    pub fn resolved(&self) -> bool {
        self.outcome.resolved
    }

    /// False if the patch could not be judged, which says nothing about it: do not score that as a wrong answer.
    pub fn is_conclusive(&self) -> bool {
        self.outcome.is_graded()
    }

    /// 1 if the patch resolves the task and 0 if not. `None` only if it is not [conclusive](Self::is_conclusive).
    pub fn reward(&self) -> Option<f64> {
        self.outcome.reward()
    }

    /// What the log alone gives, as the official harness has it. It differs only for a forged pass.
    pub fn official_resolved(&self) -> bool {
        self.outcome.official_resolved
    }

    /// Unless resolved: `NO_ANSWER`, `WRONG_ANSWER` or `HARNESS_ERROR`.
    pub fn failure(&self) -> Option<&str> {
        self.outcome.failure.map(Failure::tag)
    }

    /// Unless resolved: a stable code, such as `not_fixed` or `patch_did_not_apply`.
    pub fn reason(&self) -> Option<&str> {
        self.outcome.reason.as_deref()
    }

    /// Unless resolved: a sentence for people.
    pub fn message(&self) -> Option<&str> {
        self.outcome.message.as_deref()
    }

    /// The expected tests that did not pass, those of FAIL_TO_PASS first.
    pub fn failed_tests(&self) -> impl Iterator<Item = &str> {
        crate::results::evidence::failing_tests(&self.outcome)
    }

    /// The name of the backend that ran the tests, if they ran.
    pub fn backend(&self) -> Option<&str> {
        self.outcome.backend.as_deref()
    }

    /// For a run in the sandbox: a hash of its output and ending, equal on every machine.
    pub fn digest(&self) -> Option<&str> {
        self.outcome.digest.as_deref()
    }

    /// The text of `test_output.txt`, if the tests ran.
    pub fn test_output(&self) -> Option<&str> {
        self.output.as_deref()
    }
}

impl Serialize for Verdict {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.outcome.serialize(serializer)
    }
}
