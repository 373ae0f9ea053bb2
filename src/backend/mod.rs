//! What runs a task's tests. A backend is given a plan and returns what happened; it never judges.

pub(crate) mod limits;
pub mod oci;
mod script;
pub mod wasm;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bstr::BString;
use serde::{Deserialize, Serialize};

pub use self::limits::Limits;
pub use self::script::Script;
use crate::env::PythonVersion;
use crate::error::Result;
use crate::store::Source;
use crate::tree::{File, Tree};

/// Where the official images keep the task's Python.
pub const PREFIX: &str = "/opt/miniconda3/envs/testbed";

/// Everything that one run of the tests depends on.
#[derive(Clone)]
pub struct Plan {
    pub(crate) script: Script,
    /// The same run as the sandbox does it. `None` if the plan was made for a container.
    pub(crate) guest: Option<Guest>,
    pub(crate) limit: TimeLimit,
    pub(crate) conditions: Conditions,
}

impl Plan {
    /// A plan that only the sandbox can run.
    pub(crate) fn for_guest(guest: Guest, limit: TimeLimit, conditions: Conditions) -> Self {
        Self { script: Script::default(), guest: Some(guest), limit, conditions }
    }
}

/// What the user may vary about a run, apart from its time limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    /// Varies the hash seed, randomness and the thread schedule.
    pub seed: u64,
    pub limits: Limits,
    /// Lets a container reach the network. The sandbox never does.
    pub allow_network: bool,
}

/// What the sandbox mounts and starts.
#[derive(Clone)]
pub struct Guest {
    pub python: PythonVersion,
    /// `/testbed`, with the answer and the test patch applied.
    pub tree: Tree,
    /// Installed packages, each laid out as `site-packages` is.
    pub packages: Vec<Source>,
    /// What installing leaves elsewhere, such as scripts and `.pth` files, by path below [`PREFIX`].
    pub installed: BTreeMap<BString, File>,
    /// Native modules that the official environment has and this one lacks. Importing one is a gap.
    pub missing_modules: BTreeSet<String>,
    pub variables: BTreeMap<String, String>,
    /// Servers that the tests call. Each runs beside them, unheard, and is listening before they start.
    pub services: Vec<Service>,
    /// The test command, run in `/testbed`.
    pub command: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Service {
    pub command: Vec<String>,
    /// Names that resolve to the loopback address.
    pub hosts: Vec<String>,
    pub port: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum TimeLimit {
    /// Time on the official harness. A run that fits in it there fits here.
    Official(Duration),
    /// So much work, in the units of [`Execution::ticks`].
    Ticks(u64),
}

/// How a run came to its end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Ending {
    /// The command's status, as a shell gives it.
    Exited(i32),
    /// The time limit was spent. This repeats exactly.
    OutOfTime,
    /// The wall-clock backstop fired first, so another run may end otherwise.
    WallClock,
    /// Every thread waits for something that cannot happen; officially the run would time out.
    Deadlock,
    /// The run passed the named limit, such as the one on output.
    Limit(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Execution {
    /// Standard output and standard error, merged.
    pub output: BString,
    pub ending: Ending,
    /// Work done, counted in Python calls and loop iterations. Equal on every machine.
    pub ticks: u64,
    /// What the run touched that this backend lacks, such as `module ctypes` or `program git`.
    pub gaps: BTreeSet<String>,
    /// A hash of the output and the ending, where the backend is deterministic.
    pub digest: Option<String>,
    /// Whether an earlier run on equal input was reused.
    pub cached: bool,
    /// Those of the files that the plan asked for which existed at the end, by absolute path.
    pub files: BTreeMap<String, BString>,
}

#[async_trait::async_trait]
pub trait Backend: Send + Sync {
    /// The `backend` field of a result.
    fn name(&self) -> &'static str;

    /// Says why the backend cannot be used at all, if so. It is called for every answer, so it should remember.
    async fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Runs the plan. An error is the backend's own trouble, never the tests'.
    async fn execute(&self, plan: &Plan) -> Result<Execution>;
}

/// A backend that runs a plan's guest.
#[async_trait::async_trait]
pub trait Sandbox: Backend {
    /// Downloads and builds what running `python` needs, so that `execute` works offline.
    async fn prepare(&self, python: PythonVersion) -> Result<()>;
}
