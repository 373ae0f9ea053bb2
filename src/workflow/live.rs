//! Grading answers as they arrive, with no end known in advance. The stream and the library both stand on this.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use clru::CLruCache;
use futures_util::FutureExt;
use tokio::sync::OnceCell;

use super::batch::save;
use crate::base::text::nearest;
use crate::base::{Error, Result, blocking, locked};
use crate::family::{self, LoadOptions, predictions};
use crate::grade::{Graded, Job, LoadedTask, Pipeline};
use crate::records::json::Json;
use crate::results::briefs::Brief;
use crate::results::journal::Journal;
use crate::results::{RESULTS_FILE, RunFolder, official, read_results, result_line};
use crate::task::{Answer, Options, Outcome};

/// Of the tasks that came as records. One that is dropped finds its calibration in the cache again.
const MOST_CARRIED: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

type Shared = OnceCell<Graded>;
/// A task's address, and the hash of a patch.
type Sameness = (usize, [u8; 32]);

pub struct Live {
    pipeline: Arc<Pipeline>,
    options: Options,
    tasks: BTreeMap<String, Arc<LoadedTask>>,
    /// The tasks that came as records, by a hash of the record.
    carried: Mutex<CLruCache<blake3::Hash, Arc<LoadedTask>>>,
    with: LoadOptions,
    in_flight: Mutex<BTreeMap<Sameness, Weak<Shared>>>,
    /// How many answers each model has given to each task, by the folder that they share.
    counts: Mutex<BTreeMap<String, u64>>,
    answered: Mutex<BTreeSet<String>>,
    /// Until some task has had a second answer, checkpoints would only cost time.
    repeats_tasks: AtomicBool,
    logs: Option<Mutex<RunFolder>>,
}

impl Live {
    pub fn new(pipeline: Arc<Pipeline>, tasks: &[Arc<LoadedTask>], options: Options) -> Self {
        let tasks = tasks.iter().map(|loaded| (loaded.task.instance_id.clone(), loaded.clone())).collect();
        let (with, repeats_tasks) = (LoadOptions::of_split("test"), AtomicBool::new(false));
        let (carried, (in_flight, counts, answered)) = (Mutex::new(CLruCache::new(MOST_CARRIED)), Default::default());
        Self { pipeline, options, tasks, carried, with, in_flight, counts, answered, repeats_tasks, logs: None }
    }

    /// For the records that answers carry.
    pub fn reading_with(self, with: LoadOptions) -> Self {
        Self { with, ..self }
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
        self.grade_for(self.loaded(&answer.instance_id)?, answer).await
    }

    /// As [`grade`](Self::grade), for the task of `record`, whatever id the answer names.
    pub async fn grade_with_record(&self, record: Json, answer: Answer) -> Result<(Outcome, Option<String>)> {
        let (pipeline, with) = (self.pipeline.clone(), self.with.clone());
        let rules = blocking(move || family::read_record(&pipeline.store, record, &with)).await?;
        rules.check_supplied()?;
        let hash = blake3::hash(format!("{}{}", rules.record(), rules.key().content).as_bytes());
        let loaded = {
            let mut carried = locked(&self.carried);
            let loaded = carried.get(&hash).cloned().unwrap_or_else(|| self.pipeline.load(rules));
            carried.put(hash, loaded.clone());
            loaded
        };
        self.grade_for(loaded, answer).await
    }

    async fn grade_for(&self, loaded: Arc<LoadedTask>, answer: Answer) -> Result<(Outcome, Option<String>)> {
        loaded.forget_trouble();
        let (answer_id, model) = (self.next_id(&answer.model, &loaded.task.instance_id), answer.model.clone());
        if !locked(&self.answered).insert(loaded.task.instance_id.clone()) {
            self.repeats_tasks.store(true, Ordering::Relaxed);
        }
        let job = Job { loaded, answer_id, model, patch: answer.into() };
        // If the answer that is doing the work is given up, one of those that wait takes over.
        let mut graded = self.shared_by_equals(&job).get_or_try_init(|| self.grade_alone(&job)).await?.clone();
        if (&graded.outcome.model, &graded.outcome.answer_id) != (&job.model, &job.answer_id) {
            let (model, answer_id, cached) =
                (job.model.clone(), job.answer_id.clone(), graded.outcome.backend.is_some());
            graded.outcome = Outcome { model, answer_id, cached, seconds: 0.0, ..graded.outcome };
        }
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

    fn shared_by_equals(&self, job: &Job) -> Arc<Shared> {
        let Some(patch) = job.given().filter(|patch| !patch.is_empty() && !self.options.no_cache) else {
            return Arc::default();
        };
        let mut in_flight = locked(&self.in_flight);
        in_flight.retain(|_, shared| shared.strong_count() > 0);
        let place = in_flight.entry((Arc::as_ptr(&job.loaded).addr(), blake3::hash(patch).into())).or_default();
        let shared = place.upgrade().unwrap_or_default();
        *place = Arc::downgrade(&shared);
        shared
    }

    async fn grade_alone(&self, job: &Job) -> Result<Graded> {
        let left_out = || Error::input(format!("--only leaves out {}; grade it without that", job.instance_id()));
        let options = Options { expects_more: self.repeats_tasks.load(Ordering::Relaxed), ..self.options.clone() };
        match AssertUnwindSafe(self.pipeline.grade(job, &options)).catch_unwind().await {
            Ok(graded) => graded?.ok_or_else(left_out),
            Err(_) => {
                let outcome = job.lost(&self.options, Error::harness("a bug in swegrade; please report it"));
                Ok(Graded { outcome, files: Vec::new() })
            }
        }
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
            let remedy = if self.tasks.is_empty() {
                "name a dataset, or send its record as `task`"
            } else {
                "`swegrade list` shows them"
            };
            let remedy = near.map_or(remedy.to_owned(), |id| format!("did you mean {id}?"));
            return Err(Error::input(format!("{instance_id:?} is not among the selected tasks; {remedy}")));
        };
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
