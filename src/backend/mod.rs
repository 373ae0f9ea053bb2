//! What runs a task's tests. An executor is given a request and returns what happened; it never judges.

mod adjusted;
mod execution;
pub mod image;
pub mod oci;
mod request;
pub mod wasm;

use std::sync::Arc;

pub use self::adjusted::{Adjusted, Adjustment};
pub use self::execution::{Ending, Execution};
pub use self::request::{CommandRun, Plan, Request, ScriptRun, Service, Streams, Work};
use crate::base::{Error, Result};
use crate::env::{Environment, PythonVersion};
use crate::store::Store;
use crate::task::{Fault, Reason, Task};
use crate::tree::Tree;

/// Where the official images keep the task's Python.
pub const PREFIX: &str = "/opt/miniconda3/envs/testbed";
/// A file at the top of the tree, for telling a run what differs between answers. They share all before it is read.
pub const NOTE: &str = ".swegrade-note";
/// Raise when a guest could behave differently. Calibrations and cached runs of other versions are then ignored.
pub const BEHAVIOUR_VERSION: u32 = 2;

/// The executors, in the order in which they are tried.
pub fn executors(store: &Store, image_budget: u32) -> Vec<Arc<dyn Executor>> {
    vec![Arc::new(wasm::Wasm::new(store.clone())), Arc::new(oci::Oci::new(store.clone(), image_budget))]
}

/// What a task's tests need in order to run.
#[derive(Clone)]
pub struct Needs {
    pub task: Arc<Task>,
    /// A Python and its packages, or else why only the task's image will do, as a clause.
    pub environment: Result<Environment, String>,
    /// Whether an image that is built from `environment` can take the place of the published one.
    pub may_build_image: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It imitates the task's image, so it is trusted only once gold has resolved the task on it.
    StandIn,
    /// It runs the task's own image.
    Official,
}

/// Which [`Work`] a testbed takes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Form {
    Command,
    #[default]
    Script,
}

/// What is known of a testbed before anything is fetched.
#[derive(Debug, Clone, Default)]
pub struct About {
    pub form: Form,
    /// The Python that runs the tests.
    pub python: Option<PythonVersion>,
    /// Names all that a stand-in's runs depend on, besides the task and its environment.
    pub runtime: Option<String>,
}

impl About {
    /// Below [`PREFIX`].
    pub fn site_packages(&self) -> String {
        format!("lib/python{}/site-packages", self.python.map(|it| it.to_string()).unwrap_or_default())
    }
}

/// The image that a testbed stands on, if it has one.
#[derive(Debug, Clone, Default)]
pub struct Ground {
    pub name: String,
    /// Changes with the image's content. `None` if the executor cannot tell one image from another.
    pub id: Option<String>,
    pub architecture: String,
    pub is_built_here: bool,
}

#[async_trait::async_trait]
pub trait Executor: Send + Sync {
    /// The `backend` field of a result.
    fn name(&self) -> &'static str;

    fn role(&self) -> Role;

    /// Cheap and offline, since `list` and shards ask. An error says what is lacking, as a clause.
    fn serves(&self, needs: &Needs) -> Result<About, String>;

    /// Says why it cannot be used at all, if so. It is called for every answer, so it should remember.
    async fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Fetches and builds nothing yet, so that a patch which does not apply costs no download.
    fn testbed(self: Arc<Self>, needs: Needs, about: About) -> Box<dyn Testbed>;

    /// Gets ahead of time what is cheaper to get for many tasks at once. Carries on past a failure.
    async fn fetch(&self, _needs: Vec<Needs>) -> Vec<Error> {
        Vec::new()
    }

    /// Does ahead of time what is otherwise left until the task's first answer.
    async fn build(&self, _needs: Needs) -> Result<()> {
        Ok(())
    }

    /// What serving these tasks would download, in sentences.
    async fn outlook(&self, _needs: &[&Needs]) -> Vec<String> {
        Vec::new()
    }

    /// Whether readying another testbed would push out an earlier one's image.
    async fn is_full(&self) -> bool {
        false
    }
}

/// One task's environment on one executor. A fault is the executor's own trouble, never the tests'.
#[async_trait::async_trait]
pub trait Testbed: Send + Sync {
    fn about(&self) -> &About;

    /// Fetches and builds what a run needs, unless that is done.
    async fn ready(&self) -> Result<Ground, Fault>;

    /// For [`Form::Command`]: the project as installed from `tree`, with the command that runs the task's test files.
    async fn install(&self, _tree: Tree) -> Result<CommandRun, Fault> {
        Err(Fault::new(Reason::BackendFailed, "this backend runs only scripts"))
    }

    async fn run(&self, request: Request) -> Result<Execution, Fault>;

    /// Runs with the command's standard streams connected to `streams`. Such a run is never stored or reused.
    async fn attach(&self, _request: Request, _streams: Box<dyn Streams>) -> Result<Execution, Fault> {
        Err(Fault::new(Reason::BackendFailed, "this backend cannot connect a command's streams"))
    }
}

/// The testbed of work that runs nothing.
#[derive(Default)]
pub struct Nowhere(About);

#[async_trait::async_trait]
impl Testbed for Nowhere {
    fn about(&self) -> &About {
        &self.0
    }

    async fn ready(&self) -> Result<Ground, Fault> {
        Err(Fault::new(Reason::InvalidTask, "the task has no image"))
    }

    async fn run(&self, _: Request) -> Result<Execution, Fault> {
        Err(Fault::new(Reason::InvalidTask, "the task has no tests to run"))
    }
}
