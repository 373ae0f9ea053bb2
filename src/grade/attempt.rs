//! One answer on one testbed: apply, test, blame and review.

use std::sync::Arc;

use super::loaded::Place;
use super::modes::fast;
use super::review::review;
use super::{Baseline, LoadedTask, Pipeline, blame};
use crate::backend::{Form, Testbed};
use crate::base::Result;
use crate::env::PythonVersion;
use crate::family::{Patched, TestRun, Trail, Venue};
use crate::judge::tamper::Review;
use crate::results::official;
use crate::task::{Fault, Options, Outcome, Reason, Timeout, flag};

#[derive(Clone, Copy)]
pub(super) struct Attempt<'a> {
    pub pipeline: &'a Pipeline,
    pub loaded: &'a LoadedTask,
    pub place: &'a Place,
    pub on: &'a dyn Testbed,
    pub options: &'a Options,
    pub answer: &'a str,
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

impl Attempt<'_> {
    /// `gold` is a run of gold on this testbed, which serves an answer that gives the same tree.
    pub async fn make(self, gold: Option<(Patched, TestRun)>) -> Tried {
        let mut trail = Trail::default();
        let (run, fault) = match self.judge(gold, &mut trail).await {
            Ok((run, fault)) => (Some(run), fault),
            Err(fault) => (None, Some(fault)),
        };
        Tried { fault, run, backend: self.place.executor.name(), python: self.on.about().python, trail }
    }

    async fn judge(
        self,
        gold: Option<(Patched, TestRun)>,
        trail: &mut Trail,
    ) -> Result<(TestRun, Option<Fault>), Fault> {
        let Self { loaded, options, answer, .. } = self;
        let at = self.pipeline.venue(self.on, options);
        let patched = loaded.rules.apply(answer, options.repair, at, trail).await?;
        let at = at.within(match options.timeout {
            Timeout::TimesGold(_) => options.timeout.limit(self.baseline(at).await?.gold_ticks),
            Timeout::Seconds(_) => options.timeout.limit(0),
        });
        let signs = loaded.rules.parser().map(|parser| Review::of_patch(&loaded.task, parser, answer));

        let mut quick = None;
        // A change to the test machinery could upset the choosing of tests.
        if options.fast && self.can_instrument() && signs.as_ref().is_some_and(Review::is_clear) {
            quick = self.test_quickly(&patched, at, trail).await?;
        }
        let is_same = |(fixed, run): &(Patched, TestRun)| {
            fixed.fingerprint() == patched.fingerprint() && run.would_repeat_on(at.terms)
        };
        let (mut run, mut fault) = match (quick, gold.filter(is_same)) {
            (Some(quick), _) => quick,
            (None, Some((_, run))) => self.blame(run, &patched, at).await,
            (None, None) => self.blame(loaded.rules.test(&patched, at).await?, &patched, at).await,
        };
        if let Some(signs) = signs {
            let overturned = review(self, signs, &patched, &run, fault.is_none(), at, trail).await?;
            run.results.resolved &= overturned.is_none();
            fault = fault.or(overturned);
        }
        Ok((run, fault))
    }

    pub fn can_instrument(self) -> bool {
        self.place.is_stand_in() && self.on.about().form == Form::Command
    }

    /// `None` if only the full run will do.
    async fn test_quickly(
        self,
        patched: &Patched,
        at: Venue<'_>,
        trail: &mut Trail,
    ) -> Result<Option<(TestRun, Option<Fault>)>, Fault> {
        let baseline = self.baseline(at).await?;
        let Some(quick) = fast::test(self.loaded, &baseline, patched.tree()?, at).await? else { return Ok(None) };
        let fault =
            blame::failure(&quick.run).map(|fault| quick.reword(blame::assign(fault, &quick.run, &baseline, false)));
        // A gap may lead on to a container, and `--strict` accepts nothing short of the full run.
        if fault.as_ref().map_or(self.options.strict, |fault| fault.reason == Reason::PatchNeedsContainer) {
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
        let online = at.terms.conditions.allow_network;
        let fault = baseline.map_or_else(|trouble| trouble, |baseline| blame::assign(fault, &run, &baseline, online));
        (run, Some(fault))
    }

    async fn baseline(self, at: Venue<'_>) -> Result<Arc<Baseline>, Fault> {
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
            trail.files.extend(script.map(|script| (official::EVAL_SCRIPT, script)));
            // With no report an answer is in the official `error_ids`, where timeouts and our own trouble belong.
            if execution.finished() && fault.as_ref().is_none_or(Fault::is_the_answers) {
                trail.files.push((official::REPORT, official::report(&outcome.instance_id, &results, &log)));
            }
            trail.files.push((official::TEST_OUTPUT, log));
            outcome.count_tests(&results);
            (outcome.backend, outcome.runtime_python) = (Some(backend.to_owned()), python.map(|it| it.to_string()));
            (outcome.cached, outcome.digest) = (execution.cached, execution.digest);
        }
        fault.map_or(Ok(()), Err)
    }
}
