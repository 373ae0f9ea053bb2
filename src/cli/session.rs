//! What the commands that download, build or run tests share: a display, a driver and Ctrl-C.

use std::sync::{Arc, OnceLock};

use super::{Globals, Status, display, say};
use crate::base::parallel::default_workers;
use crate::base::{Context, Error, Result};
use crate::grade::Pipeline;
use crate::store::Store;
use crate::workflow::{Driver, Event, Events};

pub struct Session {
    pub store: Store,
    pub events: Events,
    image_budget: u32,
    /// Why a result could not be written to stdout.
    unprinted: Arc<OnceLock<Error>>,
}

impl Session {
    /// With `json_results`, each result goes to stdout as it finishes.
    pub fn new(globals: &Globals, json_results: bool) -> Result<Self> {
        let unprinted = Arc::default();
        let (mut store, events) = (globals.store()?, display::events(json_results.then(|| Arc::clone(&unprinted))));
        store.progress = events.progress();
        Ok(Self { store, events, image_budget: globals.image_budget, unprinted })
    }

    /// By default there is a worker for each core, if memory allows.
    pub fn driver(&self, workers: Option<u16>) -> Result<Driver> {
        let executors = crate::backend::executors(&self.store, self.image_budget);
        let pipeline = Pipeline::new(self.store.clone(), executors, workers.map_or_else(default_workers, usize::from))?;
        Ok(Driver { pipeline: Arc::new(pipeline), events: self.events.clone() })
    }

    /// Runs `work` and then `finish` on its result, unless Ctrl-C comes first.
    pub fn run<T>(
        &self,
        work: impl Future<Output = Result<T>>,
        finish: impl FnOnce(T) -> Result<Status>,
    ) -> Result<Status> {
        match self.until_interrupted(work)? {
            Some(result) => finish(result).and_then(|status| self.unprinted.get().cloned().map_or(Ok(status), Err)),
            None => {
                say("Interrupted. Finished work is saved; run the same command to resume.");
                Ok(Status::Interrupted)
            }
        }
    }

    /// `None` if Ctrl-C came first.
    pub fn until_interrupted<T>(&self, work: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        let runtime = tokio::runtime::Runtime::new().context("starting the scheduler")?;
        let result = runtime.block_on(async {
            tokio::select! {
                // Ctrl-C also kills the programs that set-up runs, and their deaths must not be taken for results.
                biased;
                Ok(()) = tokio::signal::ctrl_c() => None,
                result = work => Some(result),
            }
        });
        self.events.send(Event::Ended);
        // A download or a build cannot be cancelled, and leaves nothing half-made in the cache.
        runtime.shutdown_background();
        result.transpose()
    }
}
