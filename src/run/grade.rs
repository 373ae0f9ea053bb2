//! The path of one answer: route, ask, apply, run, blame.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::job::sha256;
use super::mend::mend;
use super::{BackendKind, Bench, Calibration, Failure, Fault, Job, Options, Outcome, Patch, Reason, Route, Tally};
use super::{Setting, Trial, blame, blocking, container};
use crate::backend::Conditions;
use crate::error::Result;
use crate::fast;
use crate::judge::{Tests, Verdict};
use crate::patch;
use crate::probe::Rig;
use crate::report::official;
use crate::tamper::Review;
use crate::tree::Tree;

/// The codes in a result's `flags`. Each kind of repair adds one of its own.
pub mod flag {
    pub const PASSES_WITHOUT_FIX: &str = "passes_without_fix";
    pub const INSTALL_FAILED: &str = "install_failed";
    pub const PATCH_WARNINGS: &str = "patch_warnings";
    pub const REPAIRABLE: &str = "repairable";
    pub const REPAIRED: &str = "repaired";
    pub const EXTRACTED_DIFF: &str = "extracted_diff";
}

impl Outcome {
    pub(super) fn conclude(&mut self, fault: Option<Fault>) {
        self.resolved = fault.is_none();
        self.facts.settle(self.resolved);
        self.failure = fault.as_ref().map(|fault| fault.reason.failure());
        self.reason = fault.as_ref().map(|fault| fault.reason.code().to_owned());
        self.message = fault.map(|fault| fault.message);
    }

    pub(super) fn count_tests(&mut self, verdict: &Verdict) {
        let count = |tally: &mut Tally, tests: &Tests| {
            (tally.passed, tally.failed) = (tests.success.len(), tests.failure.clone());
        };
        count(&mut self.fail_to_pass, &verdict.fail_to_pass);
        count(&mut self.pass_to_pass, &verdict.pass_to_pass);
    }
}

/// A result, and the files for its folder by name.
pub(super) struct Graded {
    pub outcome: Outcome,
    pub files: Vec<(&'static str, String)>,
}

struct Grading<'a> {
    bench: &'a Bench,
    job: &'a Job,
    options: &'a Options,
    graded: Graded,
    /// The lines of `run_instance.log`.
    notes: Vec<String>,
    /// Spent on this answer's patch and tests, not on waiting, the model or calibration.
    spent: Duration,
}

/// `None` if it turns out that `options.only` leaves the task out.
pub(super) async fn grade(bench: &Bench, job: &Job, options: &Options) -> Option<Graded> {
    let case = &job.case;
    let mut gold = None;
    if let Ok(setting) = case.sandbox_setting()
        && (options.only.is_some() || runs_in_sandbox(job, options))
    {
        gold = bench.calibrate(case, setting).await.1;
    }
    if !case.may_be_routed_to(options.only) {
        return None;
    }
    if let Some(family) = &case.task.family {
        return Some(super::benchmark::grade(bench, job, options, family, gold).await);
    }
    let graded = Graded { outcome: job.blank_outcome(options), files: Vec::new() };
    let mut grading = Grading { bench, job, options, graded, notes: Vec::new(), spent: Duration::ZERO };
    let fault = grading.run(gold).await.err();
    Some(grading.finish(fault))
}

/// Whether the answer's tests will run in the sandbox, as far as is known yet.
pub(super) fn runs_in_sandbox(job: &Job, options: &Options) -> bool {
    job.given() != Some("") && options.backend != Some(BackendKind::Oci) && job.case.uses_sandbox()
}

impl<'a> Grading<'a> {
    async fn run(&mut self, gold: Option<Trial>) -> Result<(), Fault> {
        let (bench, case) = (self.bench, &self.job.case);
        match self.job.given() {
            Some("") => return Err(Fault::new(Reason::EmptyPatch, "the patch is empty")),
            Some(patch) => self.graded.files.push((official::PATCH, patch.to_owned())),
            None => {}
        }
        let calibration = self.route().await?;
        let tree = container::checkout(bench, case).await?;
        let diff = self.diff(&tree).await?;
        let tree = self.apply(tree, diff.clone()).await?;
        let script = case.environment().map(|it| it.eval_script(&case.task)).or_else(|| case.task.eval_script.clone());
        self.graded.files.extend(script.map(|script| (official::EVAL_SCRIPT, script)));

        let mut review = Review::of_patch(&case.task, container::parser(case)?, &diff);
        // A change to the test machinery could upset the choosing of tests.
        let fast = self.options.fast && review.is_clear();
        let in_sandbox = calibration.zip(case.setting.as_ref().ok());
        let (mut trial, mut fault) = match in_sandbox {
            Some((calibration, setting)) => {
                self.test_in_sandbox(setting, calibration, tree.clone(), gold, fast).await?
            }
            None => container::grade(bench, case, tree.clone(), self.options).await?,
        };
        review.read_log(&trial.log);
        if self.options.strict && fault.is_none() {
            if let Some((calibration, setting)) = in_sandbox.filter(|_| trial.backend == bench.sandbox.name()) {
                review.examine(self.rig(setting, calibration), tree).await?;
            }
            fault = review.fault();
            trial.verdict.resolved = fault.is_none();
        }
        self.graded.outcome.flags.extend(review.flags());
        self.notes.extend(review.notes());
        self.spent += review.elapsed;
        self.record(trial, fault.as_ref());
        fault.map_or(Ok(()), Err)
    }

    /// The task's calibration if its tests are to run in the sandbox, and `None` if in a container.
    async fn route(&mut self) -> Result<Option<&'a Calibration>, Fault> {
        let (bench, case) = (self.bench, &self.job.case);
        if case.calibration().is_some_and(|calibration| calibration.passes_without_fix) {
            self.flag(flag::PASSES_WITHOUT_FIX);
        }
        let why = match case.route() {
            Route::Invalid(why) => return Err(Fault::new(Reason::InvalidTask, why)),
            Route::Container(why) => {
                self.notes.extend(bench.gold_log(case).map(|log| format!("Gold's log: {}", log.display())));
                why
            }
            _ if self.options.backend == Some(BackendKind::Oci) => "--backend oci asks for one".to_owned(),
            Route::Wasm(it) if it.passes_without_fix && container::is_to_be_had(bench, case, self.options).await => {
                return Ok(None);
            }
            Route::Wasm(calibration) => return Ok(Some(calibration)),
            Route::Unmeasured | Route::Nowhere => {
                return Err(match case.calibration.get() {
                    Some(Err(fault)) => fault.clone(),
                    _ => Fault::new(Reason::SetupFailed, "the task was not calibrated"),
                });
            }
        };
        container::backend(bench, self.options)
            .await
            .map(|_| None)
            .map_err(|remedy| blame::needs_container(&why, &remedy))
    }

    fn rig(&self, setting: &'a Arc<Setting>, calibration: &Calibration) -> Rig<'a> {
        let (limit, conditions) = (self.options.timeout.limit(calibration.gold_ticks), self.options.conditions);
        Rig { bench: self.bench, case: &self.job.case, setting, limit, conditions }
    }

    /// Goes on to a container if the answer fails after touching a gap that gold does not.
    async fn test_in_sandbox(
        &mut self,
        setting: &'a Arc<Setting>,
        calibration: &Calibration,
        tree: Tree,
        gold: Option<Trial>,
        fast: bool,
    ) -> Result<(Trial, Option<Fault>), Fault> {
        let (bench, case, options) = (self.bench, &self.job.case, self.options);
        let rig @ Rig { limit, .. } = self.rig(setting, calibration);
        if fast && let Some(quick) = fast::trial(rig, calibration, tree.clone()).await? {
            let fault = blame::fault(&quick.trial, &calibration.gold_gaps).map(|fault| quick.reword(fault));
            // A gap may lead on to a container, and `--strict` accepts nothing short of the full run.
            if fault.as_ref().map_or(!options.strict, |fault| fault.reason != Reason::PatchNeedsContainer) {
                quick.flags().for_each(|flag| self.flag(flag));
                return Ok((quick.trial, fault));
            }
            self.spent += quick.trial.elapsed;
        }
        let trial =
            match gold.filter(|gold| options.conditions == Conditions::default() && gold.stands_for(&tree, limit)) {
                Some(gold) => gold,
                None => bench.trial(case, setting, tree.clone(), limit, options.conditions).await?,
            };
        let mut fault = blame::fault(&trial, &calibration.gold_gaps);
        if let Some(gap) = fault.as_mut().filter(|fault| fault.reason == Reason::PatchNeedsContainer) {
            // If the container cannot judge either, the answer must still count as graded.
            let remedy = match container::grade(bench, case, tree, options).await {
                Ok((_, Some(trouble))) if trouble.reason.failure() == Failure::HarnessError => trouble.message,
                Ok(tested) => return Ok(tested),
                Err(trouble) => trouble.message,
            };
            gap.message += &format!("; no container could grade it: {remedy}");
        }
        Ok((trial, fault))
    }

    async fn diff(&mut self, tree: &Tree) -> Result<String, Fault> {
        let (generator, sample) = match &self.job.patch {
            Patch::Given(patch) => return Ok(patch.clone()),
            Patch::Asked { generator, sample } => (generator, *sample),
        };
        let diff = generator
            .answer(&self.job.case.task, tree.clone(), sample)
            .await
            .map_err(|error| Fault::new(Reason::ProviderFailed, error))?
            .ok_or_else(|| Fault::new(Reason::NoDiffInReply, "the model's reply holds no diff"))?;
        self.graded.outcome.patch_sha256 = sha256(&diff);
        self.graded.files.push((official::PATCH, diff.clone()));
        Ok(diff)
    }

    /// A patch that the official chain accepts is never repaired, so `--repair` changes no other verdict.
    async fn apply(&mut self, tree: Tree, diff: String) -> Result<Tree, Fault> {
        let (start, most_bytes) = (Instant::now(), self.options.conditions.limits.patch);
        let attempt = blocking(move || {
            Ok(match patch::apply_within(&tree, &diff, most_bytes)? {
                Ok(applied) => Ok(applied),
                Err(rejection) => Err((rejection.to_string(), mend(&tree, &diff, most_bytes)?)),
            })
        });
        let attempt = attempt.await?;
        self.spent += start.elapsed();
        let applied = match attempt {
            Ok(applied) => applied,
            Err((why, Some(mended))) if self.options.repair => {
                self.notes.push(format!("Repaired ({}), since as given: {why}", mended.repairs.join(", ")));
                self.flag(flag::REPAIRED);
                mended.repairs.into_iter().for_each(|repair| self.flag(repair));
                self.graded.files.push((official::REPAIRED_PATCH, mended.diff));
                mended.applied
            }
            Err((why, mended)) => {
                self.notes.push(format!("{}:\n{why}", official::PATCH_FAILED));
                if mended.is_some() {
                    self.flag(flag::REPAIRABLE);
                }
                return Err(Fault::new(Reason::PatchDidNotApply, format!("the patch does not apply: {why}")));
            }
        };
        self.notes.push(format!("{}:\n{}", official::PATCH_APPLIED, applied.method));
        if !applied.warnings.is_empty() {
            self.flag(flag::PATCH_WARNINGS);
            self.notes.extend(applied.warnings.iter().map(|warning| format!("Warning: {warning}")));
        }
        Ok(applied.tree)
    }

    fn record(&mut self, trial: Trial, fault: Option<&Fault>) {
        let Graded { outcome, files } = &mut self.graded;
        self.spent += trial.elapsed;
        self.notes.push(format!("Test runtime: {:.2} seconds", trial.elapsed.as_secs_f64()));
        self.notes.push(format!("Work: {} ticks", trial.execution.ticks));
        self.notes.extend(trial.execution.gaps.iter().map(|gap| format!("Touched a gap in the sandbox: {gap}")));
        outcome.count_tests(&trial.verdict);
        outcome.backend = Some(trial.backend.to_owned());
        let python = self.job.case.environment().map(|environment| environment.python);
        let in_sandbox = trial.backend == self.bench.sandbox.name();
        let python = if in_sandbox { python.and_then(|it| it.stand_in()) } else { python };
        outcome.runtime_python = python.map(|it| it.to_string());
        outcome.flags.extend((!in_sandbox && container::install_failed(&trial)).then(|| flag::INSTALL_FAILED.into()));
        outcome.cached = trial.execution.cached;
        outcome.digest.clone_from(&trial.execution.digest);
        // With no report an answer is in the official `error_ids`, where timeouts and our own trouble belong.
        if trial.finished() && fault.is_none_or(|fault| fault.reason.failure() != Failure::HarnessError) {
            files.push((official::REPORT, official::report(&outcome.instance_id, &trial.verdict, &trial.log)));
        }
        files.push((official::TEST_OUTPUT, trial.log));
    }

    fn finish(mut self, fault: Option<Fault>) -> Graded {
        let Graded { outcome, files } = &mut self.graded;
        self.notes.extend(fault.iter().map(|fault| format!("{}: {}", fault.reason.code(), fault.message)));
        outcome.conclude(fault);
        outcome.seconds = self.spent.as_millis() as f64 / 1000.0;
        // Officially an empty patch has no folder.
        if !files.is_empty() {
            let resolved = if outcome.resolved { "True" } else { "False" };
            self.notes.push(format!("Result for {}: resolved: {resolved}\n", outcome.instance_id));
            files.push((official::INSTANCE_LOG, self.notes.join("\n")));
        }
        self.graded
    }

    fn flag(&mut self, code: &str) {
        self.graded.outcome.flags.push(code.to_owned());
    }
}
