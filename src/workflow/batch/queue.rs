//! Grading a known set of answers into a run's folder, taking up where an earlier run stopped.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;

use futures_util::{StreamExt, stream};

use crate::base::hash::sha256;
use crate::base::parallel::in_parallel;
use crate::base::text::counted;
use crate::base::{Error, Result};
use crate::grade::{AnswerSource, Graded, Job, Route};
use crate::results::journal::Journal;
use crate::results::{RESULTS_FILE, RunFolder, file_name, official, read_results};
use crate::task::{Options, Outcome, flag};
use crate::workflow::{Driver, Event, Work, fetch};

/// In a shorter queue, a quick job that goes first could delay the end by a share that matters.
const LONG_QUEUE: usize = 8;

/// Grades every job that has no standing result, and returns the results of all.
///
/// `asking` is how many jobs may wait for a model while the workers are busy with others.
pub async fn grade_all(
    driver: &Driver,
    folder: &RunFolder,
    jobs: &[Job],
    options: &Options,
    asking: usize,
) -> Result<Vec<Outcome>> {
    let mut journal = Journal::open(folder)?;
    let (mut outcomes, pending) = resume(driver, folder, &mut journal, jobs, options)?;

    let mut seen = HashSet::new();
    let in_sandbox = pending.iter().filter(|job| job.runs_in_sandbox(options));
    let tasks: Vec<_> =
        in_sandbox.map(|job| job.loaded.clone()).filter(|loaded| seen.insert(Arc::as_ptr(loaded))).collect();
    announce(driver, &pending, tasks.iter().filter(|loaded| loaded.calibration().is_none()).count());
    fetch::announce_containers(driver, &pending, options).await;
    driver.fetch_or_warn(&tasks).await;

    let queue = longest_first(pending, options, driver.pipeline.workers);
    let lasts: HashMap<_, _> = queue.iter().map(|&(job, _)| (job.instance_id(), job)).collect();
    let cost = queue.iter().map(|(_, cost)| cost).sum();
    driver.events.send(Event::Began { count: queue.len(), cost, workers: driver.pipeline.workers });
    let mut finished =
        pin!(in_parallel(stream::iter(queue), driver.pipeline.workers + asking, async |(job, _): (&Job, f64)| {
            driver.events.send(Event::Started { instance_id: job.instance_id() });
            let start = std::time::Instant::now();
            let options = Options { expects_more: !std::ptr::eq(lasts[job.instance_id()], job), ..options.clone() };
            driver.pipeline.grade(job, &options).await.map(|graded| (graded, start.elapsed().as_secs_f64()))
        }));
    while let Some(((job, cost), result)) = finished.next().await {
        let (outcome, seconds) = match result.flatten() {
            Ok((graded, seconds)) => (graded.map(|graded| save(folder, job, options, graded)), seconds),
            Err(error) => (Some(job.lost(options, error)), 0.0),
        };
        if let Some(outcome) = &outcome {
            journal.append(outcome)?;
        }
        let work = outcome.as_ref().map_or(Work::LeftOut, Work::Graded);
        driver.events.send(Event::Finished { instance_id: job.instance_id(), cost, seconds, work });
        outcomes.extend(outcome);
    }
    journal.rewrite()?;
    outcomes.sort_by_cached_key(Outcome::key);
    Ok(outcomes)
}

/// Two names can spell one folder, within this run or between it and what the folder already holds.
pub fn refuse_shared_folders(folder: &RunFolder, jobs: &[Job]) -> Result<()> {
    let earlier = if folder.exists(RESULTS_FILE) { read_results(folder.path())? } else { Vec::new() };
    let earlier = earlier.iter().map(|it| (it.model.as_str(), it.instance_id.as_str()));
    let (mut models, mut tasks) = (HashMap::new(), HashMap::new());
    for (model, task) in earlier.chain(jobs.iter().map(|job| (job.model.as_str(), job.instance_id()))) {
        for (owners, name) in [(&mut models, model), (&mut tasks, task)] {
            let dir = file_name(name);
            if let Some(other) = owners.insert(dir.clone(), name).filter(|other| *other != name) {
                return Err(Error::input(format!("{other:?} and {name:?} would share the folder {dir}; rename one")));
            }
        }
    }
    Ok(())
}

/// Splits the jobs into results that stand and work to do, whose old lines leave the journal.
fn resume<'a>(
    driver: &Driver,
    folder: &RunFolder,
    journal: &mut Journal<'_>,
    jobs: &'a [Job],
    options: &Options,
) -> Result<(Vec<Outcome>, Vec<&'a Job>)> {
    let (mut kept, mut pending, mut changed, mut unwitnessed) = (Vec::new(), Vec::new(), 0, 0);
    for job in jobs {
        let blank = job.blank_outcome(options);
        if let Some(earlier) = journal.get(&blank.key()) {
            // A model's replies are saved, so asking again would give the same patch.
            let same_patch = job.given().is_none() || earlier.patch_sha256 == blank.patch_sha256;
            let lacks_witness = blank.witnessed == Some(true) && earlier.is_unwitnessed_pass();
            if same_patch
                && !matches!(job.patch, AnswerSource::Unreadable(_))
                && has_whole_files(folder, earlier)
                && !earlier.has_flag(flag::WALL_CLOCK)
                && earlier.has_verdict()
                && !lacks_witness
                && job.was_set_up_alike(earlier, options)
            {
                driver.events.send(Event::Kept(earlier));
                kept.push(earlier.clone());
                continue;
            }
            changed += usize::from(!same_patch);
            unwitnessed += usize::from(same_patch && lacks_witness);
            earlier.log_dir.iter().try_for_each(|_| folder.clear(&job.log_dir(), &official::FILES))?;
            journal.forget(&blank.key());
        }
        pending.push(job);
    }
    journal.rewrite()?;
    if !kept.is_empty() {
        let (results, path) = (counted(kept.len(), "result"), folder.path().display());
        driver.events.notice(&format!("Resuming {path}: keeping {results}."));
    }
    if changed > 0 {
        driver.events.notice(&format!("Regrading {} whose patch has changed.", counted(changed, "answer")));
    }
    if unwitnessed > 0 {
        driver.events.notice(&format!("Regrading {} that passed with no witness.", counted(unwitnessed, "answer")));
    }
    Ok((kept, pending))
}

/// They are written without a sync, so a power cut can leave them empty.
fn has_whole_files(folder: &RunFolder, outcome: &Outcome) -> bool {
    let Some(dir) = &outcome.log_dir else { return true };
    let read = |name: &str| folder.read(&format!("{dir}/{name}")).ok().flatten();
    let is_emptied = |name: &str| folder.size(&format!("{dir}/{name}")) == Some(0);
    read(official::PATCH).is_some_and(|patch| sha256(patch) == outcome.patch_sha256)
        && !is_emptied(official::REPORT)
        && !(outcome.resolved && outcome.backend.is_some() && is_emptied(official::TEST_OUTPUT))
}

fn announce(driver: &Driver, pending: &[&Job], unmeasured: usize) {
    if pending.is_empty() {
        return;
    }
    let mut text =
        format!("Grading {} with {}.", counted(pending.len(), "answer"), counted(driver.pipeline.workers, "worker"));
    if unmeasured > 0 {
        text += &format!(" {} to calibrate first, which runs the tests twice more.", counted(unmeasured, "task"));
    }
    driver.events.notice(&text);
}

/// The jobs with their expected seconds, in the order that keeps the workers busy to the end. A task's answers stay
/// together, so that they share its checkpoints.
fn longest_first<'a>(mut jobs: Vec<&'a Job>, options: &Options, workers: usize) -> Vec<(&'a Job, f64)> {
    // The job that calibrates a task is handed gold's run, so let it be the one that can use it.
    let is_gold = |job: &Job| job.given() == Some(job.loaded.task.patch.as_bytes());
    jobs.sort_by_key(|job| !is_gold(job));
    let mut calibrating = HashSet::new();
    let mut queue = Vec::new();
    for job in jobs {
        let (waits, runs) = match job.loaded.route() {
            _ if !job.runs_in_sandbox(options) => (false, f64::from(!job.has_no_patch())),
            Route::Unmeasured if calibrating.insert(Arc::as_ptr(&job.loaded)) => {
                (false, if is_gold(job) { 2.0 } else { 3.0 })
            }
            Route::Unmeasured => (true, 1.0),
            _ => (false, 1.0),
        };
        queue.push((waits, job, runs * job.loaded.cost()));
    }
    queue.sort_by(|a, b| b.2.total_cmp(&a.2));
    let mut ranks = HashMap::new();
    for (_, job, _) in &queue {
        let next = ranks.len();
        ranks.entry(job.instance_id()).or_insert(next);
    }
    // Started beside the job that calibrates its task, an answer would only hold a place.
    queue.sort_by_key(|&(waits, job, _)| (ranks[job.instance_id()] + if waits { workers } else { 0 }, waits));
    // The longest may take minutes. One quick job before them shows at once whether grading works on this machine.
    let quickest = queue.iter().rposition(|&(waits, job, _)| !waits && job.runs_in_sandbox(options));
    if let Some(quickest) = quickest.filter(|&place| place >= LONG_QUEUE) {
        queue[..=quickest].rotate_right(1);
    }
    queue.into_iter().map(|(_, job, cost)| (job, cost)).collect()
}

/// Replaces the files in the answer's folder, so that none is left from an earlier patch.
pub fn save(folder: &RunFolder, job: &Job, options: &Options, Graded { mut outcome, files }: Graded) -> Outcome {
    let dir = job.log_dir();
    let written = folder
        .clear(&dir, &official::FILES)
        .and_then(|()| files.iter().try_for_each(|(name, content)| folder.write(&format!("{dir}/{name}"), content)));
    outcome.log_dir = (!files.is_empty()).then_some(dir);
    written.map_or_else(|error| job.lost(options, error), |()| outcome)
}
