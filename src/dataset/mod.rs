//! Tasks, and the files they come in.

use serde::{Deserialize, Serialize};

/// One record of a dataset.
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
}
