//! From a task's repository and version to its interpreter, packages and test command.

pub mod command;
pub mod freeze;
pub mod image;
mod pins;
pub mod project;
mod repairs;
pub mod sample_project;
pub mod smith;
mod stated;
pub mod table;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

pub use self::pins::{Pin, without_top_folder};
use self::repairs::Repairs;
use self::stated::Release;
use self::table::{Directives, ServiceSpec, Spec};
use crate::base::{Error, Result};
use crate::judge::Parser;
use crate::store::{self, Store};
use crate::task::{Task, flag};
use crate::tree::{File, Source, Tree};

/// Raise this when the same table gives other plans, so that tasks are calibrated again.
const PLAN_VERSION: u32 = 1;

/// The minor version of Python 3 that a task officially runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PythonVersion(pub u8);

impl PythonVersion {
    /// Reads `3.9` or `3.9.20`.
    pub fn parse(text: &str) -> Option<Self> {
        text.strip_prefix("3.")?.split('.').next()?.parse().ok().map(Self)
    }
}

impl std::fmt::Display for PythonVersion {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "3.{}", self.0)
    }
}

/// What a task's tests run in.
#[derive(Clone)]
pub struct Environment {
    pub python: PythonVersion,
    pub parser: Parser,
    pub spec: Arc<Spec>,
    pub repairs: Repairs,
    release: Option<Release>,
    /// Whether its pins are taken as they come, and are not those of SWE-bench's table.
    pub stated: bool,
}

impl Environment {
    /// The environment that the record states, or else the table's for its repository and version.
    pub fn of(task: &Task) -> Result<Self> {
        let bad = |problem: String| Error::input(format!("the environment of {}: {problem}", task.instance_id));
        let of_smith = smith::find(&task.repo);
        let spec = match (&task.environment, of_smith) {
            (Some(stated), _) => Arc::new(stated::spec(stated).map_err(bad)?),
            (None, Some(repository)) => repository.spec().map_err(bad)?,
            (None, None) => table::find(&task.repo, &task.version)?,
        };
        let python = PythonVersion::parse(&spec.python)
            .ok_or_else(|| bad(format!("python is {:?}, not a version such as \"3.9\"", spec.python)))?;
        let parser = task.log_parser.as_deref().unwrap_or(&spec.parser);
        let parser = Parser::named(parser).ok_or_else(|| {
            bad(format!("log_parser {parser:?} is unknown; docs/how-it-works/judging.md lists the parsers"))
        })?;
        let release = task.environment.as_ref().and_then(|stated| stated.source_release.as_deref());
        Ok(Self {
            python,
            parser,
            repairs: Repairs::of(task.eval_script.as_deref().unwrap_or_default(), &spec),
            release: release.map(Release::parse).transpose().map_err(bad)?,
            stated: task.environment.is_some() || of_smith.is_some(),
            spec,
        })
    }

    /// Changes whenever the same task and tree might get another plan.
    pub fn fingerprint(&self) -> String {
        format!("{PLAN_VERSION}-{}", self.spec.digest)
    }

    /// The tree that patches apply to: the base commit, with the image's own edits and the task's bug.
    pub fn checkout(&self, store: &Store, task: &Task) -> Result<Tree> {
        let source = match self.source_without_commit(store, task)? {
            Some(source) => source,
            None => store::commit_source(store, &task.repo, &task.base_commit)?,
        };
        let mut tree = Tree::open(source)?;
        for edit in &self.spec.edits {
            let Some(file) = tree.get(&edit.file)? else { continue };
            if edit.unless.as_ref().is_none_or(|text| !file.content.contains_str(text)) {
                let lines =
                    file.content.lines_with_terminator().flat_map(|line| line.replacen(&edit.old, &edit.new, 1));
                tree.set(&edit.file, Some(File { kind: file.kind, content: lines.collect() }))?;
            }
        }
        if task.bug.is_empty() {
            return Ok(tree);
        }
        let unfit =
            |why| Error::input(format!("the bug of {} does not apply to {}: {why}", task.instance_id, task.repo));
        Ok(crate::patch::apply(&tree, &task.bug)?.map_err(unfit)?.tree)
    }

    /// The arguments that name the task's test files. With none, the whole suite runs.
    pub fn directives(&self, task: &Task) -> Vec<String> {
        match self.spec.directives {
            _ if !self.spec.test_files.is_empty() => self.spec.test_files.clone(),
            Directives::Listed if task.test_patch.is_empty() => {
                task.listed_files().into_iter().map(Into::into).collect()
            }
            style => command::directives(&task.test_patch, style),
        }
    }

    /// Every package that may be installed for the task, as `name==version`.
    pub fn pins(&self) -> Vec<String> {
        let pins = self.spec.packages.iter().chain(&self.spec.on_request).chain(self.service_packages());
        pins.map(ToString::to_string).collect()
    }

    /// The server that answers the task's tests in place of public sites.
    pub fn service(&self, task: &Task) -> Option<&ServiceSpec> {
        self.spec.service.as_ref().filter(|service| self.runs_any_of(task, &service.callers))
    }

    /// The compiled libraries and programs that the task's tests use.
    pub fn libraries(&self, task: &Task) -> &[Pin] {
        if self.runs_any_of(task, &self.spec.library_users) { &self.spec.libraries } else { &[] }
    }

    /// An empty list stands for every test file.
    fn runs_any_of(&self, task: &Task, files: &[String]) -> bool {
        files.is_empty() || self.directives(task).iter().any(|file| files.contains(file))
    }

    /// What a result of the sandbox must say of it.
    pub fn flags(&self, task: &Task) -> impl Iterator<Item = &str> {
        self.spec.flags.iter().map(String::as_str).chain(self.service(task).map(|_| flag::LOCAL_SITES))
    }

    pub fn service_packages(&self) -> impl Iterator<Item = &Pin> {
        self.spec.service.iter().flat_map(|service| &service.packages)
    }

    /// The tree of a task that names no commit of a repository.
    pub fn source_without_commit(&self, store: &Store, task: &Task) -> Result<Option<Source>> {
        match (&self.release, smith::find(&task.repo).filter(|_| task.base_commit.is_empty())) {
            (Some(release), _) => release.source(store).map(Some),
            (None, Some(repository)) => repository.source(store).map(Some),
            (None, None) => sample_project::source(store, task),
        }
    }
}
