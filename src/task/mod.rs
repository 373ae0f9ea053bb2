//! The nouns that every layer above shares.

mod answer;
mod fault;
mod options;
mod outcome;
mod test_names;
mod test_results;
mod timeout;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::answer::Answer;
pub use self::fault::{Failure, Fault, Reason};
pub use self::options::{BackendKind, Conditions, Options, Terms};
pub use self::outcome::{AnswerKey, Facts, Outcome, SCHEMA, Tally, flag};
pub use self::test_names::{NamePool, TestNames};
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
    pub fail_to_pass: TestNames,
    pub pass_to_pass: TestNames,
    pub created_at: Option<String>,
    pub difficulty: Option<String>,
    pub image: Option<String>,
    pub eval_script: Option<String>,
    pub log_parser: Option<String>,
    /// Only an explicit failure counts against a patch (`eval_type` is `fail_only`).
    pub fail_only: bool,
    /// What a record states for a repository that is not in the table of environments.
    pub environment: Option<StatedEnvironment>,
    /// The patch that puts the bug into a sound commit, which has the tests already. Gold is its reverse.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub bug: String,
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
    /// What is added to the test command, if not the files of the test patch.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub test_files: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, String>,
    /// The shell line that installs the project in a container.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub install: Option<String>,
    /// The packages are those of a real environment, so one that the index lacks is no mistake.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub exported: bool,
    /// Import names of what that environment has and `packages` cannot name.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub missing_modules: BTreeSet<String>,
    /// A log counts even if the command fails with no failing test, as it does when coverage is too low.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ignores_exit_status: bool,
}

impl Task {
    /// FAIL_TO_PASS, and then PASS_TO_PASS.
    pub fn expected(&self) -> impl Iterator<Item = &String> {
        self.fail_to_pass.iter().chain(self.pass_to_pass.iter())
    }

    /// The files in the names of the expected tests, where those are pytest's.
    pub fn listed_files(&self) -> BTreeSet<&str> {
        self.expected().filter_map(|name| Some(name.split_once("::")?.0)).collect()
    }
}
