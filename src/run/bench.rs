//! Running a task's tests on a tree, and calibrating a task by doing so twice.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::{OnceCell, Semaphore};

use super::case::Setting;
use super::{Calibration, Calibrations, Case, Events, Reason, Timeout, blame, blocking};
use crate::backend::wasm::TICKS_PER_SECOND;
use crate::backend::{Backend, Ending, Execution, TimeLimit};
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
    pub(super) fn new(reason: Reason, message: impl Display) -> Self {
        Self { reason, message: message.to_string() }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::new(Reason::SetupFailed, error)
    }
}

/// One run of the tests, judged.
pub(super) struct Trial {
    /// The fingerprint of the tree before the test patch.
    tree: blake3::Hash,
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
        fits && self.tree == tree.fingerprint()
    }
}

/// The means to run tests: a store, a backend and so many workers.
pub struct Bench {
    pub(super) store: Store,
    pub(super) backend: Arc<dyn Backend>,
    pub(super) calibrations: Arc<Calibrations>,
    pub(super) events: Events,
    pub(super) workers: usize,
    idle_workers: Semaphore,
    /// A build that failed is not tried again for every task.
    runtimes: Mutex<BTreeMap<PythonVersion, Arc<OnceCell<Result<()>>>>>,
}

impl Bench {
    pub fn new(store: Store, backend: Arc<dyn Backend>, workers: usize, events: Events) -> Result<Self> {
        let (calibrations, idle_workers) = (Arc::new(Calibrations::open(&store)?), Semaphore::new(workers));
        Ok(Self { store, backend, calibrations, events, workers, idle_workers, runtimes: Mutex::default() })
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
    pub(super) async fn prepare_or_warn(&self, cases: &[Arc<Case>]) {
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
        let runtime = self.runtimes.lock().unwrap_or_else(PoisonError::into_inner).entry(python).or_default().clone();
        runtime.get_or_init(|| self.backend.prepare(python)).await.clone()
    }

    /// The tree that patches apply to.
    pub(super) async fn checkout(&self, case: &Arc<Case>, setting: &Arc<Setting>) -> Result<Tree> {
        let (store, case, setting) = (self.store.clone(), case.clone(), setting.clone());
        blocking(move || setting.environment.checkout(&store, &case.task)).await
    }

    /// Applies the test patch to `tree`, runs the tests and judges their log.
    pub(super) async fn trial(
        &self,
        case: &Arc<Case>,
        setting: &Arc<Setting>,
        tree: Tree,
        limit: TimeLimit,
    ) -> Result<Trial, Fault> {
        self.runtime(setting.environment.python).await?;
        let _worker = self.idle_workers.acquire().await.map_err(Error::harness)?;
        let (start, fingerprint) = (Instant::now(), tree.fingerprint());

        let shared = (self.store.clone(), case.clone(), setting.clone());
        let plan = blocking(move || {
            let (store, case, setting) = shared;
            Ok(match patch::apply_tests(&tree, &case.task.test_patch)? {
                Ok(tree) => Ok(setting.environment.plan(&store, &case.task, tree, limit)?),
                Err(why) => Err(Fault::new(Reason::BlocksTestPatch, format!("the test patch does not apply: {why}"))),
            })
        });
        let plan = plan.await??;
        let mut execution =
            self.backend.execute(&plan).await.map_err(|error| Fault::new(Reason::BackendFailed, error))?;

        let (case, parser, command) = (case.clone(), setting.environment.parser, plan.command.join(" "));
        let judged = blocking(move || {
            let log = log_of(&command, &std::mem::take(&mut execution.output), &execution.ending, limit);
            let verdict = judge::judge(&case.task, parser, &log);
            Ok(Trial { tree: fingerprint, execution, log, verdict, elapsed: start.elapsed() })
        });
        Ok(judged.await?)
    }

    /// Calibrates the task unless that is done. The caller that does the work is given gold's run too.
    pub(super) async fn calibrate<'a>(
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

        let gold = self.trial(case, setting, fixed.tree, TimeLimit::Official(GOLD_LIMIT)).await?;
        if gold.execution.ending == Ending::WallClock {
            let message = "the gold patch ran into the wall-clock limit; run again on a machine with less load";
            return Err(Fault::new(Reason::BackendFailed, message));
        }
        let limit = UNPATCHED_TIMEOUT.limit(gold.execution.ticks);
        let calibration = Calibration {
            gold_resolves: gold.resolved(),
            passes_without_fix: gold.finished() && self.trial(case, setting, unpatched, limit).await?.resolved(),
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
