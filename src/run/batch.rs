//! Grading a known set of answers into a run's folder, taking up where an earlier run stopped.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::grade::{Graded, grade, runs_in_sandbox};
use super::journal::Journal;
use super::schedule::in_parallel;
use super::{Bench, Event, Job, Options, Outcome, Route, RunFolder, Work};
use crate::error::{Error, Result};
use crate::report::official;
use crate::report::terminal::counted;

/// In a shorter queue, a quick job that goes first could delay the end by a share that matters.
const LONG_QUEUE: usize = 8;

/// Grades every job that has no standing result, and returns the results of all.
///
/// `asking` is how many jobs may wait for a model while the workers are busy with others.
pub async fn grade_all(
    bench: &Bench,
    folder: &RunFolder,
    jobs: &[Job],
    options: &Options,
    asking: usize,
) -> Result<Vec<Outcome>> {
    refuse_shared_folders(jobs)?;
    let mut journal = Journal::open(folder)?;
    let (mut outcomes, pending) = resume(bench, folder, &mut journal, jobs, options)?;

    let mut seen = HashSet::new();
    let in_sandbox = pending.iter().filter(|job| runs_in_sandbox(job, options));
    let cases: Vec<_> = in_sandbox.map(|job| job.case.clone()).filter(|case| seen.insert(Arc::as_ptr(case))).collect();
    announce(bench, &pending, cases.iter().filter(|case| case.calibration().is_none()).count());
    super::container::announce(bench, &pending, options).await;
    bench.prepare_or_warn(&cases).await;

    let queue = longest_first(pending, options);
    let cost = queue.iter().map(|(_, cost)| cost).sum();
    bench.events.send(Event::Began { count: queue.len(), cost, workers: bench.workers });
    let mut finished = pin!(in_parallel(stream::iter(queue), bench.workers + asking, async |(job, _): (&Job, f64)| {
        bench.events.send(Event::Started { instance_id: &job.case.task.instance_id });
        let start = std::time::Instant::now();
        (grade(bench, job, options).await, start.elapsed().as_secs_f64())
    }));
    while let Some(((job, cost), result)) = finished.next().await {
        let (outcome, seconds) = match result {
            Ok((graded, seconds)) => (graded.map(|graded| save(folder, job, options, graded)), seconds),
            Err(error) => (Some(lost(job, options, error)), 0.0),
        };
        if let Some(outcome) = &outcome {
            journal.append(outcome)?;
        }
        let work = outcome.as_ref().map_or(Work::LeftOut, Work::Graded);
        bench.events.send(Event::Finished { instance_id: &job.case.task.instance_id, cost, seconds, work });
        outcomes.extend(outcome);
    }
    journal.rewrite()?;
    outcomes.sort_by_cached_key(Outcome::key);
    Ok(outcomes)
}

pub(super) fn log_dir(job: &Job) -> String {
    RunFolder::log_dir(&job.model, &job.case.task.instance_id, &job.answer_id)
}

fn refuse_shared_folders(jobs: &[Job]) -> Result<()> {
    let mut owners = HashMap::new();
    for job in jobs {
        if let Some(other) = owners.insert(log_dir(job), job) {
            let name = |job: &Job| format!("{:?} by {:?}", job.case.task.instance_id, job.model);
            let (first, second, dir) = (name(other), name(job), log_dir(job));
            return Err(Error::input(format!("{first} and {second} would share the folder {dir}; rename one")));
        }
    }
    Ok(())
}

/// Splits the jobs into results that stand and work to do, whose old lines leave the journal.
fn resume<'a>(
    bench: &Bench,
    folder: &RunFolder,
    journal: &mut Journal<'_>,
    jobs: &'a [Job],
    options: &Options,
) -> Result<(Vec<Outcome>, Vec<&'a Job>)> {
    let (mut kept, mut pending, mut changed) = (Vec::new(), Vec::new(), 0);
    for job in jobs {
        let blank = job.blank_outcome(options);
        if let Some(earlier) = journal.get(&blank.key()) {
            // A model's replies are saved, so asking again would give the same patch.
            let same_patch = job.given().is_none() || earlier.patch_sha256 == blank.patch_sha256;
            let has_files = earlier.log_dir.as_ref().is_none_or(|dir| folder.exists(dir));
            if same_patch && has_files && earlier.has_verdict() && earlier.setup_key == blank.setup_key {
                bench.events.send(Event::Kept(earlier));
                kept.push(earlier.clone());
                continue;
            }
            changed += usize::from(!same_patch);
            journal.forget(&blank.key());
        }
        pending.push(job);
    }
    journal.rewrite()?;
    if !kept.is_empty() {
        let (results, path) = (counted(kept.len(), "result"), folder.path().display());
        bench.events.notice(&format!("Resuming {path}: keeping {results}."));
    }
    if changed > 0 {
        bench.events.notice(&format!("Regrading {} whose patch has changed.", counted(changed, "answer")));
    }
    Ok((kept, pending))
}

fn announce(bench: &Bench, pending: &[&Job], unmeasured: usize) {
    if pending.is_empty() {
        return;
    }
    let mut text = format!("Grading {} with {}.", counted(pending.len(), "answer"), counted(bench.workers, "worker"));
    if unmeasured > 0 {
        text += &format!(" {} to calibrate first, which runs the tests twice more.", counted(unmeasured, "task"));
    }
    bench.events.notice(&text);
}

/// The jobs with their expected seconds, in the order that keeps the workers busy to the end.
fn longest_first<'a>(mut jobs: Vec<&'a Job>, options: &Options) -> Vec<(&'a Job, f64)> {
    // The job that calibrates a task is handed gold's run, so let it be the one that can use it.
    let is_gold = |job: &Job| job.given() == Some(&job.case.task.patch);
    jobs.sort_by_key(|job| !is_gold(job));
    let mut calibrating = HashSet::new();
    let mut queue = Vec::new();
    for job in jobs {
        let (waits, runs) = match job.case.route() {
            _ if !runs_in_sandbox(job, options) => (false, f64::from(job.given() != Some(""))),
            Route::Unmeasured if calibrating.insert(Arc::as_ptr(&job.case)) => {
                (false, if is_gold(job) { 2.0 } else { 3.0 })
            }
            // Started beside the job that calibrates its task, this would only hold a place.
            Route::Unmeasured => (true, 1.0),
            _ => (false, 1.0),
        };
        queue.push((waits, job, runs * job.case.cost()));
    }
    queue.sort_by(|a, b| a.0.cmp(&b.0).then(b.2.total_cmp(&a.2)));
    // The longest may take minutes. One quick job before them shows at once whether grading works on this machine.
    let quickest = queue.iter().rposition(|&(waits, job, _)| !waits && runs_in_sandbox(job, options));
    if let Some(quickest) = quickest.filter(|&place| place >= LONG_QUEUE) {
        queue[..=quickest].rotate_right(1);
    }
    queue.into_iter().map(|(_, job, cost)| (job, cost)).collect()
}

/// Replaces the files in the answer's folder, so that none is left from an earlier patch.
pub(super) fn save(folder: &RunFolder, job: &Job, options: &Options, Graded { mut outcome, files }: Graded) -> Outcome {
    let dir = log_dir(job);
    let written = folder
        .clear(&dir, &official::FILES)
        .and_then(|()| files.iter().try_for_each(|(name, content)| folder.write(&format!("{dir}/{name}"), content)));
    outcome.log_dir = (!files.is_empty()).then_some(dir);
    written.map_or_else(|error| lost(job, options, error), |()| outcome)
}

pub(super) fn lost(job: &Job, options: &Options, error: Error) -> Outcome {
    let mut outcome = job.blank_outcome(options);
    outcome.conclude(Some(error.into()));
    outcome
}
