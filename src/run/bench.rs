//! Running a task's tests on a tree, and calibrating a task by doing so twice.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use super::case::Setting;
use super::runtimes::Runtimes;
use super::{Calibration, Calibrations, Case, Events, Reason, Timeout, blame, blocking};
use crate::backend::wasm::TICKS_PER_SECOND;
use crate::backend::{Backend, Conditions, Ending, Execution, Plan, Sandbox, TimeLimit};
use crate::env::{self, PythonVersion};
use crate::error::{Error, Result};
use crate::judge::{self, Verdict};
use crate::patch;
use crate::store::Store;
use crate::tree::Tree;

/// Calibration never depends on the user's options.
const GOLD_LIMIT: Duration = Duration::from_secs(Timeout::OFFICIAL_SECONDS as u64);
/// Some bugs are endless loops, which would otherwise cost the whole official limit.
const UNPATCHED_TIMEOUT: Timeout = Timeout::TimesGold(10.0);

/// Why an answer is not resolved, with a sentence for people.
#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub reason: Reason,
    pub message: String,
}

impl Fault {
    pub(crate) fn new(reason: Reason, message: impl Display) -> Self {
        Self { reason, message: message.to_string() }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::new(Reason::SetupFailed, error)
    }
}

/// One run of the tests, judged.
pub(crate) struct Trial {
    /// The fingerprint of the tree before the test patch, if the run is of the task's own tests in the sandbox.
    pub tree: Option<blake3::Hash>,
    pub backend: &'static str,
    /// Its output has moved into `log`.
    pub execution: Execution,
    /// The text of `test_output.txt`.
    pub log: String,
    pub verdict: Verdict,
    pub elapsed: Duration,
}

impl Trial {
    /// An unfinished run resolves nothing, whatever it printed.
    pub fn resolved(&self) -> bool {
        self.finished() && self.verdict.resolved
    }

    pub fn finished(&self) -> bool {
        matches!(self.execution.ending, Ending::Exited(_))
    }

    /// Whether running `tree` under `limit` would only repeat this run of the gold patch.
    pub fn stands_for(&self, tree: &Tree, limit: TimeLimit) -> bool {
        let fits = match limit {
            TimeLimit::Official(time) => time >= GOLD_LIMIT,
            TimeLimit::Ticks(ticks) => ticks > self.execution.ticks,
        };
        fits && self.tree == Some(tree.fingerprint())
    }
}

/// The means to run tests: a store, backends and so many workers.
pub struct Bench {
    pub(crate) store: Store,
    pub(crate) sandbox: Arc<dyn Sandbox>,
    /// Runs what the sandbox cannot.
    pub(crate) containers: Option<Arc<dyn Backend>>,
    pub(crate) container_state: super::container::State,
    pub(crate) calibrations: Arc<Calibrations>,
    pub(crate) events: Events,
    pub(crate) workers: usize,
    idle_workers: Semaphore,
    runtimes: Runtimes,
}

impl Bench {
    pub fn new(store: Store, sandbox: Arc<dyn Sandbox>, workers: usize, events: Events) -> Result<Self> {
        let (calibrations, idle_workers) = (Arc::new(Calibrations::open(&store)?), Semaphore::new(workers));
        let (runtimes, container_state) = Default::default();
        Ok(Self {
            store,
            sandbox,
            containers: None,
            container_state,
            calibrations,
            events,
            workers,
            idle_workers,
            runtimes,
        })
    }

    pub fn with_containers(self, containers: Arc<dyn Backend>) -> Self {
        Self { containers: Some(containers), ..self }
    }

    /// Downloads and builds all that these tasks need. Carries on past a failure, and returns them all.
    pub async fn prepare(&self, cases: &[Arc<Case>]) -> Vec<Error> {
        let mut by_repo = BTreeMap::<_, Vec<_>>::new();
        for case in cases {
            by_repo.entry(&case.task.repo).or_default().push(case.clone());
        }
        let downloads = async {
            let mut errors = Vec::new();
            for cases in by_repo.into_values() {
                let store = self.store.clone();
                let fetch = move || env::fetch(&store, &cases.iter().map(|case| &case.task).collect::<Vec<_>>());
                errors.extend(blocking(fetch).await.err());
            }
            errors
        };
        let builds = async {
            let pythons: BTreeSet<_> = cases.iter().filter_map(|case| case.environment()?.python.stand_in()).collect();
            let mut errors = Vec::new();
            for python in pythons {
                errors.extend(self.runtime(python).await.err());
            }
            errors
        };
        let (downloads, builds) = tokio::join!(downloads, builds);
        [downloads, builds].concat()
    }

    /// As `prepare`, for a run: each task that a failure concerns meets it again and reports it as its own.
    pub(crate) async fn prepare_or_warn(&self, cases: &[Arc<Case>]) {
        for error in self.prepare(cases).await {
            self.events.notice(&format!("Set-up failed, so some tasks may not be graded: {error}"));
        }
    }

    /// Where this machine keeps the log of the gold patch's failure on a task.
    pub fn gold_log(&self, case: &Case) -> Option<PathBuf> {
        case.calibration().filter(|calibration| !calibration.gold_resolves)?;
        self.calibrations.gold_log(&case.setting.as_ref().ok()?.key)
    }

    async fn runtime(&self, python: PythonVersion) -> Result<()> {
        let python = python.stand_in().unwrap_or(python);
        self.runtimes.ensure(python, self.sandbox.prepare(python)).await
    }

    /// The tree that patches apply to.
    pub(crate) async fn checkout(&self, case: &Arc<Case>, setting: &Arc<Setting>) -> Result<Tree> {
        let (store, case, setting) = (self.store.clone(), case.clone(), setting.clone());
        blocking(move || setting.environment.checkout(&store, &case.task)).await
    }

    /// Applies the test patch to `tree`, runs the tests in the sandbox and judges their log.
    pub(crate) async fn trial(
        &self,
        case: &Arc<Case>,
        setting: &Arc<Setting>,
        tree: Tree,
        limit: TimeLimit,
        conditions: Conditions,
    ) -> Result<Trial, Fault> {
        if case.task.family.is_some() {
            return super::benchmark::trial(self, case, setting, tree, limit, conditions).await;
        }
        let fingerprint = tree.fingerprint();
        let plan = self.plan(case, setting, tree, limit, conditions).await?;
        Ok(Trial { tree: Some(fingerprint), ..self.run_plan(case, setting, &plan).await? })
    }

    /// Applies the test patch to `tree`, and plans the task's tests for the sandbox.
    pub(crate) async fn plan(
        &self,
        case: &Arc<Case>,
        setting: &Arc<Setting>,
        tree: Tree,
        limit: TimeLimit,
        conditions: Conditions,
    ) -> Result<Plan, Fault> {
        let (store, case, setting) = (self.store.clone(), case.clone(), setting.clone());
        let guest = blocking(move || {
            Ok(match patch::apply_tests(&tree, &case.task.test_patch)? {
                Ok(tree) => Ok(setting.environment.guest(&store, &case.task, tree)?),
                Err(why) => Err(Fault::new(Reason::BlocksTestPatch, format!("the test patch does not apply: {why}"))),
            })
        });
        Ok(Plan::for_guest(guest.await??, limit, conditions))
    }

    /// Runs a plan for the sandbox, and judges its log by the task's expected tests.
    pub(crate) async fn run_plan(&self, case: &Arc<Case>, setting: &Setting, plan: &Plan) -> Result<Trial, Fault> {
        let (mut execution, elapsed) = self.execute(plan).await?;
        let command = plan.guest.as_ref().map(|guest| guest.command.join(" ")).unwrap_or_default();
        let (case, parser, limit, backend) =
            (case.clone(), setting.environment.parser, plan.limit, self.sandbox.name());
        let judged = blocking(move || {
            let log = log_of(&command, &std::mem::take(&mut execution.output), &execution.ending, limit);
            let verdict = judge::judge(&case.task, parser, &log);
            Ok(Trial { tree: None, backend, execution, log, verdict, elapsed })
        });
        Ok(judged.await?)
    }

    /// Runs a plan once a worker is free: in the sandbox if it has a guest, and else in a container.
    pub(crate) async fn execute(&self, plan: &Plan) -> Result<(Execution, Duration), Fault> {
        let backend: &dyn Backend = match &plan.guest {
            Some(guest) => self.runtime(guest.python).await.map(|()| &*self.sandbox)?,
            None => self.containers().await.map_err(|why| Fault::new(Reason::NeedsContainer, why))?,
        };
        let _worker = self.idle_workers.acquire().await.map_err(Error::harness)?;
        let start = Instant::now();
        let execution = backend.execute(plan).await.map_err(|error| Fault::new(Reason::BackendFailed, error))?;
        Ok((execution, start.elapsed()))
    }

    /// The container backend, or else why there is none and what to do about it, as a clause.
    pub(crate) async fn containers(&self) -> Result<&dyn Backend, String> {
        let backend = self.containers.as_deref().ok_or("this run uses none; grade it with --backend auto")?;
        backend.check().await.map(|()| backend).map_err(|error| error.to_string())
    }

    /// Calibrates the task unless that is done. The caller that does the work is given gold's run too.
    pub(crate) async fn calibrate<'a>(
        &self,
        case: &'a Arc<Case>,
        setting: &Arc<Setting>,
    ) -> (&'a Result<Calibration, Fault>, Option<Trial>) {
        let mut gold = None;
        let measure = async || {
            let (calibration, trial) = self.measure(case, setting).await.map_err(|fault| match fault.reason {
                Reason::BlocksTestPatch => Fault::new(Reason::InvalidTask, fault.message),
                _ => fault,
            })?;
            gold = Some(trial);
            Ok(calibration)
        };
        (case.calibration.get_or_init(measure).await, gold)
    }

    async fn measure(&self, case: &Arc<Case>, setting: &Arc<Setting>) -> Result<(Calibration, Trial), Fault> {
        if case.task.patch.trim().is_empty() {
            return Err(Fault::new(Reason::InvalidTask, "the record has no gold `patch` to check the sandbox with"));
        }
        let unpatched = self.checkout(case, setting).await?;
        let (tree, diff) = (unpatched.clone(), case.task.patch.clone());
        let fixed = blocking(move || patch::apply(&tree, &diff))
            .await?
            .map_err(|why| Fault::new(Reason::InvalidTask, format!("the gold patch does not apply: {why}")))?;

        let conditions = Conditions::default();
        let gold = self.trial(case, setting, fixed.tree, TimeLimit::Official(GOLD_LIMIT), conditions).await?;
        if gold.execution.ending == Ending::WallClock {
            let message = "the gold patch ran into the wall-clock limit; run again on a machine with less load";
            return Err(Fault::new(Reason::BackendFailed, message));
        }
        let limit = UNPATCHED_TIMEOUT.limit(gold.execution.ticks);
        let calibration = Calibration {
            gold_resolves: gold.resolved(),
            passes_without_fix: gold.finished()
                && self.trial(case, setting, unpatched, limit, conditions).await?.resolved(),
            gold_ticks: gold.execution.ticks,
            gold_gaps: gold.execution.gaps.clone(),
            lacks: if gold.resolved() { String::new() } else { blame::lacks(&gold, setting.environment.parser) },
        };
        self.calibrations.save(&case.task.instance_id, &setting.key, &calibration, &gold.log)?;
        Ok((calibration, gold))
    }
}

/// The log as the official harness would leave it, which ends in a line of its own after a timeout.
fn log_of(command: &str, output: &[u8], ending: &Ending, limit: TimeLimit) -> String {
    let seconds = match limit {
        TimeLimit::Official(time) => time.as_secs(),
        TimeLimit::Ticks(ticks) => ticks.div_ceil(TICKS_PER_SECOND),
    };
    match ending {
        Ending::Exited(status) => judge::frame(command, output, Some(*status)),
        Ending::Limit(name) => format!("{}\n\nStopped at a limit: {name}.", judge::frame(command, output, None)),
        Ending::OutOfTime | Ending::WallClock | Ending::Deadlock => {
            format!("{}\n\nTimeout error: {seconds} seconds exceeded.", judge::frame(command, output, None))
        }
    }
}
