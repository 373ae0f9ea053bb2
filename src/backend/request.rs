//! What an executor is asked to run. Its two forms keep families and executors independent of each other.

use std::collections::{BTreeMap, BTreeSet};

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::base::Result;
use crate::env::PythonVersion;
use crate::judge::witness::Watch;
use crate::task::{Conditions, Fault, Reason, Terms, TimeLimit};
use crate::tree::{File, Source, Tree};

/// Everything that one run depends on.
#[derive(Clone)]
pub struct Request {
    pub work: Work,
    /// Absolute paths of files to bring back, however the run ends. Each counts against the limit on output.
    pub collect: Vec<String>,
    pub terms: Terms,
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "there is one for each run")]
pub enum Work {
    Command(CommandRun),
    Script(ScriptRun),
}

/// A tree and a command, on installed packages.
#[derive(Clone)]
pub struct CommandRun {
    pub python: PythonVersion,
    /// `/testbed`, with the answer and the test patch applied.
    pub tree: Tree,
    /// Installed packages, each laid out as `site-packages` is.
    pub packages: Vec<Source>,
    /// What lies on top of the image and of the tree's source, by path below `/`, such as the project's compiled code.
    pub overlays: Vec<Source>,
    /// What installing leaves elsewhere, such as scripts and `.pth` files, by path below [`PREFIX`].
    pub installed: BTreeMap<BString, File>,
    /// Native modules that the official environment has and this one lacks. Importing one is a gap.
    pub missing_modules: BTreeSet<String>,
    pub variables: BTreeMap<String, String>,
    /// Servers that the tests call. Each runs beside them, unheard, and is listening before they start.
    pub services: Vec<Service>,
    /// The test command, run in `/testbed`.
    pub command: Vec<String>,
    /// What the interpreter is to witness. The guest cannot read it.
    pub watch: Option<Watch>,
}

impl CommandRun {
    /// With nothing installed.
    pub fn bare(python: PythonVersion, tree: Tree, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let (packages, overlays, installed, missing_modules, variables, services) = Default::default();
        let command = command.into_iter().map(Into::into).collect();
        Self { python, tree, packages, overlays, installed, missing_modules, variables, services, command, watch: None }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Service {
    pub command: Vec<String>,
    /// Names that resolve to the loopback address.
    pub hosts: Vec<String>,
    pub port: u16,
}

/// The far ends of a command's standard streams. The guest stands still while a call waits.
pub trait Streams: Send {
    /// At most `most` bytes, and at most one line. None at the end of the input.
    fn read(&mut self, most: usize) -> Vec<u8>;

    /// Says whether anyone is still reading.
    fn write(&mut self, is_error: bool, bytes: &[u8]) -> bool;

    /// Whether a person types the input.
    fn is_typed(&self) -> bool;
}

/// Write some files into a fresh copy of the task's image, and run bash as root.
#[derive(Debug, Clone, Default)]
pub struct ScriptRun {
    /// Files to write first, or with `None` to delete, by absolute path. Missing folders are made.
    pub files: BTreeMap<BString, Option<File>>,
    /// These add to the image's own.
    pub variables: BTreeMap<String, String>,
    /// What bash runs, in the image's working folder, with nothing on its standard input.
    pub text: String,
}

/// A script to run in an image, and all else that its run depends on.
#[derive(Clone)]
pub struct Plan {
    pub(crate) image: String,
    pub(crate) script: ScriptRun,
    pub(crate) collect: Vec<String>,
    pub(crate) limit: TimeLimit,
    pub(crate) conditions: Conditions,
}

impl Request {
    pub fn into_plan(self, image: &str) -> Result<Plan, Fault> {
        let Self { work: Work::Script(script), collect, terms: Terms { limit, conditions, .. } } = self else {
            return Err(Fault::new(Reason::BackendFailed, "a container runs only scripts"));
        };
        Ok(Plan { image: image.to_owned(), script, collect, limit, conditions })
    }
}
