//! From a test log to a verdict, by the parsers and the rule of swebench 5.0.2.

mod cause;
mod failure;
mod framework;
mod parsers;
#[cfg(test)]
mod recorded_logs;
mod statuses;
pub mod tamper;
mod traceback;
pub mod witness;

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::task::{Task, TestNames, TestResults, Tests};
pub use cause::{cause, last_error};
pub use failure::classify_failure;
pub use framework::TestFramework;
pub use parsers::Parser;
pub use statuses::{Status, Statuses};
pub use traceback::traceback;

/// The lines of a log between which the tests print.
pub const START: &str = ">>>>> Start Test Output";
pub const END: &str = ">>>>> End Test Output";
const EXIT_CODE: &str = ">>>>> Test Exit Code";
const SPOILERS: [&str; 4] =
    [">>>>> Patch Apply Failed", ">>>>> Reset Failed", ">>>>> Tests Errored", ">>>>> Tests Timed Out"];

/// Grades a whole `test_output.txt`, markers included.
pub fn judge(task: &Task, parser: Parser, log: &str) -> TestResults {
    statuses(parser, log).map_or_else(|| TestResults::of_passed(task, None), |statuses| grade(task, &statuses))
}

/// What a whole `test_output.txt` says of each test, if it is valid.
pub fn statuses(parser: Parser, log: &str) -> Option<Statuses> {
    statuses_of_valid_log(parser, &universal_newlines(log))
}

/// A command's output as the official script's shell trace surrounds it, so that the official harness can grade
/// it again. A command with no exit code was stopped, and its log has no end marker.
pub fn frame(command: &str, output: &[u8], exit_code: Option<i32>) -> String {
    let mut log = format!("+ : '{START}'\n+ {command}\n{}", String::from_utf8_lossy(output));
    if !log.ends_with('\n') {
        log.push('\n');
    }
    if let Some(code) = exit_code {
        log += &format!("+ : '{END}'\n{EXIT_CODE}: {code}\n");
    }
    log
}

/// The log as a harness has it that does not look at the command's exit status.
pub fn without_exit_status(log: &str) -> String {
    log.replace(EXIT_CODE, "Exit status")
}

fn statuses_of_valid_log(parser: Parser, log: &str) -> Option<Statuses> {
    if SPOILERS.iter().any(|spoiler| log.contains(spoiler)) || !log.contains(END) {
        return None;
    }
    let mut statuses = parser.parse(log.split(START).nth(1)?.split(END).next()?);
    if statuses.is_empty() {
        statuses = parser.parse(log);
    }
    let believable =
        if statuses.is_empty() { shows_a_runner_summary(log) } else { statuses.any_failed() || !exited_badly(log) };
    believable.then_some(statuses)
}

/// These are the closing lines of JavaScript runners, but the official rule looks for them in every log.
fn shows_a_runner_summary(log: &str) -> bool {
    static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"Executed COUNT of \d",
            r"TOTAL: COUNT (SUCCESS|FAILED)",
            r"COUNT (passing|specs?, \d+ failure)",
            r"Tests:\s+COUNT",
            r"Test Suites:\s+(\d+ \w+, )*COUNT total",
            r"(?m:^)# tests COUNT",
            r"': ok(?m:$)",
        ];
        pattern(&forms.join("|").replace("COUNT", r"[1-9]\d*"))
    });
    SUMMARY.is_match(log)
}

fn exited_badly(log: &str) -> bool {
    static RECORD: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"{EXIT_CODE}:\s*-?([0-9]+)")));
    RECORD.captures(log).is_some_and(|found| found[1].bytes().any(|digit| digit != b'0'))
}

fn grade(task: &Task, statuses: &Statuses) -> TestResults {
    let sort = |names: &TestNames, skipping_is_fine: bool| {
        let mut tests = Tests::default();
        for name in names.iter() {
            let succeeded = if task.fail_only {
                statuses.exact(name) != Some(Status::Failed)
            } else {
                match statuses.of_expected(name) {
                    Some(Status::Passed | Status::ExpectedFailure) => true,
                    Some(Status::Skipped) => skipping_is_fine,
                    Some(Status::Failed | Status::Error) | None => false,
                    Some(Status::Garbled) => continue,
                }
            };
            if succeeded { &mut tests.success } else { &mut tests.failure }.push(name.clone());
        }
        tests
    };
    let (fail_to_pass, pass_to_pass) = (sort(&task.fail_to_pass, false), sort(&task.pass_to_pass, true));
    let resolved = fail_to_pass.failure.is_empty() && pass_to_pass.failure.is_empty();
    TestResults { valid_log: true, resolved, fail_to_pass, pass_to_pass }
}

/// The official harness reads logs in Python's text mode, where a lone CR ends a line too.
fn universal_newlines(log: &str) -> Cow<'_, str> {
    if log.contains('\r') { log.replace("\r\n", "\n").replace('\r', "\n").into() } else { log.into() }
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(fail_to_pass: &[&str], pass_to_pass: &[&str]) -> Task {
        let owned = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
        Task { fail_to_pass: owned(fail_to_pass), pass_to_pass: owned(pass_to_pass), ..Task::default() }
    }

    fn verdict(task: &Task, parser: Parser, output: &str, exit_code: i32) -> TestResults {
        judge(task, parser, &frame("run", output.as_bytes(), Some(exit_code)))
    }

    #[test]
    fn both_lists_must_hold() {
        let task = task(&["new"], &["old"]);
        for (output, resolved) in [
            ("PASSED new\nPASSED old\nFAILED unlisted", true),
            ("XFAIL new\nSKIPPED old\nFAILED unlisted", true),
            ("SKIPPED new\nPASSED old\nFAILED unlisted", false),
            ("PASSED new\nERROR old", false),
            ("PASSED new\nFAILED unlisted", false),
            ("FAILED new\rPASSED new\r\nPASSED old\rFAILED unlisted", true),
        ] {
            let verdict = verdict(&task, Parser::Pytest, output, 1);
            assert!(verdict.valid_log, "{output}");
            assert_eq!(verdict.resolved, resolved, "{output}");
        }
    }

    #[test]
    fn a_garbled_status_is_in_neither_list() {
        let verdict = verdict(&task(&["new"], &[]), Parser::Pytest, "ERROR: new", 0);
        assert_eq!(verdict, TestResults { valid_log: true, resolved: true, ..TestResults::default() });
    }

    #[test]
    fn a_cut_name_stands_for_the_names_it_begins_if_they_agree() {
        let task = task(&[], &["t.py::a[x"]);
        for (first, second, resolved) in [
            ("PASSED", "XFAIL", true),
            ("PASSED", "FAILED", false),
            ("FAILED", "PASSED", false),
            ("SKIPPED", "FAILED", true),
            ("FAILED", "SKIPPED", false),
        ] {
            let output = format!("{first} t.py::a[x z]\n{second} t.py::a[x y]");
            assert_eq!(verdict(&task, Parser::PytestWholeNames, &output, 0).resolved, resolved, "{output}");
        }
        assert!(!verdict(&self::task(&["t.py::a"], &[]), Parser::Pytest, "PASSED t.py::ab", 0).resolved);
    }

    #[test]
    fn only_an_explicit_failure_counts_in_fail_only_mode() {
        let task = Task { fail_only: true, ..task(&["a", "b", "missing"], &[]) };
        let verdict = verdict(&task, Parser::Pytest, "FAILED a\nERROR b", 1);
        assert_eq!(verdict.fail_to_pass.failure, ["a"]);
        assert!(self::verdict(&task, Parser::Pytest, "12 passing", 0).resolved);
        assert!(!self::verdict(&task, Parser::Pytest, "0 passing", 0).valid_log);
    }

    #[test]
    fn logs_that_do_not_describe_a_whole_run_are_invalid() {
        let task = task(&["new"], &[]);
        for log in [
            "PASSED new".to_owned(),
            frame("run", b"PASSED new", None),
            frame("run", b"PASSED new", Some(1)),
            frame("run", b"PASSED new", Some(-9)),
            frame("run", b"nothing", Some(0)),
            frame("run", b"PASSED new\n>>>>> Tests Timed Out", Some(0)),
        ] {
            let verdict = judge(&task, Parser::Pytest, &log);
            assert!(!verdict.valid_log && !verdict.resolved, "{log}");
            assert_eq!(verdict.fail_to_pass.failure, ["new"]);
        }
    }

    #[test]
    fn text_outside_the_markers_counts_only_if_nothing_is_inside() {
        let task = task(&["new"], &[]);
        let around = |inside: &[u8]| frame("run", inside, Some(0)) + "PASSED new\n";
        assert!(judge(&task, Parser::Pytest, &around(b"")).resolved);
        assert!(!judge(&task, Parser::Pytest, &around(b"PASSED other")).resolved);
    }

    #[test]
    fn odd_output_does_not_lose_the_verdict() {
        let log = frame("run", b"\xe2\nPASSED\nPASSED new", Some(0));
        assert!(judge(&task(&["new"], &[]), Parser::Seaborn, &log).resolved);
    }
}
