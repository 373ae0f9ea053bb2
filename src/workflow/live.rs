//! Grading answers as they arrive, with no end known in advance. The stream and the library both stand on this.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;

use super::batch::save;
use crate::base::text::nearest;
use crate::base::{Error, Result, locked};
use crate::family::predictions;
use crate::grade::{Graded, Job, LoadedTask, Pipeline};
use crate::results::briefs::Brief;
use crate::results::journal::Journal;
use crate::results::{RESULTS_FILE, RunFolder, official, read_results, result_line};
use crate::task::{Answer, Options, Outcome};

pub struct Live {
    pipeline: Arc<Pipeline>,
    options: Options,
    tasks: BTreeMap<String, Arc<LoadedTask>>,
    /// How many answers each model has given to each task, by the folder that they share.
    counts: Mutex<BTreeMap<String, u64>>,
    logs: Option<Mutex<RunFolder>>,
}

impl Live {
    pub fn new(pipeline: Arc<Pipeline>, tasks: &[Arc<LoadedTask>], options: Options) -> Self {
        let tasks = tasks.iter().map(|loaded| (loaded.task.instance_id.clone(), loaded.clone())).collect();
        Self { pipeline, options: Options { expects_more: true, ..options }, tasks, counts: Mutex::default(), logs: None }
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
        self.pipeline.workers
    }

    /// The result, and the tests' output if they ran. An input error says that the answer is to no selected task.
    pub async fn grade(&self, answer: Answer) -> Result<(Outcome, Option<String>)> {
        let (instance_id, model) = (answer.instance_id.clone(), answer.model.clone());
        let loaded = self.loaded(&instance_id)?;
        let job = Job { loaded, answer_id: self.next_id(&model, &instance_id), model, patch: answer.into() };
        let graded = match AssertUnwindSafe(self.pipeline.grade(&job, &self.options)).catch_unwind().await {
            Ok(graded) => graded?
                .ok_or_else(|| Error::input(format!("--only leaves out {instance_id}; grade it without that")))?,
            Err(_) => {
                let outcome = job.lost(&self.options, Error::harness("a bug in swegrade; please report it"));
                Graded { outcome, files: Vec::new() }
            }
        };
        let output =
            graded.files.iter().find(|(name, _)| *name == official::TEST_OUTPUT).map(|(_, log)| log.to_string());
        let Some(folder) = self.logs.as_ref().map(locked) else { return Ok((graded.outcome, output)) };
        if job.answer_id == "1" {
            Brief::from(&*job.loaded.task).append_to(&folder)?;
        }
        let outcome = save(&folder, &job, &self.options, graded);
        folder.append(RESULTS_FILE, &result_line(&outcome)?)?;
        Ok((outcome, output))
    }

    /// The task that a bare diff is for, if there is no doubt of it.
    pub fn only_task(&self) -> Option<String> {
        self.tasks.keys().next().filter(|_| self.tasks.len() == 1).cloned()
    }

    pub fn is_gold(&self, answer: &Answer) -> bool {
        self.tasks.get(&answer.instance_id).is_some_and(|loaded| predictions::is_gold(answer, &loaded.task))
    }

    fn loaded(&self, instance_id: &str) -> Result<Arc<LoadedTask>> {
        let Some(loaded) = self.tasks.get(instance_id) else {
            let near = nearest(instance_id, self.tasks.keys().map(String::as_str));
            let remedy = near.map_or("`swegrade list` shows them".to_owned(), |id| format!("did you mean {id}?"));
            return Err(Error::input(format!("{instance_id:?} is not among the selected tasks; {remedy}")));
        };
        loaded.forget_trouble();
        Ok(loaded.clone())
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
