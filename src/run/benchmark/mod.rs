//! The path of one answer to a task of SWE-bench Pro or SWE-Lancer. What to run and what it means is `family`'s.

mod asking;
mod container;
mod sandbox;

use sha2::{Digest, Sha256};

pub(super) use self::container::Gold;
pub(super) use self::sandbox::trial;
use super::container::{backend, is_to_be_had};
use super::grade::Graded;
use super::{BackendKind, Bench, Calibration, Fault, Job, Options, Patch, Reason, Route, Trial, blame, flag};
use crate::family::{Family, Tested};
use crate::judge::Verdict;
use crate::report::official;

struct Marking<'a> {
    bench: &'a Bench,
    job: &'a Job,
    options: &'a Options,
    family: &'a Family,
    graded: Graded,
    /// The lines of `run_instance.log`.
    notes: Vec<String>,
}

/// `gold` is the run with which the task was just calibrated, if it was.
pub(super) async fn grade(bench: &Bench, job: &Job, options: &Options, family: &Family, gold: Option<Trial>) -> Graded {
    let graded = Graded { outcome: job.blank_outcome(options), files: Vec::new() };
    let mut marking = Marking { bench, job, options, family, graded, notes: Vec::new() };
    let fault = marking.run(gold).await.err();
    let Marking { mut graded, mut notes, .. } = marking;
    notes.extend(fault.iter().map(|fault| format!("{}: {}", fault.reason.code(), fault.message)));
    graded.outcome.conclude(fault);
    if !graded.files.is_empty() {
        notes.push(format!("Resolved: {}\n", graded.outcome.resolved));
        graded.files.push((official::INSTANCE_LOG, notes.join("\n")));
    }
    graded
}

impl<'a> Marking<'a> {
    async fn run(&mut self, gold: Option<Trial>) -> Result<(), Fault> {
        let benchmark: &dyn Tested = match self.family {
            Family::Management(management) => {
                management.judge(&self.answer().await?)?;
                self.report(&Verdict { valid_log: true, resolved: true, ..Verdict::default() }, "");
                return Ok(());
            }
            Family::Pro(pro) => pro.as_ref(),
            Family::Engineering(engineering) => engineering,
        };
        if self.job.given() == Some("") {
            return Err(Fault::new(Reason::EmptyPatch, "the patch is empty"));
        }
        let calibration = self.route().await?;
        let patch = self.answer().await?;
        let (trial, fault) = match calibration {
            None => self.test_in_container(benchmark, &patch).await?,
            Some(calibration) => match self.test_in_sandbox(calibration, &patch, gold).await? {
                (trial, Some(mut gap)) if gap.reason == Reason::PatchNeedsContainer => {
                    // A patch must not leave the denominator by provoking a gap, whatever happens in the container.
                    match self.test_in_container(benchmark, &patch).await {
                        Ok((_, Some(trouble))) | Err(trouble) if !is_the_answers(&trouble) => {
                            gap.message += &format!("; no container could grade it: {}", trouble.message);
                            (trial, Some(gap))
                        }
                        tested => tested?,
                    }
                }
                tested => tested,
            },
        };
        if trial.finished() && fault.as_ref().is_none_or(is_the_answers) {
            self.report(&trial.verdict, &trial.log);
        }
        self.record(trial);
        fault.map_or(Ok(()), Err)
    }

    /// The task's calibration if its tests are to run in the sandbox, and `None` if in a container.
    async fn route(&mut self) -> Result<Option<&'a Calibration>, Fault> {
        let case = &self.job.case;
        if case.calibration().is_some_and(|calibration| calibration.passes_without_fix) {
            self.graded.outcome.flags.push(flag::PASSES_WITHOUT_FIX.to_owned());
        }
        let why = match (case.route(), case.calibration.get()) {
            (Route::Invalid(why), _) => return Err(Fault::new(Reason::InvalidTask, why)),
            (Route::Container(why), _) => why,
            _ if self.options.backend == Some(BackendKind::Oci) => "--backend oci asks for one".to_owned(),
            (Route::Wasm(it), _) if it.passes_without_fix && is_to_be_had(self.bench, case, self.options).await => {
                return Ok(None);
            }
            (Route::Wasm(calibration), _) => return Ok(Some(calibration)),
            // An image has its own tree and packages, so it may do what the sandbox could not be set up for.
            (_, Some(Err(fault))) => return self.containers().await.map(|_| None).map_err(|_| fault.clone()),
            _ => return Err(Fault::new(Reason::SetupFailed, "the task was not calibrated")),
        };
        self.notes.extend(self.bench.gold_log(case).map(|log| format!("Gold's log: {}", log.display())));
        self.containers().await.map(|_| None).map_err(|remedy| blame::needs_container(&why, &remedy))
    }

    /// The container backend's name, or else why there is none and what to do about it, as a clause.
    async fn containers(&self) -> Result<&'static str, String> {
        backend(self.bench, self.options).await.map(|backend| backend.name())
    }

    async fn answer(&mut self) -> Result<String, Fault> {
        let answer = match &self.job.patch {
            Patch::Given(answer) => answer.clone(),
            Patch::Asked { generator, sample } => self.ask(generator, *sample).await?,
        };
        self.graded.outcome.patch_sha256 = hex::encode(Sha256::digest(&answer));
        if !answer.is_empty() {
            self.graded.files.push((official::PATCH, answer.clone()));
        }
        Ok(answer)
    }

    fn report(&mut self, verdict: &Verdict, log: &str) {
        self.graded.files.push((official::REPORT, official::report(&self.job.case.task.instance_id, verdict, log)));
    }

    fn record(&mut self, trial: Trial) {
        let Graded { outcome, files } = &mut self.graded;
        self.notes.push(format!("Test runtime: {:.2} seconds", trial.elapsed.as_secs_f64()));
        self.notes.extend(trial.execution.gaps.iter().map(|gap| format!("Touched a gap in the sandbox: {gap}")));
        outcome.count_tests(&trial.verdict);
        outcome.seconds = trial.elapsed.as_millis() as f64 / 1000.0;
        outcome.backend = Some(trial.backend.to_owned());
        let environment = self.job.case.environment().filter(|_| trial.backend == self.bench.sandbox.name());
        outcome.runtime_python = environment.and_then(|it| it.python.stand_in()).map(|python| python.to_string());
        outcome.cached = trial.execution.cached;
        outcome.digest = trial.execution.digest;
        files.push((official::TEST_OUTPUT, trial.log));
    }
}

fn is_the_answers(fault: &Fault) -> bool {
    fault.reason.failure() == super::Failure::WrongAnswer
}
