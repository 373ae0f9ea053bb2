//! The wasm backend: CPython under wasmtime, on a deterministic kernel. `docs/how-it-works/sandbox.md` explains the design.

mod adapt;
mod builds;
mod bytecode;
mod checkpoints;
mod clean;
mod engine;
pub mod install;
mod instances;
mod interface;
mod kernel;
mod libraries;
mod machine;
mod memory;
mod messages;
mod pool;
mod reuse;
pub mod runtime;
mod sandbox;
mod switch;
#[cfg(test)]
mod tests;
mod toolchain;
mod trampoline;
mod worker;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use self::builds::Builds;
use self::kernel::Output;
use self::messages::{Runtime, WorkerRequest};
use self::pool::{Pool, Ran};
use self::reuse::Reuse;
use self::runtime::runtime_for;
use self::sandbox::Sandbox;
use super::{
    About, BEHAVIOUR_VERSION, CommandRun, Execution, Executor, Form, Ground, Needs, Request, Role, Streams, Testbed,
    Work,
};
use crate::base::{Error, Result, blocking};
use crate::env::{Environment, PythonVersion};
use crate::store::Store;
use crate::task::Fault;
use crate::tree::{Source, Tree};
pub use worker::serve_worker;

pub struct Wasm {
    store: Store,
    runtimes: Builds<Runtime>,
    workers: Pool,
}

impl Wasm {
    pub fn new(store: Store) -> Self {
        Self { store, runtimes: Builds::default(), workers: Pool::default() }
    }

    async fn runtime(&self, official: PythonVersion) -> Result<Runtime> {
        let (store, python) = (self.store.clone(), runtime_for(official).unwrap_or(official));
        let at_hand = |runtime: &Runtime| {
            runtime.compiled.is_in(&self.store) && !matches!(&runtime.root, Source::Archive(root) if !root.is_file())
        };
        self.runtimes.ensure(python, at_hand, blocking(move || prepare(&store, python))).await
    }

    pub async fn execute(&self, request: Request) -> Result<Execution> {
        let (terms, job) = (request.terms, self.job(request).await?);
        let reuse = Reuse::of(&self.store, &job)?;
        if terms.may_reuse
            && let Some(finished) = reuse.find()
        {
            return Ok(finished.into_execution(true));
        }
        let Ran { mut reply, repeats } = self.workers.run(&self.store, job, reuse.root, terms.expects_more).await?;
        if repeats {
            self.store.warn_if_unsaved(reuse.keep(&mut reply));
        }
        Ok(reply.into_execution(false))
    }

    /// Runs in this process, which has the streams. There is no backstop, since a person can press Ctrl-C.
    async fn attach(&self, request: Request, streams: Box<dyn Streams>) -> Result<Execution> {
        let (job, mut sandbox) = (self.job(request).await?, Sandbox::new(self.store.clone()));
        blocking(move || Ok(sandbox.boot(&job, Output::default())?.attached(streams).run()?.into_execution(false)))
            .await
    }

    async fn job(&self, Request { work, collect, terms }: Request) -> Result<WorkerRequest> {
        let Work::Command(run) = work else { return Err(Error::harness("the sandbox runs no scripts")) };
        Ok(WorkerRequest::new(self.runtime(run.python).await?, run, collect, terms))
    }
}

fn prepare(store: &Store, official: PythonVersion) -> Result<Runtime> {
    let unserved = || Error::harness(format!("the sandbox serves Python 3.5 to 3.13, not {official}"));
    let python = runtime_for(official).ok_or_else(unserved)?;
    let runtime = runtime::ensure(store, python)?;
    Ok(Runtime { python, compiled: engine::compile(store, &runtime.wasm)?, root: runtime.root })
}

/// An error says what the sandbox lacks, where that is known without running anything.
fn runtime_serving(environment: &Environment) -> Result<PythonVersion, String> {
    match environment.spec.needs_native.as_ref().filter(|_| environment.spec.sandbox_digest.is_none()) {
        Some(native) => Err(format!("the sandbox lacks {native} for this version")),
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
        let environment = needs.environment.as_ref()?;
        let python = runtime_serving(environment)?;
        let recipes = install::recipes(environment).map_err(|error| error.to_string())?;
        let mut runtime = format!("{} behaviour-{BEHAVIOUR_VERSION}", runtime::identity(python, recipes.is_some()));
        runtime.extend(recipes.map(|recipes| format!(" recipes-{recipes}")));
        runtime.extend(environment.spec.sandbox_digest.iter().map(|digest| format!(" packages-{}", &digest[..16])));
        runtime.extend(environment.repairs.digest().map(|digest| format!(" repairs-{digest}")));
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

    async fn build(&self, Needs { task, .. }: Needs) -> Result<()> {
        let store = self.store.clone();
        blocking(move || install::build(&store, &task)).await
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

    async fn attach(&self, request: Request, streams: Box<dyn Streams>) -> Result<Execution, Fault> {
        self.wasm.attach(request, streams).await.map_err(Fault::of_backend)
    }
}
