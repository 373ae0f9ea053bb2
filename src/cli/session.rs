//! What the commands that download, build or run tests share: a display, a bench and Ctrl-C.

use std::sync::Arc;

use super::{Globals, Status, display, say};
use crate::backend::limits::default_workers;
use crate::backend::wasm::Wasm;
use crate::error::{Context, Result};
use crate::run::{Bench, Event, Events};
use crate::store::Store;

pub struct Session {
    pub store: Store,
    pub events: Events,
    image_budget: u32,
}

impl Session {
    /// With `json_results`, each result goes to stdout as it finishes.
    pub fn new(globals: &Globals, json_results: bool) -> Result<Self> {
        let (mut store, events) = (globals.store()?, display::events(json_results));
        store.progress = events.progress();
        Ok(Self { store, events, image_budget: globals.image_budget })
    }

    /// By default there is a worker for each core, if memory allows.
    pub fn bench(&self, workers: Option<u16>, no_cache: bool) -> Result<Bench> {
        let backend = Arc::new(Wasm::new(self.store.clone(), !no_cache));
        Bench::new(self.store.clone(), backend, workers.map_or_else(default_workers, usize::from), self.events.clone())
            .map(|bench| bench.with_engine(self.image_budget))
    }

    /// Runs `work` and then `finish` on its result, unless Ctrl-C comes first.
    pub fn run<T>(
        &self,
        work: impl Future<Output = Result<T>>,
        finish: impl FnOnce(T) -> Result<Status>,
    ) -> Result<Status> {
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
        match result {
            Some(result) => finish(result?),
            None => {
                say("Interrupted. Finished work is saved; run the same command to resume.");
                Ok(Status::Interrupted)
            }
        }
    }
}
