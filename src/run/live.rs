//! Grading answers as they arrive, with no end known in advance. The stream and the library both stand on this.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt;

use super::batch::{lost, save};
use super::grade::{Graded, grade};
use super::journal::{Journal, line};
use super::{Bench, Case, Job, Options, Outcome, Patch, RESULTS_FILE, Reason, RunFolder, read_results};
use crate::answer::Answer;
use crate::dataset::nearest;
use crate::error::{Error, Result};
use crate::report::official;

pub struct Live {
    bench: Bench,
    options: Options,
    cases: Mutex<BTreeMap<String, Arc<Case>>>,
    /// How many answers each model has given to each task, by the folder that they share.
    counts: Mutex<BTreeMap<String, u64>>,
    logs: Option<Mutex<RunFolder>>,
}

impl Live {
    pub fn new(bench: Bench, cases: &[Arc<Case>], options: Options) -> Self {
        let cases = cases.iter().map(|case| (case.task.instance_id.clone(), case.clone())).collect();
        Self { bench, options, cases: Mutex::new(cases), counts: Mutex::default(), logs: None }
    }

    /// Keeps every result and its files in `folder`, numbering on from the answers that are there.
    pub fn keeping_logs(self, folder: RunFolder) -> Result<Self> {
        Journal::open(&folder)?.rewrite()?;
        for outcome in read_results(folder.path())? {
            let mut counts = locked(&self.counts);
            let count = counts.entry(shared_folder(&outcome.model, &outcome.instance_id)).or_default();
            *count = outcome.answer_id.parse().unwrap_or(0).max(*count);
        }
        Ok(Self { logs: Some(Mutex::new(folder)), ..self })
    }

    pub fn workers(&self) -> usize {
        self.bench.workers
    }

    /// The result, and the tests' output if they ran. An input error says that the answer is to no selected task.
    pub async fn grade(&self, Answer { instance_id, model, patch, .. }: Answer) -> Result<(Outcome, Option<String>)> {
        let case = self.case(&instance_id)?;
        let job = Job { case, answer_id: self.next_id(&model, &instance_id), model, patch: Patch::Given(patch) };
        let graded = match AssertUnwindSafe(grade(&self.bench, &job, &self.options)).catch_unwind().await {
            Ok(Some(graded)) => graded,
            Ok(None) => return Err(Error::input(format!("--only leaves out {instance_id}; grade it without that"))),
            Err(_) => {
                let outcome = lost(&job, &self.options, Error::harness("a bug in swegrade; please report it"));
                Graded { outcome, files: Vec::new() }
            }
        };
        let output = graded.files.iter().find(|(name, _)| *name == official::TEST_OUTPUT).map(|(_, log)| log.clone());
        let Some(folder) = self.logs.as_ref().map(locked) else { return Ok((graded.outcome, output)) };
        let outcome = save(&folder, &job, &self.options, graded);
        folder.append(RESULTS_FILE, &line(&outcome)?)?;
        Ok((outcome, output))
    }

    fn case(&self, instance_id: &str) -> Result<Arc<Case>> {
        let mut cases = locked(&self.cases);
        let Some(case) = cases.get_mut(instance_id) else {
            let near = nearest(instance_id, cases.keys().map(String::as_str));
            let remedy = near.map_or("`swegrade list` shows them".to_owned(), |id| format!("did you mean {id}?"));
            return Err(Error::input(format!("{instance_id:?} is not among the selected tasks; {remedy}")));
        };
        // A download that failed once must not spoil the task for the rest of the day.
        if matches!(case.calibration.get(), Some(Err(fault)) if fault.reason != Reason::InvalidTask) {
            *case = Arc::new(case.knowing(None));
        }
        Ok(case.clone())
    }

    fn next_id(&self, model: &str, instance_id: &str) -> String {
        let mut counts = locked(&self.counts);
        let count = counts.entry(shared_folder(model, instance_id)).or_default();
        *count = count.saturating_add(1);
        count.to_string()
    }
}

/// Two names can spell one folder, and some disks ignore case.
fn shared_folder(model: &str, instance_id: &str) -> String {
    RunFolder::log_dir(model, instance_id, "1").to_lowercase()
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
