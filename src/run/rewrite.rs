//! Judging saved logs again, ours or the official harness's, without running anything.

use super::batch::log_dir;
use super::journal::Journal;
use super::{Job, Options, Outcome, Reason, RunFolder, blame};
use crate::error::Result;
use crate::judge;
use crate::report::official;

/// Writes a new `report.json` and result for each answer that has a log, and returns how many did.
pub fn rewrite_reports(folder: &RunFolder, jobs: &[Job]) -> Result<usize> {
    let mut journal = Journal::open(folder)?;
    journal.rewrite()?;
    let mut rewritten = 0;
    for job in jobs.iter().filter(|job| job.given() != Some("")) {
        let dir = log_dir(job);
        let log = folder.read_text(&format!("{dir}/{}", official::TEST_OUTPUT))?;
        let (Some(log), Some(environment)) = (log, job.case.environment()) else { continue };
        let blank = job.blank_outcome(&Options::default());
        let mut outcome = journal.get(&blank.key()).cloned().unwrap_or(blank.clone());
        if !was_decided_by_log(&outcome) {
            continue;
        }
        let verdict = judge::judge(&job.case.task, environment.parser, &log);
        let report = official::report(&outcome.instance_id, &verdict, &log);
        folder.write(&format!("{dir}/{}", official::REPORT), &report)?;
        (outcome.fail_to_pass, outcome.pass_to_pass) = (blank.fail_to_pass, blank.pass_to_pass);
        outcome.count_tests(&verdict);
        outcome.conclude(blame::of_verdict(&verdict));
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
