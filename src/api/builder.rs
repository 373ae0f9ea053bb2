//! The settings of a grader.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::backend::{Backend, Foreign};
use super::{Grader, SERVES_WORKERS, Task};
use crate::backend::Role;
use crate::backend::oci::DEFAULT_IMAGE_BUDGET;
use crate::base::parallel::default_workers;
use crate::base::{Error, Result, blocking};
use crate::family::{self, LoadOptions};
use crate::grade::Pipeline;
use crate::store::Store;
use crate::task::{BackendKind, Options};
use crate::workflow::Live;

/// The settings of a [`Grader`]. Each has the meaning and the default of the `swegrade run` option of its name.
#[must_use]
pub struct Builder {
    dataset: String,
    split: String,
    cache_dir: Option<PathBuf>,
    mirrors: Option<PathBuf>,
    scripts_dir: Option<PathBuf>,
    offline: bool,
    workers: Option<usize>,
    timeout: Option<String>,
    options: Options,
    backend: Option<Arc<dyn Backend>>,
}

impl Builder {
    pub(super) fn new(dataset: String) -> Self {
        let variable = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        Self {
            dataset,
            split: "test".into(),
            cache_dir: variable("SWEGRADE_CACHE"),
            mirrors: variable("SWEGRADE_MIRRORS"),
            scripts_dir: None,
            offline: false,
            workers: None,
            timeout: None,
            options: Options::default(),
            backend: None,
        }
    }

    /// The split of a dataset given by name.
    pub fn split(self, name: impl Into<String>) -> Self {
        Self { split: name.into(), ..self }
    }

    /// Where runtimes, packages and cached runs are kept.
    pub fn cache_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { cache_dir: Some(dir.into()), ..self }
    }

    /// A folder of git repositories named `<owner>__<name>`, read instead of GitHub.
    pub fn mirrors(self, dir: impl Into<PathBuf>) -> Self {
        Self { mirrors: Some(dir.into()), ..self }
    }

    /// For SWE-bench Pro: the `run_scripts` folder of a clone of its repository.
    pub fn scripts_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { scripts_dir: Some(dir.into()), ..self }
    }

    /// Download nothing.
    pub fn offline(self, offline: bool) -> Self {
        Self { offline, ..self }
    }

    /// How many answers' tests run at once.
    pub fn workers(self, count: u16) -> Self {
        Self { workers: Some(count.max(1).into()), ..self }
    }

    /// `auto`, seconds on the official harness such as `1800`, or a multiple of the gold patch's cost such as `10x`.
    pub fn timeout(self, limit: impl Into<String>) -> Self {
        Self { timeout: Some(limit.into()), ..self }
    }

    /// Also accept patches that the official harness refuses but that have one clear meaning.
    pub fn repair(mut self, repair: bool) -> Self {
        self.options.repair = repair;
        self
    }

    /// Check each answer that resolves for tampering with the tests, and fail it if it does.
    pub fn strict(mut self, strict: bool) -> Self {
        self.options.strict = strict;
        self
    }

    /// Run only as many tests as the verdict needs, which leaves the output and the failed tests partial.
    pub fn fast(mut self, fast: bool) -> Self {
        self.options.fast = fast;
        self
    }

    /// Run the tests even when an equal run is cached.
    pub fn no_cache(mut self, no_cache: bool) -> Self {
        self.options.no_cache = no_cache;
        self
    }

    /// Uses `backend` in place of a container engine, for whatever the sandbox cannot run.
    pub fn backend(self, backend: impl Backend + 'static) -> Self {
        Self { backend: Some(Arc::new(backend)), ..self }
    }

    /// Sends every task to the container engine, or to your [`backend`](Self::backend), as `--backend oci` does.
    pub fn containers_only(mut self, only: bool) -> Self {
        self.options.backend = only.then_some(BackendKind::Oci);
        self
    }

    /// Loads the dataset.
    ///
    /// # Errors
    ///
    /// If a setting is bad or is not for the dataset's benchmark, the dataset cannot be read, or the sandbox may be needed and `main` has not called
    /// [`serve_if_worker`](super::serve_if_worker).
    pub async fn open(self) -> Result<Grader> {
        let Self { dataset, split, cache_dir, mirrors, scripts_dir, offline, workers, timeout, mut options, backend } =
            self;
        // Each worker would otherwise run the caller's whole program again, and start workers of its own.
        if options.backend != Some(BackendKind::Oci) && !SERVES_WORKERS.load(Ordering::Relaxed) {
            return Err(Error::input("call swegrade::serve_if_worker() first in main; the sandbox needs it"));
        }
        if let Some(limit) = timeout {
            options.timeout = limit.parse().map_err(|why| Error::input(format!("the timeout {limit:?}: {why}")))?;
        }
        blocking(move || {
            let mut store = Store::open(cache_dir, offline)?;
            store.mirrors = mirrors;
            let dataset = family::load(&store, &dataset, &LoadOptions { split, scripts_dir, grades_gold: false })?;
            dataset.rules.iter().try_for_each(|rules| rules.check_options(&options))?;
            let mut executors = crate::backend::executors(&store, DEFAULT_IMAGE_BUDGET);
            if let Some(backend) = backend {
                executors.retain(|executor| executor.role() != Role::Official);
                executors.push(Arc::new(Foreign(backend)));
            }
            let pipeline = Pipeline::new(store, executors, workers.unwrap_or_else(default_workers))?;
            let tasks: Vec<_> = dataset.rules.into_iter().map(|rules| pipeline.load(rules)).collect();
            let live = Arc::new(Live::new(Arc::new(pipeline), &tasks, options));
            Ok(Grader { live, tasks: tasks.into_iter().map(Task).collect() })
        })
        .await
    }
}
