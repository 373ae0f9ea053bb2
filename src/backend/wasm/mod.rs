//! The wasm backend: CPython under wasmtime, on a deterministic kernel. `docs/how-it-works/sandbox.md` explains the design.

mod adapt_module;
mod builds;
mod bytecode;
mod engine;
pub mod install;
mod kernel;
mod machine;
mod memory;
mod messages;
mod reuse;
pub mod runtime;
mod sandbox;
#[cfg(test)]
mod tests;
mod worker;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use self::builds::Builds;
use self::messages::{Runtime, WorkerRequest};
use self::reuse::Reuse;
use self::runtime::runtime_for;
use self::worker::Worker;
use super::{
    About, BEHAVIOUR_VERSION, CommandRun, Ending, Execution, Executor, Form, Ground, Needs, Request, Role, Testbed,
    Work,
};
use crate::base::{Error, Result, blocking, locked};
use crate::env::{Environment, PythonVersion};
use crate::store::Store;
use crate::task::Fault;
use crate::tree::Tree;
pub use worker::serve_worker;

pub struct Wasm {
    store: Store,
    runtimes: Builds<Runtime>,
    idle_workers: Mutex<Vec<Worker>>,
}

impl Wasm {
    pub fn new(store: Store) -> Self {
        Self { store, runtimes: Builds::default(), idle_workers: Mutex::default() }
    }

    async fn runtime(&self, official: PythonVersion) -> Result<Runtime> {
        let (store, python) = (self.store.clone(), runtime_for(official).unwrap_or(official));
        self.runtimes.ensure(python, blocking(move || prepare(&store, python))).await
    }

    pub async fn execute(&self, Request { work, collect, terms }: Request) -> Result<Execution> {
        let Work::Command(run) = work else { return Err(Error::harness("the sandbox runs no scripts")) };
        let job = WorkerRequest::new(self.runtime(run.python).await?, run, collect, terms);
        let reuse = Reuse::of(&self.store, &job)?;
        if terms.may_reuse
            && let Some(finished) = reuse.find()
        {
            return Ok(finished.into_execution(true));
        }
        let idle = std::iter::from_fn(|| locked(&self.idle_workers).pop())
            .find_map(|mut worker| worker.is_alive().then_some(worker));
        let mut worker = idle.map_or_else(Worker::spawn, Ok)?;
        let mut finished = worker.run(&self.store, &job).await?;
        // After the backstop the worker is still busy with the job, and only killing it stops that.
        if finished.ending != Ending::WallClock {
            locked(&self.idle_workers).push(worker);
        }
        reuse.keep(&mut finished)?;
        Ok(finished.into_execution(false))
    }
}

fn prepare(store: &Store, official: PythonVersion) -> Result<Runtime> {
    let unserved = || Error::harness(format!("the sandbox serves Python 3.5 to 3.11, not {official}"));
    let python = runtime_for(official).ok_or_else(unserved)?;
    let runtime = runtime::ensure(store, python)?;
    Ok(Runtime { python, compiled: engine::compile(store, &runtime.wasm)?, root: runtime.root })
}

/// An error says what the sandbox lacks, where that is known without running anything.
fn runtime_serving(environment: &Environment) -> Result<PythonVersion, String> {
    match &environment.spec.needs_native {
        Some(native) => Err(format!("the sandbox lacks {native}")),
        None => {
            runtime_for(environment.python).ok_or_else(|| format!("the sandbox lacks Python {}", environment.python))
        }
    }
}

#[async_trait::async_trait]
impl Executor for Wasm {
    fn name(&self) -> &'static str {
        "wasm"
    }

    fn role(&self) -> Role {
        Role::StandIn
    }

    fn serves(&self, needs: &Needs) -> Result<About, String> {
        let python = runtime_serving(needs.environment.as_ref()?)?;
        let runtime = format!("{} behaviour-{BEHAVIOUR_VERSION}", runtime::identity(python));
        Ok(About { form: Form::Command, python: Some(python), runtime: Some(runtime) })
    }

    fn testbed(self: Arc<Self>, needs: Needs, about: About) -> Box<dyn Testbed> {
        Box::new(WasmTestbed { wasm: self, needs, about })
    }

    async fn fetch(&self, needs: Vec<Needs>) -> Vec<Error> {
        let pythons: BTreeSet<_> = needs.iter().filter_map(|needs| self.serves(needs).ok()?.python).collect();
        let mut by_repo = BTreeMap::<_, Vec<_>>::new();
        for Needs { task, .. } in needs {
            by_repo.entry(task.repo.clone()).or_default().push(task);
        }
        let downloads = async {
            let mut errors = Vec::new();
            for tasks in by_repo.into_values() {
                let store = self.store.clone();
                let fetch = move || install::fetch(&store, &Vec::from_iter(tasks.iter().map(AsRef::as_ref)));
                errors.extend(blocking(fetch).await.err());
            }
            errors
        };
        let builds = async {
            let mut errors = Vec::new();
            for python in pythons {
                errors.extend(self.runtime(python).await.err());
            }
            errors
        };
        let (downloads, builds) = tokio::join!(downloads, builds);
        [downloads, builds].concat()
    }
}

struct WasmTestbed {
    wasm: Arc<Wasm>,
    needs: Needs,
    about: About,
}

#[async_trait::async_trait]
impl Testbed for WasmTestbed {
    fn about(&self) -> &About {
        &self.about
    }

    async fn ready(&self) -> Result<Ground, Fault> {
        if let Some(python) = self.about.python {
            self.wasm.runtime(python).await?;
        }
        Ok(Ground::default())
    }

    async fn install(&self, tree: Tree) -> Result<CommandRun, Fault> {
        let (store, Needs { task, environment, .. }) = (self.wasm.store.clone(), self.needs.clone());
        Ok(blocking(move || install::install(&environment.map_err(Error::harness)?, &store, &task, tree)).await?)
    }

    async fn run(&self, request: Request) -> Result<Execution, Fault> {
        self.wasm.execute(request).await.map_err(Fault::of_backend)
    }
}
