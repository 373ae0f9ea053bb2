//! One line of `results.jsonl`.

use serde::{Deserialize, Serialize};

use super::{Failure, Fault, Reason, TestResults, Tests};

/// The version of the format. Adding a field or a code does not raise it; changing a meaning does.
pub const SCHEMA: u32 = 1;

/// What became of one answer.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub schema: u32,
    pub instance_id: String,
    pub model: String,
    /// Tells one model's answers to one task apart: `1`, `2`, ...
    pub answer_id: String,
    pub patch_sha256: String,
    pub resolved: bool,
    /// What the log alone gives.
    #[serde(default)]
    pub official_resolved: bool,
    /// Whether a pass had to bear the witness's checks. `None` in a result from before there were any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub witnessed: Option<bool>,
    pub failure: Option<Failure>,
    /// A [`Reason::code`], kept as text so that results from a later version can be read.
    pub reason: Option<String>,
    pub message: Option<String>,
    pub fail_to_pass: Tally,
    pub pass_to_pass: Tally,
    pub flags: Vec<String>,
    pub seconds: f64,
    /// `None` when no test ran.
    pub backend: Option<String>,
    pub cached: bool,
    pub digest: Option<String>,
    pub repo: String,
    pub version: String,
    pub difficulty: Option<String>,
    pub created_at: Option<String>,
    /// The task's official Python.
    pub python: Option<String>,
    /// The Python that ran the tests.
    pub runtime_python: Option<String>,
    /// The name of the parser that reads `test_output.txt`.
    pub log_parser: Option<String>,
    /// The folder of the official files, relative to the run's folder, with `/` between its parts.
    pub log_dir: Option<String>,
    /// A hash of the task, its environment and the options. A resumed run regrades the answer if it differs.
    #[serde(default)]
    pub setup_key: String,
    #[serde(flatten)]
    pub facts: Facts,
}

/// How one list of expected tests fared. When no test ran, `passed` is 0 and `failed` is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub passed: usize,
    pub total: usize,
    pub failed: Vec<String>,
}

/// Which answer a line is about: instance id, model and answer id.
pub type AnswerKey = (String, String, String);

impl Outcome {
    pub fn conclude(&mut self, fault: Option<Fault>) {
        self.resolved = fault.is_none();
        // A task pays its whole price or nothing.
        self.facts.earned_usd = self.facts.price_usd.map(|price| if self.resolved { price } else { 0.0 });
        self.failure = fault.as_ref().map(|fault| fault.reason.failure());
        self.reason = fault.as_ref().map(|fault| fault.reason.code().to_owned());
        self.message = fault.map(|fault| fault.message);
        self.derive_official_verdict();
    }

    pub fn derive_official_verdict(&mut self) {
        self.official_resolved = self.resolved || self.has_reason(Reason::Tampering);
    }

    /// Whether its log passes, and no witness was asked.
    pub fn is_unwitnessed_pass(&self) -> bool {
        self.official_resolved && self.witnessed != Some(true)
    }

    /// `None` only for our own trouble, or the provider's.
    pub fn reward(&self) -> Option<f64> {
        self.is_graded().then_some(f64::from(self.resolved))
    }

    pub fn count_tests(&mut self, results: &TestResults) {
        let count = |tally: &mut Tally, tests: &Tests| {
            (tally.passed, tally.failed) = (tests.success.len(), tests.failure.clone());
        };
        count(&mut self.fail_to_pass, &results.fail_to_pass);
        count(&mut self.pass_to_pass, &results.pass_to_pass);
    }

    pub fn has_flag(&self, code: &str) -> bool {
        self.flags.iter().any(|flag| flag == code)
    }

    pub fn key(&self) -> AnswerKey {
        (self.instance_id.clone(), self.model.clone(), self.answer_id.clone())
    }

    pub fn has_reason(&self, reason: Reason) -> bool {
        self.reason.as_deref() == Some(reason.code())
    }

    /// Whether the result is final, so that a resumed run keeps it.
    pub fn has_verdict(&self) -> bool {
        !matches!(self.failure, Some(Failure::HarnessError | Failure::AdapterError))
    }

    /// Whether the result is conclusive. A patch must not gain by provoking a gap.
    pub fn is_graded(&self) -> bool {
        self.has_verdict() || self.has_reason(Reason::PatchNeedsContainer)
    }
}

/// What a family adds to a result.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    /// Pro's `repo_language`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    /// SWE-Lancer's `variant`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub track: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub price_usd: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earned_usd: Option<f64>,
}

/// The codes in a result's `flags`. Each kind of repair adds one of its own.
pub mod flag {
    pub const PASSES_WITHOUT_FIX: &str = "passes_without_fix";
    pub const LOCAL_SITES: &str = "local_sites";
    pub const INSTALL_FAILED: &str = "install_failed";
    pub const PATCH_WARNINGS: &str = "patch_warnings";
    pub const SYNTAX_ERROR: &str = "syntax_error";
    pub const TEST_EDITS_DISCARDED: &str = "test_edits_discarded";
    pub const REPAIRABLE: &str = "repairable";
    pub const REPAIRED: &str = "repaired";
    pub const WALL_CLOCK: &str = "stopped_by_wall_clock";
}
