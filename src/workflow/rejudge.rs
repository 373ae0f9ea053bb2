//! Judging saved logs again, ours or the official harness's, without running anything.

use crate::base::Result;
use crate::grade::Route;
use crate::grade::{Job, blame};
use crate::judge;
use crate::results::journal::Journal;
use crate::results::{RunFolder, official};
use crate::task::Fault;
use crate::task::{Options, Outcome, Reason};

/// Writes a new `report.json` and result for each answer that has a log, and returns how many did.
pub fn rejudge(folder: &RunFolder, jobs: &[Job]) -> Result<usize> {
    let mut journal = Journal::open(folder)?;
    journal.rewrite()?;
    let mut rewritten = 0;
    for job in jobs.iter().filter(|job| !job.has_no_patch()) {
        let dir = job.log_dir();
        let log = folder.read_text(&format!("{dir}/{}", official::TEST_OUTPUT))?;
        let (Some(log), Some(parser)) = (log, job.loaded.rules.parser()) else { continue };
        let blank = job.blank_outcome(&Options::default());
        let mut outcome = journal.get(&blank.key()).cloned().unwrap_or(blank.clone());
        if !was_decided_by_log(&outcome) {
            continue;
        }
        let results = judge::judge(&job.loaded.task, parser, &log);
        let report = official::report(&outcome.instance_id, &results, &log);
        folder.write(&format!("{dir}/{}", official::REPORT), &report)?;
        (outcome.fail_to_pass, outcome.pass_to_pass) = (blank.fail_to_pass, blank.pass_to_pass);
        outcome.count_tests(&results);
        if !outcome.resolved {
            outcome.witnessed = Some(false);
        }
        outcome.conclude(match job.loaded.route() {
            Route::Invalid(why) if job.loaded.task.expected().next().is_none() => {
                Some(Fault::new(Reason::InvalidTask, why))
            }
            _ => blame::of_results(&results, judge::cause(parser, &log, &results).as_deref()),
        });
        outcome.log_dir = Some(dir);
        if outcome.backend.is_none() {
            // Nothing shows that the log came from this patch, so a later run must not keep the result.
            outcome.setup_key.clear();
        }
        journal.append(&outcome)?;
        rewritten += 1;
    }
    journal.rewrite()?;
    Ok(rewritten)
}

/// A timeout or a gap is not in the log, and judging that again would turn it into a plain failure.
fn was_decided_by_log(outcome: &Outcome) -> bool {
    let by_log = [Reason::NotFixed, Reason::BrokePassingTests, Reason::InvalidLog];
    outcome.reason.is_none() || by_log.into_iter().any(|reason| outcome.has_reason(reason))
}
