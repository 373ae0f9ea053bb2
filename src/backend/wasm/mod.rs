//! The wasm backend: CPython under wasmtime, on a deterministic kernel. `docs/sandbox.md` explains the design.

mod bytecode;
mod engine;
mod job;
mod kernel;
mod machine;
mod memory;
mod reuse;
mod rewrite;
mod sandbox;
mod sealed;
#[cfg(test)]
mod tests;
mod worker;
mod world;

use std::collections::BTreeMap;

use tokio::sync::Mutex;
pub use worker::serve_worker;

use self::job::{Job, Prepared};
use self::reuse::Reuse;
use self::worker::Worker;
use super::{Backend, Ending, Execution, Plan, Sandbox};
use crate::env::PythonVersion;
use crate::error::{Context, Error, Result};
use crate::store::Store;

/// Raise when a guest could behave differently. Calibrations and cached runs of other versions are then ignored.
pub const BEHAVIOUR_VERSION: u32 = 1;
/// Roughly how fast real test suites tick in the sandbox, for estimates only.
pub const TICKS_PER_SECOND: u64 = 1_500_000;

pub struct Wasm {
    store: Store,
    reuse_results: bool,
    runtimes: Mutex<BTreeMap<PythonVersion, Prepared>>,
    idle_workers: Mutex<Vec<Worker>>,
}

impl Wasm {
    pub fn new(store: Store, reuse_results: bool) -> Self {
        Self { store, reuse_results, runtimes: Mutex::default(), idle_workers: Mutex::default() }
    }

    async fn runtime(&self, official: PythonVersion) -> Result<Prepared> {
        let mut runtimes = self.runtimes.lock().await;
        if let Some(runtime) = official.stand_in().and_then(|python| runtimes.get(&python)) {
            return Ok(runtime.clone());
        }
        let store = self.store.clone();
        let building = tokio::task::spawn_blocking(move || prepare(&store, official));
        let runtime = building.await.context("building a runtime")??;
        runtimes.insert(runtime.python, runtime.clone());
        Ok(runtime)
    }
}

fn prepare(store: &Store, official: PythonVersion) -> Result<Prepared> {
    let unserved = || Error::harness(format!("the sandbox serves Python 3.5 to 3.11, not {official}"));
    let python = official.stand_in().ok_or_else(unserved)?;
    let runtime = crate::runtime::ensure(store, python)?;
    Ok(Prepared { python, compiled: engine::compile(store, &runtime.wasm)?, root: runtime.root })
}

#[async_trait::async_trait]
impl Sandbox for Wasm {
    async fn prepare(&self, python: PythonVersion) -> Result<()> {
        self.runtime(python).await.map(drop)
    }
}

#[async_trait::async_trait]
impl Backend for Wasm {
    fn name(&self) -> &'static str {
        "wasm"
    }

    async fn execute(&self, plan: &Plan) -> Result<Execution> {
        let guest = plan.guest.as_ref().ok_or_else(|| Error::harness("the plan was made for a container"))?;
        let job = Job::new(plan, guest, self.runtime(guest.python).await?);
        let reuse = Reuse::of(&self.store, &job)?;
        if self.reuse_results
            && let Some(finished) = reuse.find()
        {
            return Ok(finished.into_execution(true));
        }
        let idle = self.idle_workers.lock().await.pop();
        let mut worker = idle.map_or_else(Worker::spawn, Ok)?;
        let mut finished = worker.run(&self.store, &job).await?;
        // After the backstop the worker is still busy with the job, and only killing it stops that.
        if finished.ending != Ending::WallClock {
            self.idle_workers.lock().await.push(worker);
        }
        reuse.keep(&mut finished)?;
        Ok(finished.into_execution(false))
    }
}
