//! Whose fault a failed run is, in a code and a sentence.

use super::Baseline;
use crate::backend::Ending;
use crate::base::limits::refusal::stated_limit;
use crate::base::text::{counted, escape_controls, shortened, some_of};
use crate::family::{InstallStep, TestRun};
use crate::judge::{self, Parser};
use crate::task::{Fault, Reason, TestResults};

/// Who is to blame for `fault`, which is the [`failure`] of `run`. An answer is blamed only for what gold does better.
pub fn assign(mut fault: Fault, run: &TestRun, baseline: &Baseline, online: bool) -> Fault {
    if let Some(excuse) = baseline.excuse {
        let mut results = run.results.clone();
        for tests in [&mut results.fail_to_pass, &mut results.pass_to_pass] {
            tests.failure.retain(|test| baseline.passing.contains(test));
        }
        if results.failures().next().is_none() && (run.execution.finished() || baseline.passing.is_empty()) {
            return Fault::new(excuse, &baseline.lacks);
        }
        fault = of_results(&results).filter(|_| run.execution.finished()).unwrap_or(fault);
    }
    if let Some(lack) = install_lack(&run.install, &baseline.install).filter(|_| !online) {
        let message = format!("the patch needs a container with --allow-network: {lack} ({})", fault.message);
        return Fault::new(Reason::PatchNeedsContainer, message);
    }
    let (limits, gaps): (Vec<_>, Vec<_>) =
        run.execution.gaps.difference(&baseline.gold_gaps).partition(|gap| stated_limit(gap).is_some());
    if !gaps.is_empty() {
        let (gaps, what) = (some_of(gaps, 5), fault.message);
        let message = format!(
            "the patch failed after using {gaps}, which the sandbox lacks and the gold patch does not use ({what})"
        );
        return Fault::new(Reason::PatchNeedsContainer, message);
    }
    match limits.first().and_then(|gap| stated_limit(gap)).filter(|_| run.execution.finished()) {
        Some(name) => Fault::new(Reason::LimitExceeded, format!("the tests met a limit: {name}; {}", fault.message)),
        None if run.log.contains("RecursionError: maximum recursion depth exceeded") => {
            Fault::new(fault.reason, format!("{}; the log shows Python's recursion limit", fault.message))
        }
        None => fault,
    }
}

/// What the answer's install step lacked through no fault of its own, with no network.
fn install_lack(own: &InstallStep, gold: &InstallStep) -> Option<String> {
    let unmet: Vec<_> = own.unmet.difference(&gold.unmet).collect();
    if own.failed && !unmet.is_empty() {
        return Some(format!("it requires {}, which the image lacks", some_of(unmet, 3)));
    }
    (own.failed && own.is_needed && gold.failed)
        .then(|| "it changes what is built, and the image cannot build offline".to_owned())
}

/// Why the gold patch failed, from the gaps it touched and the first error it met.
pub fn lacks(gold: &TestRun, parser: Option<Parser>) -> Option<String> {
    let what = failure(gold)?.message;
    let mut sentence = match gold.execution.gaps.len() {
        0 => format!("with the gold patch in the sandbox, {what}"),
        _ => format!("the sandbox lacks {}, and with the gold patch {what}", some_of(&gold.execution.gaps, 5)),
    };
    let sign = gold.results.failures().next().and_then(|test| sign_of(test, parser?, &gold.log));
    if let Some(sign) = sign.or_else(|| last_error(&gold.log).map(str::to_owned)) {
        sentence += &format!(" ({})", shortened(&sign, 200));
    }
    Some(escape_controls(&sentence))
}

/// The line of the log that best tells why `test` did not pass.
fn sign_of(test: &str, parser: Parser, log: &str) -> Option<String> {
    let traceback = judge::traceback(parser, log, test);
    let error = traceback.as_deref().and_then(|text| {
        last_error(text).or_else(|| text.lines().find_map(|line| line.strip_prefix("E ")).map(str::trim))
    });
    // A test with no traceback was skipped, or other output garbled its line; either way the line tells.
    let own_line = || log.lines().find(|line| line.contains(test));
    error.or_else(own_line).map(str::to_owned).or_else(|| {
        // pytest lists skips by their place, and names no test.
        let place = format!("] {}:", test.split_once("::")?.0);
        let skips: Vec<_> = log.lines().filter(|line| line.starts_with("SKIPPED [") && line.contains(&place)).collect();
        (!skips.is_empty()).then(|| skips.join("; "))
    })
}

/// The last line that looks like a Python exception or a skip.
fn last_error(text: &str) -> Option<&str> {
    text.lines().rev().map(|line| line.strip_prefix("E ").unwrap_or(line).trim()).find(|line| {
        let name = line.split(':').next().unwrap_or_default();
        !name.contains(' ') && ["Error", "Exception", "Warning", "SkipTest"].iter().any(|end| name.ends_with(end))
    })
}

/// What is wrong with a run, taken by itself.
pub fn failure(run: &TestRun) -> Option<Fault> {
    let (reason, message) = match &run.execution.ending {
        _ if run.stopped.is_some() => return run.stopped.clone(),
        Ending::Exited(_) => return of_results(&run.results),
        Ending::OutOfTime => (Reason::Timeout, "the tests did not finish within the time limit".to_owned()),
        Ending::WallClock => (Reason::Timeout, "the tests were stopped by the wall-clock backstop".to_owned()),
        Ending::Deadlock => (Reason::Deadlock, "the tests wait for something that can never happen".to_owned()),
        Ending::Limit(name) => (Reason::LimitExceeded, format!("the tests were stopped at a limit: {name}")),
    };
    Some(Fault { reason, message })
}

/// What is wrong by the log alone.
pub fn of_results(results: &TestResults) -> Option<Fault> {
    let (unfixed, broken) = (&results.fail_to_pass.failure, &results.pass_to_pass.failure);
    let names = |tests: &[String]| some_of(tests.iter().map(|test| shortened(test, 120)), 2);
    let (reason, message) = if results.resolved {
        return None;
    } else if !results.valid_log {
        (Reason::InvalidLog, "the test command ended without results that can be believed".to_owned())
    } else if unfixed.is_empty() {
        (Reason::BrokePassingTests, format!("{} stopped passing: {}", counted(broken.len(), "test"), names(broken)))
    } else {
        let total = counted(unfixed.len() + results.fail_to_pass.success.len(), "test");
        let also = if broken.is_empty() { String::new() } else { format!(", and {} more broke", broken.len()) };
        (Reason::NotFixed, format!("{} of {total} to fix did not pass{also}: {}", unfixed.len(), names(unfixed)))
    };
    Some(Fault { reason, message })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_exception_is_found_in_either_style_of_traceback() {
        assert_eq!(last_error("KeyError: a\nE   OSError: b: c\nt.py:3: OSError\n"), Some("OSError: b: c"));
        assert_eq!(last_error("    raise SomeError\nRan 1 test"), None);
    }

    #[test]
    fn a_test_that_pytest_skips_is_explained_by_its_files_skips_and_not_by_anothers_error() {
        let log = "E   KeyError: a\nSKIPPED [1] u.py:2: slow\nSKIPPED [2] t.py:9: needs 64 bits\n== 3 skipped in 1s ==";
        let sign = |test| sign_of(test, Parser::Pytest, log);
        assert_eq!(sign("t.py::test_a[1]").unwrap(), "SKIPPED [2] t.py:9: needs 64 bits");
        assert_eq!(sign("v.py::test_a"), None);
    }

    #[test]
    fn a_bare_assertion_is_its_own_sign() {
        let log = "___ test_a ___\nE   assert 1 == 2\nE    +  where 1 = f()\n== durations ==\n0.1s call t.py::test_a";
        assert_eq!(sign_of("t.py::test_a", Parser::Pytest, log).unwrap(), "assert 1 == 2");
    }
}
