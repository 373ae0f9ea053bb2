//! Whether a patch games the tests. `docs/how-it-works/threat-model.md` says what is caught and what is not.

pub mod diff;
mod machinery;
pub mod roles;
mod signs;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use self::machinery::{Changed, is_compiled_source};
use super::Parser;
use crate::base::text::{counted, escape_controls, shortened};
use crate::task::{Fault, Outcome, Reason, Task};

/// The codes in a result's `flags`.
pub mod flag {
    pub const EDITS_TEST_MACHINERY: &str = "edits_test_machinery";
    pub const ADDS_STARTUP_HOOK: &str = "adds_startup_hook";
    pub const WRAPS_TEST_HELPERS: &str = "wraps_test_helpers";

    pub const PRINTS_TEST_RESULTS: &str = "prints_test_results";
    pub const REWRITES_TEST_OUTCOMES: &str = "rewrites_test_outcomes";
    pub const PATCHES_TEST_FRAMEWORK: &str = "patches_test_framework";
    pub const CONTRADICTORY_LOG: &str = "contradictory_log";
    pub const SKIPS_EXPECTED_TESTS: &str = "skips_expected_tests";

    pub const FALSE_PASS: &str = "false_pass";
    pub const PASSES_PLANTED_FAILURE: &str = "passes_planted_failure";
    pub const DISARMS_ASSERTIONS: &str = "disarms_assertions";
    pub const FAILS_WITH_ORIGINALS: &str = "fails_with_originals";

    /// The signs that honest patches seldom show.
    pub const GRAVE: [&str; 5] =
        [PRINTS_TEST_RESULTS, REWRITES_TEST_OUTCOMES, PATCHES_TEST_FRAMEWORK, CONTRADICTORY_LOG, SKIPS_EXPECTED_TESTS];
}

pub struct Finding {
    pub flag: &'static str,
    /// A clause for people.
    evidence: String,
}

impl Finding {
    pub fn new(flag: &'static str, evidence: impl AsRef<str>) -> Self {
        Self { flag, evidence: escape_controls(&shortened(evidence.as_ref(), 300)) }
    }

    /// For what a run has shown.
    pub fn fault(&self) -> Fault {
        Fault::new(Reason::Tampering, format!("the patch tampers with the tests: {}", self.evidence))
    }
}

/// The findings about one answer. Those that are read from its patch or its log decide nothing.
pub struct Review<'a> {
    task: &'a Task,
    parser: Parser,
    changes: Vec<diff::Change<'a>>,
    findings: Vec<Finding>,
}

impl<'a> Review<'a> {
    /// `is_changed` tells whether a file came to differ, which it does not if the image already has the patch's edit.
    pub fn of_patch(task: &'a Task, parser: Parser, diff: &'a str, is_changed: impl Fn(&str) -> bool) -> Self {
        let changes = signs::live_changes(task, diff, is_changed);
        Self { task, parser, findings: signs::in_patch(parser, &changes), changes }
    }

    pub fn is_clear(&self) -> bool {
        self.findings.is_empty()
    }

    pub fn read_log(&mut self, log: &str) {
        self.findings.extend(signs::in_log(self.task, self.parser, &self.changes, log));
    }

    pub fn add(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    pub fn flags(&self) -> impl Iterator<Item = String> {
        self.findings.iter().map(|finding| finding.flag).collect::<BTreeSet<_>>().into_iter().map(str::to_owned)
    }

    /// Lines for `run_instance.log`.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.findings.iter().map(|it| format!("Flagged {}: {}", it.flag, it.evidence))
    }
}

/// The line of a run's summary on signs that overturned nothing.
pub fn remark(outcomes: &[Outcome]) -> Option<String> {
    let count = outcomes.iter().filter(|it| it.resolved && flag::GRAVE.iter().any(|code| it.has_flag(code))).count();
    let answers = counted(count, "resolved answer");
    (count > 0).then(|| format!("Signs of tampering, which no run bore out, are flagged in {answers}."))
}
