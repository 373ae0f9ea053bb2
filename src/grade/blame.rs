//! Whose fault a failed run is, in a code and a sentence.

use std::collections::BTreeSet;

use super::Baseline;
use crate::backend::Ending;
use crate::base::limits::refusal::stated_limit;
use crate::base::text::{counted, escape_controls, shortened, some_of};
use crate::family::{InstallStep, TestRun};
use crate::judge::last_error;
use crate::judge::witness::Evidence;
use crate::judge::{self, Parser};
use crate::task::TimeLimit;
use crate::task::{Fault, Reason, TestResults};

/// Who is to blame for `fault`, which is the [`failure`] of `run`. An answer is blamed only for what gold does better.
///
/// `gaps` are those that may have caused it, and that gold does not meet there.
pub fn assign(mut fault: Fault, run: &TestRun, baseline: &Baseline, gaps: &BTreeSet<String>, online: bool) -> Fault {
    if let Some(excuse) = baseline.excuse {
        let mut results = run.results.clone();
        for tests in [&mut results.fail_to_pass, &mut results.pass_to_pass] {
            tests.failure.retain(|test| baseline.passing.contains(test));
        }
        if results.failures().next().is_none() && (run.execution.finished() || baseline.passing.is_empty()) {
            return Fault::new(excuse, &baseline.lacks);
        }
        fault = of_results(&results, run.cause.as_deref()).filter(|_| run.execution.finished()).unwrap_or(fault);
    }
    if let Some(lack) = install_lack(&run.install, &baseline.install).filter(|_| !online) {
        let message = format!("the patch needs a container with --allow-network: {lack} ({})", fault.message);
        return Fault::new(Reason::PatchNeedsContainer, message);
    }
    let (limits, gaps): (Vec<_>, Vec<_>) = gaps.iter().partition(|gap| stated_limit(gap).is_some());
    if !gaps.is_empty() {
        let (gaps, what) = (some_of(gaps, 5), fault.message);
        let message = format!(
            "the patch failed after using {gaps}, which the sandbox lacks and the gold patch does not use there ({what})"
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

/// The gaps that were met in a failing test or outside any, and not by gold in the same place.
///
/// `anywhere` are those that gold never meets. One of them may have ended the run before a test began.
pub fn gaps_behind(run: &TestRun, seen: &Evidence, gold: &Baseline, anywhere: BTreeSet<String>) -> BTreeSet<String> {
    let Some(habits) = &gold.habits else { return anywhere };
    let is_cut_short = !run.results.valid_log || run.results.failures().any(|test| !seen.sightings.saw_start(test));
    let tied = run.results.failures().flat_map(|test| habits.new_gaps(seen, test)).map(str::to_owned);
    tied.chain(anywhere.into_iter().filter(|_| is_cut_short)).collect()
}

/// What our own trouble becomes once it is known that the answer brings it about. `None` for any other fault.
pub fn provoked(trouble: &Fault) -> Option<Fault> {
    let reason = match trouble.reason {
        Reason::BackendFailed => Reason::LimitExceeded,
        Reason::SetupFailed => Reason::PatchNeedsContainer,
        Reason::SystemError => Reason::InvalidLog,
        _ => return None,
    };
    Some(Fault::new(reason, format!("twice with this patch, and not with the gold one: {}", trouble.message)))
}

/// Adds to the message what may explain the failure, or lift it.
pub fn with_remarks(mut fault: Fault, remarks: &[String], limit: TimeLimit) -> Fault {
    match (fault.reason, limit) {
        (Reason::Timeout, TimeLimit::Ticks(_)) => {
            fault.message += ", which is a multiple of gold's cost; --timeout 1800 gives the official limit";
        }
        (Reason::NotFixed | Reason::BrokePassingTests | Reason::InvalidLog, _) => {
            fault.message.extend(remarks.iter().flat_map(|remark| ["; ", remark]));
        }
        _ => {}
    }
    fault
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

/// What is wrong with a run, taken by itself.
pub fn failure(run: &TestRun) -> Option<Fault> {
    let (reason, message) = match &run.execution.ending {
        _ if run.stopped.is_some() => return run.stopped.clone(),
        Ending::Exited(_) => return of_results(&run.results, run.cause.as_deref()),
        Ending::OutOfTime => (Reason::Timeout, "the tests did not finish within the time limit".to_owned()),
        Ending::WallClock => (Reason::Timeout, "the tests were stopped by the wall-clock backstop".to_owned()),
        Ending::Deadlock => (Reason::Deadlock, "the tests wait for something that can never happen".to_owned()),
        Ending::Limit(name) => (Reason::LimitExceeded, format!("the tests were stopped at a limit: {name}")),
    };
    Some(Fault { reason, message })
}

/// What is wrong by the log alone.
pub fn of_results(results: &TestResults, cause: Option<&str>) -> Option<Fault> {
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
    Some(Fault::new(reason, message + &cause.map(|cause| format!("; {cause}")).unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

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
