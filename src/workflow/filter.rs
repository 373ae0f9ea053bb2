//! Which tasks of a dataset a command is about.

use std::collections::{BTreeSet, HashSet};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use crate::base::text::{nearest, some_of};
use crate::base::{Error, Result, blocking};
use crate::family::{self, Dataset, LoadOptions, Rules};
use crate::grade::{LoadedTask, Pipeline};
use crate::results::file_name;
use crate::store::Store;
use crate::task::{BackendKind, Task};

#[derive(Clone)]
pub struct TaskFilter {
    pub dataset: String,
    pub with: LoadOptions,
    /// If empty, all. Likewise `repos`.
    pub instances: Vec<String>,
    pub repos: Vec<String>,
    pub answered: bool,
    pub limit: Option<NonZeroUsize>,
    pub only: Option<BackendKind>,
}

impl TaskFilter {
    pub fn load(&self, store: &Store) -> Result<Dataset> {
        family::load(store, &self.dataset, &self.with)
    }

    /// A run's default name, which starts with the dataset's.
    pub fn run_id(&self, what: Option<&str>) -> String {
        let dataset = Path::new(&self.dataset).file_prefix().unwrap_or_default().to_string_lossy();
        what.map_or(dataset.to_string(), |what| file_name(format!("{dataset}-{what}").trim_start_matches('-')))
    }

    /// Loads the dataset and chooses from it.
    pub async fn tasks(&self, pipeline: &Arc<Pipeline>) -> Result<Vec<Arc<LoadedTask>>> {
        let (filter, pipeline) = (self.clone(), pipeline.clone());
        blocking(move || filter.choose(&filter.load(&pipeline.store)?, None, |rules| pipeline.load(rules))).await
    }

    /// The chosen tasks, in the dataset's order. `--only` keeps those that are not calibrated yet.
    pub fn choose(
        &self,
        dataset: &Dataset,
        answered: Option<&HashSet<&str>>,
        load: impl Fn(Arc<dyn Rules>) -> Arc<LoadedTask>,
    ) -> Result<Vec<Arc<LoadedTask>>> {
        self.refuse_unknown("task", &self.instances, dataset.ids().into_iter().collect())?;
        self.refuse_unknown("repository", &self.repos, dataset.tasks().map(|task| task.repo.as_str()).collect())?;
        let [instances, repos] = [&self.instances, &self.repos].map(HashSet::<_>::from_iter);
        let admits = |wanted: &HashSet<&String>, name: &String| wanted.is_empty() || wanted.contains(name);
        if self.answered && answered.is_none() {
            return Err(Error::input("--answered needs a file of predictions; add -p FILE, or drop it"));
        }
        let answered = answered.filter(|_| self.answered || self.limit.is_some());
        let is_wanted = |task: &Task| {
            let is_answered = answered.is_none_or(|ids| ids.contains(task.instance_id.as_str()));
            is_answered && admits(&instances, &task.instance_id) && admits(&repos, &task.repo)
        };
        let tasks: Vec<_> = dataset
            .rules
            .iter()
            .filter(|rules| is_wanted(rules.task()))
            .cloned()
            .map(load)
            .filter(|loaded| loaded.may_be_routed_to(self.only))
            .take(self.limit.map_or(usize::MAX, NonZeroUsize::get))
            .collect();
        if tasks.is_empty() {
            return Err(Error::input(format!("no task of {} fits all the options; drop one of them", self.dataset)));
        }
        Ok(tasks)
    }

    fn refuse_unknown(&self, kind: &str, wanted: &[String], known: BTreeSet<&str>) -> Result<()> {
        let Some(unknown) = wanted.iter().find(|name| !known.contains(name.as_str())) else { return Ok(()) };
        let remedy = match nearest(unknown, known.iter().copied()) {
            Some(name) => format!("did you mean {name:?}?"),
            None => format!("it has {}", some_of(&known, 5)),
        };
        Err(Error::input(format!("{} has no {kind} {unknown:?}; {remedy}", self.dataset)))
    }
}
