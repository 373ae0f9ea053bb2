//! A report as JUnit XML: a suite for each model of each run, and a case for each answer.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::base::document::one_line;
use crate::base::{Context, Result};
use crate::report::computed::{Entry, Report};
use crate::report::score::{interval, percent};
use crate::task::{Failure, Outcome};

const MOST_TESTS_LISTED: usize = 50;

pub fn render(report: &Report) -> Result<String> {
    let mut junit = quick_junit::Report::new("swegrade");
    junit.add_test_suites(report.runs.iter().map(suite));
    junit.to_string().context("writing JUnit XML")
}

fn suite(entry: &Entry) -> TestSuite {
    let mut suite = TestSuite::new(text(&entry.label));
    let rates = &entry.score.rates;
    let properties = [
        ("run_id", Some(entry.run_id.clone())),
        ("model", Some(entry.model.clone())),
        ("dataset", entry.dataset.clone()),
        ("subset", entry.subset.clone()),
        ("resolved_over_all", Some(percent(&rates.over_all))),
        ("resolved_over_all_interval", Some(interval(&rates.over_all))),
        ("resolved_over_graded", Some(percent(&rates.over_graded))),
        ("resolved_over_graded_interval", Some(interval(&rates.over_graded))),
        (
            "official_resolved_over_all",
            (entry.score.official_resolved != entry.score.resolved).then(|| percent(&entry.score.official_over_all)),
        ),
    ];
    for (name, value) in properties {
        if let Some(value) = value {
            suite.add_property((name, text(&value).as_str()));
        }
    }
    suite.set_time(duration(entry.results.iter().map(|outcome| outcome.seconds).sum()));
    suite.add_test_cases(entry.results.iter().map(|outcome| case(entry, outcome)));
    suite
}

fn case(entry: &Entry, outcome: &Outcome) -> TestCase {
    let status = outcome.failure.map_or_else(TestCaseStatus::success, |failure| unresolved(outcome, failure));
    let mut case = TestCase::new(text(&entry.answer_name(outcome)), status);
    case.set_classname(text(&outcome.repo)).set_time(duration(outcome.seconds));
    case
}

/// A failure is the answer's; an error is the grader's or the provider's.
fn unresolved(outcome: &Outcome, failure: Failure) -> TestCaseStatus {
    let kind = if outcome.is_graded() { NonSuccessKind::Failure } else { NonSuccessKind::Error };
    let mut status = TestCaseStatus::non_success(kind);
    let reason = outcome.reason.as_deref().unwrap_or_default();
    status.set_type(text(&format!("{}.{reason}", failure.tag())));
    status.set_message(text(outcome.message.as_deref().unwrap_or(reason)));
    let mut lines = Vec::new();
    for (list, tally) in [("FAIL_TO_PASS", &outcome.fail_to_pass), ("PASS_TO_PASS", &outcome.pass_to_pass)] {
        lines.extend(tally.failed.iter().take(MOST_TESTS_LISTED).map(|test| format!("{list}: {}", text(test))));
        if tally.failed.len() > MOST_TESTS_LISTED {
            lines.push(format!("{list}: and {} more", tally.failed.len() - MOST_TESTS_LISTED));
        }
    }
    if !lines.is_empty() {
        status.set_description(lines.join("\n"));
    }
    status
}

/// XML cannot hold these two characters in any form.
fn text(value: &str) -> String {
    let line = one_line(value);
    if line.is_ascii() { line } else { line.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}") }
}

fn duration(seconds: f64) -> Duration {
    // Bounded, so that adding up the suites cannot overflow.
    Duration::try_from_secs_f64(seconds.min(1e12)).unwrap_or_default()
}
