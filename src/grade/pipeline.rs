//! The path of one answer: check the options, route, get the answer, attempt it, and go on if it met a gap.

use std::sync::Arc;

use bstr::BString;
use tokio::sync::Semaphore;

use super::attempt::Attempt;
use super::baseline::Baselines;
use super::{AnswerSource, Job, LoadedTask, Route};
use crate::backend::{Executor, Nowhere};
use crate::base::hash::sha256;
use crate::base::{Error, Result};
use crate::family::{Patched, Rules, TestRun, Trail, Venue};
use crate::results::official;
use crate::store::Store;
use crate::task::{Fault, Options, Outcome, Reason, flag};

/// The only way from an answer to an outcome.
pub struct Pipeline {
    pub store: Store,
    pub workers: usize,
    pub baselines: Baselines,
    pub(super) executors: Vec<Arc<dyn Executor>>,
    pub(super) idle_workers: Arc<Semaphore>,
}

/// A result, and the files for its folder by name.
#[derive(Clone)]
pub struct Graded {
    pub outcome: Outcome,
    pub files: Vec<(&'static str, BString)>,
}

impl Pipeline {
    /// `executors` are tried in order.
    pub fn new(store: Store, executors: Vec<Arc<dyn Executor>>, workers: usize) -> Result<Self> {
        let (baselines, idle_workers) = (Baselines::open(&store)?, Arc::new(Semaphore::new(workers)));
        Ok(Self { store, workers, baselines, executors, idle_workers })
    }

    pub fn load(&self, rules: Arc<dyn Rules>) -> Arc<LoadedTask> {
        Arc::new(LoadedTask::new(rules, &self.executors, &self.baselines))
    }

    /// Knowing only what every machine knows.
    pub fn load_as_shipped(&self, rules: Arc<dyn Rules>) -> Arc<LoadedTask> {
        Arc::new(LoadedTask::new(rules, &self.executors, &self.baselines.shipped()))
    }

    /// `None` if it turns out that `options.only` leaves the task out. An error says that an option is not for it.
    pub async fn grade(&self, job: &Job, options: &Options) -> Result<Option<Graded>> {
        let loaded = &job.loaded;
        loaded.rules.check_options(options)?;
        let mut gold = None;
        if options.only.is_some() || job.runs_in_sandbox(options) {
            gold = self.calibrate(loaded, options).await.and_then(|measured| measured.ok()?.1);
        }
        if !loaded.may_be_routed_to(options.only) {
            return Ok(None);
        }
        let (mut outcome, mut trail) = (job.blank_outcome(options), Trail::default());
        let fault = self.follow(job, options, gold, &mut outcome, &mut trail).await.err();

        let Trail { mut flags, mut notes, mut files, spent, .. } = trail;
        notes.extend(fault.iter().map(|fault| format!("{}: {}", fault.reason.code(), fault.message)));
        flags.extend(fault.iter().filter(|it| it.reason == Reason::ReplyCutOff).map(|it| it.reason.code().to_owned()));
        outcome.conclude(fault);
        (outcome.flags, outcome.seconds) = (flags, spent.as_millis() as f64 / 1000.0);
        // Officially an empty patch has no folder.
        if !files.is_empty() {
            let resolved = if outcome.resolved { "True" } else { "False" };
            notes.push(format!("Result for {}: resolved: {resolved}\n", outcome.instance_id));
            files.push((official::INSTANCE_LOG, notes.join("\n").into()));
        }
        Ok(Some(Graded { outcome, files }))
    }

    /// `gold` is the run with which the task was just calibrated, if it was.
    async fn follow(
        &self,
        job: &Job,
        options: &Options,
        gold: Option<(Patched, TestRun)>,
        outcome: &mut Outcome,
        trail: &mut Trail,
    ) -> Result<(), Fault> {
        let loaded = &*job.loaded;
        if let AnswerSource::Unreadable(flaw) = &job.patch {
            return Err(Fault::new(Reason::UnreadableAnswer, flaw));
        }
        trail.files.extend(job.given().filter(|it| !it.is_empty()).map(|it| (official::PATCH, it.into())));
        match loaded.route() {
            Route::Nowhere => return self.compare(job, options, outcome, trail).await,
            _ if job.has_no_patch() => return Err(Fault::new(Reason::EmptyPatch, "the patch is empty")),
            Route::Invalid(why) => return Err(Fault::new(Reason::InvalidTask, why)),
            _ => trail.notes.extend(self.gold_log(loaded).map(|log| format!("Gold's log: {}", log.display()))),
        }
        if loaded.calibration().is_some_and(|baseline| baseline.passes_without_fix) {
            trail.flag(flag::PASSES_WITHOUT_FIX);
        }

        let place = self.route(loaded, &loaded.places, options).await?;
        let testbed = self.open(loaded, place).map_err(Error::harness)?;
        let answer = answer(job, self.venue(&*testbed, options), outcome, trail).await?;
        let is_calibrated_here = loaded.stand_ins().next().is_some_and(|(first, _)| std::ptr::eq(first, place));
        let mut stands_in = place.is_stand_in();
        let attempt = Attempt { pipeline: self, loaded, place, on: &*testbed, options, answer: &answer };
        let mut tried = attempt.make(gold.filter(|_| is_calibrated_here)).await;

        if let Some(gap) =
            tried.fault.as_mut().filter(|it| it.reason == Reason::PatchNeedsContainer && place.is_stand_in())
        {
            let later = loaded.places.rsplit(|other| std::ptr::eq(other, place)).next().unwrap_or_default();
            let again = async {
                let place = self.route(loaded, later, options).await.map_err(|unplaced| unplaced.remedy)?;
                let again = Attempt { place, on: &*self.open(loaded, place)?, ..attempt }.make(None).await;
                again
                    .fault
                    .clone()
                    .filter(|fault| !fault.is_the_answers())
                    .map_or(Ok(again), |fault| Err(fault.message))
            };
            match again.await {
                Ok(again) => (tried, stands_in) = (again, false),
                // A patch must not leave the denominator by provoking a gap, whatever happens in the container.
                Err(remedy) => gap.message += &format!("; no container could grade it: {remedy}"),
            }
        }
        for code in loaded.environment().filter(|_| stands_in).into_iter().flat_map(|it| it.flags(&loaded.task)) {
            trail.flag(code);
        }
        tried.record(outcome, trail)
    }

    /// For a task with no tests.
    async fn compare(
        &self,
        job: &Job,
        options: &Options,
        outcome: &mut Outcome,
        trail: &mut Trail,
    ) -> Result<(), Fault> {
        let (rules, nowhere) = (&job.loaded.rules, Nowhere::default());
        let at = self.venue(&nowhere, options);
        let answer = answer(job, at, outcome, trail).await?;
        let run = rules.test(&rules.apply(&answer, options.repair, at, trail).await?, at).await?;
        trail.files.push((official::REPORT, official::report(job.instance_id(), &run.results, &run.log).into()));
        super::blame::failure(&run).map_or(Ok(()), Err)
    }
}

async fn answer(job: &Job, at: Venue<'_>, outcome: &mut Outcome, trail: &mut Trail) -> Result<BString, Fault> {
    let AnswerSource::Asked { generator, sample } = &job.patch else {
        return Ok(job.given().unwrap_or_default().into());
    };
    let answer = BString::from(job.loaded.rules.ask(generator, *sample, at).await?);
    outcome.patch_sha256 = sha256(&answer);
    trail.files.push((official::PATCH, answer.clone()));
    Ok(answer)
}
