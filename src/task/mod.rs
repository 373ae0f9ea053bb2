//! The nouns that every layer above shares.

mod answer;
mod fault;
mod options;
mod outcome;
mod test_results;
mod timeout;

use serde::{Deserialize, Serialize};

pub use self::answer::Answer;
pub use self::fault::{Failure, Fault, Reason};
pub use self::options::{BackendKind, Conditions, Options, Terms};
pub use self::outcome::{AnswerKey, Facts, Outcome, SCHEMA, Tally, flag};
pub use self::test_results::{TestResults, Tests};
pub use self::timeout::{TICKS_PER_SECOND, TimeLimit, Timeout};

/// One record of a dataset. The sample's hash follows the names and the order of these fields.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub instance_id: String,
    pub repo: String,
    pub version: String,
    pub base_commit: String,
    /// The gold patch.
    pub patch: String,
    pub test_patch: String,
    pub problem_statement: String,
    pub fail_to_pass: Vec<String>,
    pub pass_to_pass: Vec<String>,
    pub created_at: Option<String>,
    pub difficulty: Option<String>,
    pub image: Option<String>,
    pub eval_script: Option<String>,
    pub log_parser: Option<String>,
    /// Only an explicit failure counts against a patch (`eval_type` is `fail_only`).
    pub fail_only: bool,
    /// What a record states for a repository that is not in the table of environments.
    pub environment: Option<StatedEnvironment>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StatedEnvironment {
    pub python: String,
    /// Pins of the form `name==version`.
    pub packages: Vec<String>,
    pub test_command: String,
    /// A source release on the package index, as `name==version`, that stands in for a git commit.
    pub source_release: Option<String>,
    /// If there are any, the project has compiled code, which its `setup.py` builds with these installed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub build_packages: Vec<String>,
}

impl Task {
    /// FAIL_TO_PASS, and then PASS_TO_PASS.
    pub fn expected(&self) -> impl Iterator<Item = &String> {
        self.fail_to_pass.iter().chain(&self.pass_to_pass)
    }
}
