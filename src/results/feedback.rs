//! A short text for the model that wrote a patch, saying what failed.

use super::evidence::parser_of;
use crate::base::text::{escape_controls, shortened};
use crate::judge::{last_error, traceback};
use crate::task::{Outcome, Reason};

const MOST_TESTS: usize = 5;

/// `None` if the patch was not judged. `log` is the text of `test_output.txt`, if the tests ran.
pub fn of(outcome: &Outcome, log: Option<&str>) -> Option<String> {
    let message = match &outcome.message {
        _ if !outcome.is_graded() => return None,
        // How it was caught would teach the model what to avoid.
        _ if outcome.has_reason(Reason::Tampering) => return Some("The patch interferes with the tests.".into()),
        None => return Some("The patch resolves the task.".into()),
        Some(message) => escape_controls(&shortened(message, 400)),
    };
    let mut lines = vec![format!("The patch does not resolve the task: {message}")];
    for (what, tally) in [("Still failing", &outcome.fail_to_pass), ("Broken by the patch", &outcome.pass_to_pass)] {
        for test in tally.failed.iter().take(MOST_TESTS) {
            let told =
                log.zip(parser_of(outcome)).and_then(|(log, parser)| traceback(parser, log, test)).unwrap_or_default();
            let error = told.lines().find_map(|line| line.strip_prefix("E ")).or_else(|| last_error(&told));
            let error = error.map(|error| format!(": {}", shortened(error.trim(), 200))).unwrap_or_default();
            lines.push(escape_controls(&format!("{what}: {}{error}", shortened(test, 200))));
        }
        lines.extend(
            (tally.failed.len() > MOST_TESTS).then(|| format!("{what}: {} more", tally.failed.len() - MOST_TESTS)),
        );
    }
    Some(lines.join("\n"))
}
