//! The official summary's `failure_reasons`: a guess from the log at why a task went wrong. It changes no verdict.

use std::sync::LazyLock;

use regex::RegexSet;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FailureLabel {
    pub reason: &'static str,
    /// True if the machine is the likely cause (`infra_failure_ids`), false if it is ambiguous.
    pub infrastructure: bool,
}

/// The first that matches anywhere in the log wins.
const SIGNS: [(&str, bool, &str); 8] = [
    ("browser_launch_failed", true, "Failed to (launch|connect to the bus)"),
    ("display_unavailable", true, "(cannot open|unable to open X) display|Missing X server"),
    ("out_of_memory", true, "(?mR:^Killed$)|OutOfMemoryError|Cannot allocate memory"),
    ("container_unavailable", true, "Cannot connect to the Docker daemon|Error response from daemon"),
    ("network_unreachable", true, "Temporary failure in name resolution|Could not resolve host"),
    ("missing_module", false, "ModuleNotFoundError|MODULE_NOT_FOUND|Cannot find module"),
    ("no_tests_collected", false, "collected 0 items|no tests ran"),
    ("tests_timed_out", false, "Timeout error: [0-9]+ seconds exceeded"),
];

pub fn classify_failure(log: &str) -> Option<FailureLabel> {
    static PATTERNS: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new(SIGNS.map(|(_, _, pattern)| pattern)).expect("the patterns are constants"));
    let (reason, infrastructure, _) = SIGNS[PATTERNS.matches(log).iter().next()?];
    Some(FailureLabel { reason, infrastructure })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_of_the_signs_decides_not_that_of_the_log() {
        let label = |log| classify_failure(log).map(|label| (label.reason, label.infrastructure));
        assert_eq!(label("ModuleNotFoundError\nKilled\r\n"), Some(("out_of_memory", true)));
        assert_eq!(label("no tests ran\nModuleNotFoundError"), Some(("missing_module", false)));
        assert_eq!(label("Killed by a test"), None);
    }
}
