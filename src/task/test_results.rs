//! How the expected tests fared in one run.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Task, TestNames};

/// One list of expected tests, sorted by how each fared. A test with a garbled status is in neither part.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tests {
    pub success: Vec<String>,
    pub failure: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResults {
    /// Whether the log describes a whole run. If not, every expected test is listed as a failure.
    pub valid_log: bool,
    pub resolved: bool,
    pub fail_to_pass: Tests,
    pub pass_to_pass: Tests,
}

impl TestResults {
    /// The expected tests that count against the answer.
    pub fn failures(&self) -> impl Iterator<Item = &String> {
        self.fail_to_pass.failure.iter().chain(&self.pass_to_pass.failure)
    }

    pub fn successes(&self) -> impl Iterator<Item = &String> {
        self.fail_to_pass.success.iter().chain(&self.pass_to_pass.success)
    }

    /// Every expected test must be among those that passed. With `None` the run left no results.
    pub fn of_passed(task: &Task, passed: Option<&BTreeSet<String>>) -> Self {
        let sort = |names: &TestNames| {
            let (success, failure) =
                names.iter().cloned().partition(|name| passed.is_some_and(|all| all.contains(name)));
            Tests { success, failure }
        };
        let (fail_to_pass, pass_to_pass) = (sort(&task.fail_to_pass), sort(&task.pass_to_pass));
        let resolved = passed.is_some() && fail_to_pass.failure.is_empty() && pass_to_pass.failure.is_empty();
        Self { valid_log: passed.is_some(), resolved, fail_to_pass, pass_to_pass }
    }
}
