//! From a task's repository and version to its interpreter, packages and test command.

mod command;
pub mod image;
mod install;
mod packages;
mod pins;
mod project;
mod requirements;
pub mod script;
mod stated;
mod table;
#[cfg(test)]
mod tests;
mod tox;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use self::command::Command;
use self::packages::{Audience, Pin, SERVICE_FOLDER};
pub use self::pins::package;
use self::project::Project;
use self::stated::Release;
use self::table::Spec;
use crate::backend::{Guest, PREFIX, Service};
use crate::dataset::Task;
use crate::error::{Error, Result};
use crate::judge::Parser;
use crate::store::{self, Source, Store};
use crate::tree::{File, Tree};

/// Raise this when the same table gives other plans, so that tasks are calibrated again.
const PLAN_VERSION: u32 = 1;
const PARALLEL_DOWNLOADS: usize = 4;

/// The minor version of Python 3 that a task officially runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PythonVersion(pub u8);

impl PythonVersion {
    /// Reads `3.9` or `3.9.20`.
    fn parse(text: &str) -> Option<Self> {
        text.strip_prefix("3.")?.split('.').next()?.parse().ok().map(Self)
    }

    /// The version that serves this one in the sandbox, if any does.
    pub fn stand_in(self) -> Option<Self> {
        match self.0 {
            5..=9 => Some(Self(9)),
            10..=11 => Some(Self(11)),
            _ => None,
        }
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
    /// What the sandbox lacks for this task, where that is known without running it.
    pub needs_native: Option<String>,
    spec: Arc<Spec>,
    release: Option<Release>,
    stated: bool,
}

impl Environment {
    /// The environment that the record states, or else the table's for its repository and version.
    pub fn of(task: &Task) -> Result<Self> {
        let bad = |problem: String| Error::input(format!("the environment of {}: {problem}", task.instance_id));
        let spec = match &task.environment {
            Some(stated) => Arc::new(stated::spec(stated).map_err(bad)?),
            None => table::find(&task.repo, &task.version)?,
        };
        let python = PythonVersion::parse(&spec.python)
            .ok_or_else(|| bad(format!("python is {:?}, not a version such as \"3.9\"", spec.python)))?;
        let parser = task.log_parser.as_deref().unwrap_or(&spec.parser);
        let parser = Parser::named(parser)
            .ok_or_else(|| bad(format!("log_parser {parser:?} is unknown; docs/judging.md lists the parsers")))?;
        let release = task.environment.as_ref().and_then(|stated| stated.source_release.as_deref());
        Ok(Self {
            python,
            parser,
            needs_native: spec.needs_native.clone().or(python.stand_in().is_none().then(|| format!("Python {python}"))),
            release: release.map(Release::parse).transpose().map_err(bad)?,
            stated: task.environment.is_some(),
            spec,
        })
    }

    /// Changes whenever the same task and tree might get another plan.
    pub fn fingerprint(&self) -> String {
        format!("{PLAN_VERSION}-{}", self.spec.digest)
    }

    /// The tree that patches apply to: the base commit, with the image's own edits.
    pub fn checkout(&self, store: &Store, task: &Task) -> Result<Tree> {
        let source = match self.source_outside_git(store, task)? {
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
        Ok(tree)
    }

    /// How the sandbox runs the task's tests on `tree`, which has the answer and the test patch applied.
    pub fn guest(&self, store: &Store, task: &Task, mut tree: Tree) -> Result<Guest> {
        let (None, Some(runtime)) = (&self.needs_native, self.python.stand_in()) else {
            let lacking = self.needs_native.as_deref().unwrap_or_default();
            return Err(Error::harness(format!("{} needs {lacking}, and so a container", task.repo)));
        };
        let site_packages = format!("lib/python{runtime}/site-packages");
        // The official script carries on after a failed install, with what the image had installed.
        let base = Project::read(&tree.pristine(), task)?;
        let patched = Project::read(&tree, task)?;
        let project = patched.as_ref().or(base.as_ref());
        let mut required = project.map(|project| project.requirements.clone()).unwrap_or_default();
        if let Some(base) = base.as_ref().filter(|_| self.stated) {
            // A record's pins are the last word on what its own commit requires.
            required.retain(|requirement| !base.requirements.contains(requirement));
        }
        let selection = requirements::select(&self.spec, &required, self.python);
        let mut missing_modules = &self.spec.missing_modules | &selection.unmet;
        let (mut sources, mut installed) = (Vec::new(), BTreeMap::new());
        for pin in &selection.pins {
            let (source, extras) = packages::ensure(store, pin, Audience::Tests)?;
            sources.push(source);
            installed.extend(extras.scripts);
            // The table's packages are known to do without their compiled parts.
            missing_modules.extend(extras.native_modules.into_iter().filter(|_| self.stated));
        }
        for pin in self.service_packages() {
            sources.push(packages::ensure(store, pin, Audience::Service)?.0);
        }
        installed.extend(self.spec.missing_programs.iter().map(|name| install::missing_program(name)));
        if let Some(project) = project {
            installed.extend(install::install(&mut tree, project, self.spec.layout, &site_packages)?);
        }
        let Command { variables, words } = self.command(task, &tree, &missing_modules)?;
        Ok(Guest {
            python: self.python,
            tree,
            packages: sources,
            installed,
            missing_modules,
            variables,
            services: self.services(&site_packages),
            command: words,
        })
    }

    /// The record's own script, or else one that does the same.
    pub fn eval_script(&self, task: &Task) -> String {
        task.eval_script.clone().unwrap_or_else(|| {
            script::eval_script(&self.spec, task, &command::line(&self.spec.command, &self.directives(task)))
        })
    }

    fn directives(&self, task: &Task) -> Vec<String> {
        command::directives(&task.test_patch, self.spec.directives)
    }

    fn command(&self, task: &Task, tree: &Tree, missing_modules: &BTreeSet<String>) -> Result<Command> {
        let mut command = Command::parse(&self.spec.command, &self.directives(task));
        let activated = [("CONDA_DEFAULT_ENV", "testbed"), ("CONDA_PREFIX", PREFIX), ("PWD", "/testbed")];
        let activated = activated.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned()));
        command.variables = activated.chain(self.spec.variables.clone()).chain(command.variables).collect();
        if command.words.first().is_some_and(|program| program == "tox") {
            match tox::resolve(&command, &project::text_of(tree, "tox.ini")?.unwrap_or_default()) {
                Some(resolved) => command = resolved,
                // Importing the missing tox records the gap.
                None if missing_modules.contains("tox") => {
                    command.words = ["python", "-c", "import tox"].map(str::to_owned).into();
                }
                None => {}
            }
        }
        command.skip_env(tree)?;
        Ok(command)
    }

    fn services(&self, site_packages: &str) -> Vec<Service> {
        let service = |spec: &table::ServiceSpec| {
            let code =
                format!("import sys; sys.path.append('{PREFIX}/{site_packages}/{SERVICE_FOLDER}'); {}", spec.code);
            let command = [&format!("{PREFIX}/bin/python"), "-I", "-S", "-c", &code].map(str::to_owned).into();
            Service { command, hosts: spec.hosts.clone(), port: spec.port }
        };
        self.spec.service.iter().map(service).collect()
    }

    fn service_packages(&self) -> impl Iterator<Item = &Pin> {
        self.spec.service.iter().flat_map(|service| &service.packages)
    }

    fn source_outside_git(&self, store: &Store, task: &Task) -> Result<Option<Source>> {
        match &self.release {
            Some(release) => release.source(store).map(Some),
            None => crate::sample::project(store, task),
        }
    }
}

/// Gets the trees and packages of `tasks` into the cache, so that grading them needs no network.
/// One task's trouble does not keep the others from being fetched; the first is reported.
pub fn fetch(store: &Store, tasks: &[&Task]) -> Result<()> {
    let mut commits = BTreeMap::<&str, BTreeSet<&str>>::new();
    let (mut pins, mut results) = (BTreeSet::new(), Vec::new());
    for &task in tasks {
        results.push(Environment::of(task).and_then(|environment| {
            let for_tests = environment.spec.packages.iter().chain(&environment.spec.on_request);
            pins.extend(for_tests.map(|pin| (pin.clone(), Audience::Tests)));
            pins.extend(environment.service_packages().map(|pin| (pin.clone(), Audience::Service)));
            if environment.source_outside_git(store, task)?.is_none() {
                commits.entry(&task.repo).or_default().insert(&task.base_commit);
            }
            Ok(())
        }));
    }
    results.extend(commits.iter().map(|(repo, commits)| store::fetch_commits(store, repo, commits)));
    let pins = Vec::from_iter(pins);
    std::thread::scope(|scope| {
        // Without a network each package would wait out its retries, so a thread stops at its first failure.
        let get = |share: &[(Pin, Audience)]| {
            share.iter().try_for_each(|(pin, audience)| packages::ensure(store, pin, *audience).map(drop))
        };
        let shares = pins.chunks(pins.len().div_ceil(PARALLEL_DOWNLOADS).max(1));
        let threads: Vec<_> = shares.map(|share| scope.spawn(move || get(share))).collect();
        let stopped = |_| Err(Error::harness("a download stopped unexpectedly"));
        results.extend(threads.into_iter().map(|thread| thread.join().unwrap_or_else(stopped)));
    });
    results.into_iter().collect()
}
