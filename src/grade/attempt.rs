//! One answer on one testbed: apply, test, blame and review.

use std::sync::Arc;

use super::baseline::run_gold;
use super::loaded::Place;
use super::modes::fast;
use super::review::Reviewer;
use super::syntax;
use super::{Baseline, LoadedTask, Pipeline, blame};
use crate::backend::{Ending, Form, Testbed};
use crate::base::Result;
use crate::env::PythonVersion;
use crate::family::{Patched, TestRun, Trail, Venue};
use crate::judge::tamper::Review;
use crate::results::official;
use crate::task::{Fault, Options, Outcome, Reason, flag};

#[derive(Clone, Copy)]
pub(super) struct Attempt<'a> {
    pub pipeline: &'a Pipeline,
    pub loaded: &'a LoadedTask,
    pub place: &'a Place,
    pub on: &'a dyn Testbed,
    pub options: &'a Options,
    pub answer: &'a [u8],
}

/// What came of an attempt.
pub(super) struct Tried {
    pub fault: Option<Fault>,
    /// `None` if the tests did not run.
    run: Option<TestRun>,
    backend: &'static str,
    python: Option<PythonVersion>,
    trail: Trail,
}

impl<'a> Attempt<'a> {
    /// `gold` is a run of gold on this testbed, which serves an answer that gives the same tree.
    pub async fn make(self, gold: Option<(Patched, TestRun)>) -> Tried {
        let (mut trail, at) = (Trail::default(), self.pipeline.venue(self.on, self.options));
        let (run, fault) = match self.loaded.rules.apply(self.answer, self.options.repair, at, &mut trail).await {
            Ok(patched) => self.judge_despite_trouble(&patched, gold, at, &mut trail).await,
            Err(fault) => (None, Some(fault)),
        };
        Tried { fault, run, backend: self.place.executor.name(), python: self.on.about().python, trail }
    }

    /// Trouble that comes twice with this answer, and not with gold, is the answer's doing.
    async fn judge_despite_trouble(
        self,
        patched: &Patched,
        gold: Option<(Patched, TestRun)>,
        at: Venue<'_>,
        trail: &mut Trail,
    ) -> (Option<TestRun>, Option<Fault>) {
        let mut judge = async |gold| match self.judge(patched, gold, at, trail).await {
            Ok((run, fault)) => (Some(run), fault),
            Err(fault) => (None, Some(fault)),
        };
        let first = judge(gold).await;
        if first.1.as_ref().and_then(blame::provoked).is_none() || self.on.ready().await.is_err() {
            return first;
        }
        let (run, fault) = judge(None).await;
        let Some(provoked) = fault.as_ref().and_then(blame::provoked) else { return (run, fault) };
        let gold = run_gold(self.loaded, self.place, self.afresh()).await;
        (run, if matches!(gold, Ok(Some((_, gold))) if gold.resolved()) { Some(provoked) } else { fault })
    }

    async fn judge(
        self,
        patched: &Patched,
        gold: Option<(Patched, TestRun)>,
        at: Venue<'_>,
        trail: &mut Trail,
    ) -> Result<(TestRun, Option<Fault>), Fault> {
        let Self { loaded, options, answer, .. } = self;
        let (at, mut review) = (self.limited(at).await?, None);
        let diff = String::from_utf8_lossy(answer);
        if let Some(parser) = loaded.rules.parser() {
            let reviewer = Reviewer::new(self, patched.tree()?, at).await?;
            review = Some((Review::of_patch(&loaded.task, parser, &diff, |path| reviewer.changed.has(path)), reviewer));
        }
        let quick = match &review {
            // A change to the test machinery could upset the choosing of tests.
            Some((signs, reviewer)) if options.fast && self.can_instrument() && signs.is_clear() => {
                self.test_quickly(patched, reviewer, at, trail).await?
            }
            _ => None,
        };
        let is_same = |(fixed, run): &(Patched, TestRun)| {
            fixed.fingerprint() == patched.fingerprint() && run.would_repeat_on(at.terms)
        };
        let (mut run, mut fault) = match (quick, gold.filter(is_same)) {
            (Some(quick), _) => quick,
            (None, Some((_, run))) => self.blame(run, patched, at).await,
            (None, None) => self.blame(self.test(patched, at).await?, patched, at).await,
        };
        fault = fault.map(|fault| blame::with_remarks(fault, &trail.remarks, at.terms.limit));
        if let Some((mut signs, reviewer)) = review {
            signs.read_log(&run.log);
            if let Some(finding) = if fault.is_none() { reviewer.examine(&run, trail).await? } else { None } {
                (run.results.resolved, fault) = (false, Some(finding.fault()));
                signs.add(finding);
            }
            trail.flags.extend(signs.flags());
            trail.notes.extend(signs.notes());
            syntax::flag_errors(self, patched.tree()?, &reviewer.changed, &run, at, trail).await;
        }
        Ok((run, fault))
    }

    pub fn can_instrument(self) -> bool {
        self.place.is_stand_in() && self.on.about().form == Form::Command
    }

    /// Where a run is really made, whatever the cache holds.
    pub fn afresh(self) -> Venue<'a> {
        self.pipeline.venue(self.on, &Options { no_cache: true, ..self.options.clone() })
    }

    /// `None` if only the full run will do.
    async fn test_quickly(
        self,
        patched: &Patched,
        reviewer: &Reviewer<'_>,
        at: Venue<'_>,
        trail: &mut Trail,
    ) -> Result<Option<(TestRun, Option<Fault>)>, Fault> {
        let baseline = self.baseline(at).await?;
        let quick = fast::test(self.loaded, &baseline, patched.tree()?, &reviewer.changed, at).await?;
        let Some(quick) = quick else { return Ok(None) };
        let fault = match blame::failure(&quick.run) {
            Some(fault) => Some(quick.reword(self.assign(fault, &quick.run, &baseline, at).await)),
            None => None,
        };
        // A gap may lead on to a container. The witness's objection, and `--strict`, need the full run.
        let needs_all = match (&fault, reviewer.evidence(&quick.run)) {
            (Some(fault), _) => fault.reason == Reason::PatchNeedsContainer,
            (None, Some(evidence)) if !self.options.strict => {
                reviewer.objection(&quick.run, &evidence).await?.is_some()
            }
            (None, _) => self.options.strict,
        };
        if needs_all {
            trail.spent += quick.run.execution.elapsed;
            return Ok(None);
        }
        quick.flags().for_each(|code| trail.flag(code));
        Ok(Some((quick.run, fault)))
    }

    async fn blame(self, run: TestRun, patched: &Patched, at: Venue<'_>) -> (TestRun, Option<Fault>) {
        let Self { pipeline, loaded, place, .. } = self;
        // In an image, an answer that is the gold one is its own check, unless it was cut short.
        let is_gold = !place.is_stand_in()
            && run.execution.finished()
            && run.stopped.as_ref().is_none_or(Fault::is_the_answers)
            && matches!(loaded.rules.gold(at).await, Ok(Some(gold)) if gold.fingerprint() == patched.fingerprint());
        let learnt = if is_gold { Some(pipeline.learn(loaded, place, at, &run).await) } else { None };
        let Some(fault) = blame::failure(&run) else { return (run, None) };
        let baseline = match learnt {
            Some(learnt) => learnt,
            None if run.stopped.is_some() => return (run, Some(fault)),
            // The machine may have changed since gold was run.
            None if !place.is_stand_in() && run.ran_out_of_disk() => {
                pipeline.measure(loaded, place, at).await.map(|it| it.0)
            }
            None => self.baseline(at).await,
        };
        let fault = match baseline {
            Ok(baseline) => self.assign(fault, &run, &baseline, at).await,
            Err(trouble) => trouble,
        };
        (run, Some(fault))
    }

    /// As [`blame::assign`], with each gap tied to the tests that it may have harmed.
    async fn assign(self, fault: Fault, run: &TestRun, baseline: &Baseline, at: Venue<'_>) -> Fault {
        let Self { pipeline, loaded, place, .. } = self;
        let mut gaps = &run.execution.gaps - &baseline.gold_gaps;
        if let Some(evidence) = run.evidence(loaded.rules.parser()).filter(|_| !run.execution.gaps.is_empty()) {
            match pipeline.watched_baseline(loaded, place, at).await {
                Ok((watched, _)) => gaps = blame::gaps_behind(run, &evidence, &watched, gaps),
                Err(trouble) => return trouble,
            }
        }
        blame::assign(fault, run, baseline, &gaps, at.terms.conditions.allow_network)
    }

    pub async fn baseline(self, at: Venue<'_>) -> Result<Arc<Baseline>, Fault> {
        Ok(self.pipeline.baseline(self.loaded, self.place, at).await?.0)
    }
}

impl Tried {
    /// Makes this the answer's result.
    pub fn record(self, outcome: &mut Outcome, trail: &mut Trail) -> Result<(), Fault> {
        let Self { fault, run, backend, python, trail: own } = self;
        trail.flags.extend(own.flags);
        trail.notes.extend(own.notes);
        trail.files.extend(own.files);
        trail.spent += own.spent;
        if let Some(TestRun { execution, log, results, script, install, .. }) = run {
            trail.spent += execution.elapsed;
            trail.notes.push(format!("Test runtime: {:.2} seconds", execution.elapsed.as_secs_f64()));
            trail.notes.push(format!("Work: {} ticks", execution.ticks));
            trail.notes.extend(execution.gaps.iter().map(|gap| format!("Touched a gap in the sandbox: {gap}")));
            trail.flags.extend(install.failed.then(|| flag::INSTALL_FAILED.to_owned()));
            trail.flags.extend((execution.ending == Ending::WallClock).then(|| flag::WALL_CLOCK.to_owned()));
            trail.files.extend(script.map(|script| (official::EVAL_SCRIPT, script.into())));
            // With no report an answer is in the official `error_ids`, where timeouts and our own trouble belong.
            if execution.finished() && fault.as_ref().is_none_or(Fault::is_the_answers) {
                trail.files.push((official::REPORT, official::report(&outcome.instance_id, &results, &log).into()));
            }
            trail.files.push((official::TEST_OUTPUT, log.into()));
            outcome.count_tests(&results);
            (outcome.backend, outcome.runtime_python) = (Some(backend.to_owned()), python.map(|it| it.to_string()));
            (outcome.cached, outcome.digest) = (execution.cached, execution.digest);
        }
        fault.map_or(Ok(()), Err)
    }
}
