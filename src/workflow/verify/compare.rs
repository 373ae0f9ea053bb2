//! How a result differs from the same answer's second run.

use serde::Serialize;

use crate::base::text::shortened;
use crate::results::official::TEST_OUTPUT;
use crate::task::{Failure, Outcome};

const LONGEST_LINE: usize = 300;

/// What two runs are compared by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// The whole output and the verdict.
    Digest,
    /// A container's output does not repeat, nor does that of a run which the wall clock stopped.
    TestStatus,
    /// Only whether it resolves, as the runtime has changed.
    Resolved,
    /// No test ran.
    Verdict,
}

impl Basis {
    pub fn of(outcome: &Outcome) -> Self {
        match (&outcome.digest, &outcome.backend) {
            (Some(_), _) => Self::Digest,
            (None, Some(_)) => Self::TestStatus,
            (None, None) => Self::Verdict,
        }
    }
}

/// A result with its `test_output.txt`.
pub struct Side<'a> {
    pub outcome: &'a Outcome,
    pub log: Option<String>,
}

/// The first difference, in lines for people. Empty if there is none.
pub fn difference(stored: &Side, again: &Side, basis: Basis) -> Vec<String> {
    let mut lines = Vec::new();
    if basis == Basis::Digest {
        let logs = stored.log.as_deref().zip(again.log.as_deref());
        lines = logs.map(|(stored, again)| first_differing_line(stored, again)).unwrap_or_default();
        if lines.is_empty() && stored.outcome.digest != again.outcome.digest {
            let [was, is] = [stored, again].map(|side| side.outcome.digest.as_deref().unwrap_or("none"));
            lines.push(format!("the digest was {was} and is {is}"));
        }
    }
    let (stored, again) = (stored.outcome, again.outcome);
    // With no witness, a result said only what the log does.
    let resolves = |it: &Outcome| if stored.witnessed == Some(true) { it.resolved } else { it.official_resolved };
    let [was, is] = [stored, again].map(|it| if resolves(it) { "resolved".to_owned() } else { verdict(it) });
    if basis == Basis::Resolved && resolves(stored) == resolves(again) {
        return lines;
    }
    if was != is {
        lines.push(format!("the verdict was {was} and is {is}"));
    }
    lines.extend(first_differing_test(stored, again));
    lines
}

/// An empty patch and a reply with no diff are the same answer.
fn verdict(outcome: &Outcome) -> String {
    let reason = outcome.reason.as_deref().filter(|_| outcome.failure != Some(Failure::NoAnswer));
    let words = [outcome.failure.map(Failure::tag), reason];
    words.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn first_differing_test(stored: &Outcome, again: &Outcome) -> Option<String> {
    let lists = [(&stored.fail_to_pass, &again.fail_to_pass), (&stored.pass_to_pass, &again.pass_to_pass)];
    let (was, is) = lists.into_iter().find(|(was, is)| was != is)?;
    let failed_then = was.failed.iter().find(|name| !is.failed.contains(name)).filter(|_| again.backend.is_some());
    let fails_now = is.failed.iter().find(|name| !was.failed.contains(name)).filter(|_| stored.backend.is_some());
    Some(match (fails_now, failed_then) {
        (Some(name), _) => format!("{} passed and now does not", shortened(name, LONGEST_LINE)),
        (_, Some(name)) => format!("{} did not pass and now does", shortened(name, LONGEST_LINE)),
        _ => format!("{} of {} tests passed, and now {} of {}", was.passed, was.total, is.passed, is.total),
    })
}

fn first_differing_line(stored: &str, again: &str) -> Vec<String> {
    let (mut stored, mut again) = (stored.split('\n'), again.split('\n'));
    let pairs = std::iter::from_fn(|| Some((stored.next(), again.next())).filter(|pair| *pair != (None, None)));
    let Some(((was, is), number)) = pairs.zip(1usize..).find(|((was, is), _)| was != is) else { return Vec::new() };
    // Of a long line, show the part where the two differ.
    let shared = was.unwrap_or_default().chars().zip(is.unwrap_or_default().chars()).take_while(|(a, b)| a == b);
    let skipped = shared.count().saturating_sub(LONGEST_LINE / 2);
    let shown = |line: Option<&str>| match line {
        None => "(the log has ended)".to_owned(),
        Some(line) if skipped == 0 => shortened(line, LONGEST_LINE),
        Some(line) => format!("...{}", shortened(&line.chars().skip(skipped).collect::<String>(), LONGEST_LINE)),
    };
    vec![
        format!("{TEST_OUTPUT} differs at line {number}"),
        format!("  stored: {}", shown(was)),
        format!("  now:    {}", shown(is)),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::{Fault, Reason, Tally};

    #[test]
    fn the_first_differing_line_is_shown_where_it_differs() {
        assert_eq!(first_differing_line("a\nb\n", "a\nb\n"), [""; 0]);
        assert_eq!(first_differing_line("a", "a\nb")[1..], ["  stored: (the log has ended)", "  now:    b"]);
        let long = "é".repeat(999);
        let lines = first_differing_line(&format!("a\n{long}x\nc"), &format!("a\n{long}y\nd"));
        assert!(lines[0].ends_with("line 2") && lines[1].ends_with("éx") && lines[2].ends_with("éy"), "{lines:?}");
    }

    #[test]
    fn a_result_with_no_witness_is_compared_by_the_official_verdict() {
        let passing = |witnessed, fault| {
            let mut outcome = Outcome { witnessed, ..Outcome::default() };
            outcome.conclude(fault);
            outcome
        };
        let overturned = passing(Some(true), Some(Fault::new(Reason::Tampering, "")));
        for (witnessed, differences) in [(None, 0), (Some(true), 1)] {
            let stored = passing(witnessed, None);
            let [stored, again] = [&stored, &overturned].map(|outcome| Side { outcome, log: None });
            assert_eq!(difference(&stored, &again, Basis::Resolved).len(), differences);
        }
    }

    #[test]
    fn a_container_run_is_compared_by_its_tests_and_not_by_its_log() {
        let failing = |name: &str| Outcome {
            backend: Some("oci".into()),
            pass_to_pass: Tally { passed: 1, total: 2, failed: vec![name.into()] },
            ..Outcome::default()
        };
        let stored = Side { outcome: &failing("a"), log: Some("in 1s".into()) };
        assert_eq!(Basis::of(stored.outcome), Basis::TestStatus);
        assert_eq!(
            difference(&stored, &Side { outcome: &failing("a"), log: Some("in 2s".into()) }, Basis::TestStatus),
            [""; 0]
        );
        assert_eq!(
            difference(&stored, &Side { outcome: &failing("b"), log: None }, Basis::TestStatus),
            ["b passed and now does not"]
        );
    }
}
