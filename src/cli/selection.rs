//! The arguments that choose tasks.

use std::collections::{BTreeSet, HashSet};
use std::num::NonZeroUsize;
use std::sync::Arc;

use crate::dataset::{self, Dataset, Task, nearest};
use crate::error::{Error, Result};
use crate::report::terminal::some_of;
use crate::run::{BackendKind, Calibrations, Case};
use crate::store::Store;

#[derive(Clone, clap::Args)]
pub struct Selection {
    /// `sample`, `verified`, `lite`, `full`, `pro`, a Hugging Face id, or a parquet, JSON, JSONL or CSV file
    pub dataset: String,
    /// Only this task; may be repeated
    #[arg(short, long = "instance", value_name = "ID")]
    pub instances: Vec<String>,
    /// Only this repository's tasks; may be repeated
    #[arg(long = "repo", value_name = "OWNER/NAME")]
    pub repos: Vec<String>,
    /// Only the first N tasks; with -p, the first N that have an answer
    #[arg(long, value_name = "N")]
    pub limit: Option<NonZeroUsize>,
    /// The split of a dataset given by name
    #[arg(long, default_value = "test", value_name = "NAME")]
    pub split: String,
    /// Only the tasks that need no container (wasm), or only the rest (oci)
    #[arg(long, value_enum, value_name = "BACKEND")]
    pub only: Option<BackendKind>,
    /// For SWE-bench Pro: the run_scripts folder of a clone of its repository
    #[arg(long, value_name = "DIR")]
    pub scripts_dir: Option<std::path::PathBuf>,
}

impl Selection {
    pub fn load(&self, store: &Store) -> Result<Dataset> {
        crate::family::pro::attach_scripts(
            dataset::load(store, &self.dataset, &self.split)?,
            self.scripts_dir.as_deref(),
        )
    }

    /// The chosen tasks, in the dataset's order. `--only` keeps those that are not calibrated yet.
    pub fn choose(&self, store: &Store, tasks: &[Task], answered: Option<&HashSet<&str>>) -> Result<Vec<Arc<Case>>> {
        self.choose_by(&Calibrations::open(store)?, tasks, answered)
    }

    pub fn choose_by(
        &self,
        calibrations: &Calibrations,
        tasks: &[Task],
        answered: Option<&HashSet<&str>>,
    ) -> Result<Vec<Arc<Case>>> {
        self.refuse_unknown("task", &self.instances, tasks.iter().map(|task| task.instance_id.as_str()).collect())?;
        self.refuse_unknown("repository", &self.repos, tasks.iter().map(|task| task.repo.as_str()).collect())?;
        let admits = |wanted: &[String], name: &String| wanted.is_empty() || wanted.contains(name);
        let answered = answered.filter(|_| self.limit.is_some());
        let cases: Vec<_> = tasks
            .iter()
            .filter(|task| admits(&self.instances, &task.instance_id) && admits(&self.repos, &task.repo))
            .filter(|task| answered.is_none_or(|ids| ids.contains(task.instance_id.as_str())))
            .map(|task| Arc::new(Case::new(task.clone(), calibrations)))
            .filter(|case| case.may_be_routed_to(self.only))
            .take(self.limit.map_or(usize::MAX, NonZeroUsize::get))
            .collect();
        if cases.is_empty() {
            return Err(Error::input(format!("no task of {} fits all the options; drop one of them", self.dataset)));
        }
        Ok(cases)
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
