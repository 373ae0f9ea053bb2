//! What the official image has installed, laid out for a guest without running pip.

mod as_they_come;
mod building;
mod command;
mod extensions;
mod packages;
mod project;
mod releases;
mod requirements;
#[cfg(test)]
mod tests;
mod tox;

use std::collections::{BTreeMap, BTreeSet};

use self::command::Command;
use self::extensions::Extensions;
use self::packages::{Audience, SERVICE_FOLDER};
use self::releases::Installed;
use super::runtime::{self, Release};
use crate::backend::{CommandRun, PREFIX, Service};
use crate::base::hash::short_hash;
use crate::base::{Error, Result};
use crate::env::project::{Project, text_of};
use crate::env::{Environment, Pin, PythonVersion, table};
use crate::store::index::normalize;
use crate::store::{self, Store};
use crate::task::Task;
use crate::tree::{File, Source, Tree};

const PARALLEL_DOWNLOADS: usize = 4;

/// The recipe that gives each of these modules to an environment that lists it as missing.
pub const BUILT_PACKAGES: [(&str, &str); 1] = [("PIL", "pillow")];

/// The project installed from `tree`, and the command that runs the files of the task's test patch.
pub fn install(environment: &Environment, store: &Store, task: &Task, mut tree: Tree) -> Result<CommandRun> {
    let runtime = super::runtime_serving(environment).map_err(Error::harness)?;
    let site_packages = format!("lib/python{runtime}/site-packages");
    // The official script carries on after a failed install, with what the image had installed.
    let base = Project::read(&tree.pristine(), task)?;
    // Where the bug is a patch, the project is installed before that, and never again.
    let patched = if task.bug.is_empty() { Project::read(&tree, task)? } else { None };
    let project = patched.as_ref().or(base.as_ref());
    let mut required = project.map(|project| project.requirements.clone()).unwrap_or_default();
    if let Some(base) = base.as_ref().filter(|_| environment.stated) {
        // A record's pins are the last word on what its own commit requires.
        required.retain(|requirement| !base.requirements.contains(requirement));
    }
    required.extend(environment.repairs.requirements.clone());
    let mut selection = requirements::select(&environment.spec, &required, environment.python);
    let mut missing_modules = &environment.spec.missing_modules | &selection.unmet;
    let Installed { mut sources, extras } = if environment.stated {
        let own = base.as_ref().filter(|_| environment.spec.is_exported).map(|project| normalize(&project.name));
        selection.pins.retain(|pin| Some(&pin.name) != own.as_ref());
        as_they_come::ensure(store, runtime, &selection.pins, environment.spec.is_exported)?
    } else {
        releases::ensure(store, runtime, selection.pins.iter().chain(environment.libraries(task)))?
    };
    let mut installed = extras.scripts;
    // The table's packages are known to do without their compiled parts.
    missing_modules.extend(extras.native_modules.into_iter().filter(|_| environment.stated));
    for (module, recipe) in BUILT_PACKAGES {
        if missing_modules.remove(module) {
            sources.extend(runtime::packages::ensure(store, runtime, recipe)?);
        }
    }
    for pin in environment.service_packages() {
        sources.push(packages::ensure(store, pin, Audience::Service)?.0);
    }
    let mut overlays = Vec::new();
    if let Some(build) = &environment.spec.build {
        let version = base.as_ref().map_or(&task.version, |project| &project.version);
        let extensions = Extensions { store, python: runtime, build, repo: &task.repo, version };
        let compiled = extensions.ensure(&environment.checkout(store, task)?, &mut tree)?;
        sources.extend(compiled.sources.into_iter().filter(|it| !sources.contains(it)).collect::<Vec<_>>());
        overlays.push(compiled.overlay);
        let recording = |gap| File::regular(format!("import _swegrade; _swegrade.gap('build', '{gap}')\n"));
        installed.extend(compiled.gap.map(|gap| (format!("{site_packages}/build-gap.pth").into(), recording(gap))));
    }
    installed.extend(environment.spec.missing_programs.iter().map(|name| project::missing_program(name)));
    if let Some(project) = project {
        installed.extend(project::install(&mut tree, project, environment.spec.layout, &site_packages)?);
    }
    let Command { variables, words } = test_command(environment, task, &tree, &missing_modules)?;
    Ok(CommandRun {
        python: environment.python,
        tree,
        packages: sources,
        overlays,
        installed,
        missing_modules,
        variables,
        services: services(environment, task, &site_packages),
        command: words,
        watch: None,
    })
}

/// Names the recipes that installing may follow, so that no other outdates a calibration. `None` if it compiles nothing.
pub fn recipes(environment: &Environment) -> Result<Option<String>> {
    let spec = &environment.spec;
    let to_build = spec.build.iter().flat_map(|build| build.packages.iter().chain(&build.libraries));
    let mut built = Vec::new();
    for pin in spec.packages.iter().chain(&spec.libraries).chain(to_build) {
        built.extend(Release::of(pin)?.filter(|release| environment.stated || !release.has_fallback).map(|_| pin));
    }
    let builds = environment.stated || spec.build.is_some() || !built.is_empty();
    Ok(Some(short_hash(releases::identities(built)?.join(" "))).filter(|_| builds))
}

fn test_command(
    environment: &Environment,
    task: &Task,
    tree: &Tree,
    missing_modules: &BTreeSet<String>,
) -> Result<Command> {
    let mut command = Command::parse(&environment.spec.command, &environment.directives(task));
    let activated = [("CONDA_DEFAULT_ENV", "testbed"), ("CONDA_PREFIX", PREFIX), ("PWD", "/testbed")];
    let activated = activated.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned()));
    let exported = environment.spec.variables.clone().into_iter().chain(environment.repairs.variables.clone());
    command.variables = activated.chain(exported).chain(command.variables).collect();
    if command.words.first().is_some_and(|program| program == "tox") {
        match tox::resolve(&command, &text_of(tree, "tox.ini")?.unwrap_or_default()) {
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

fn services(environment: &Environment, task: &Task, site_packages: &str) -> Vec<Service> {
    let service = |spec: &table::ServiceSpec| {
        let code = format!(
            "import sys; sys.path += '{PREFIX}/{site_packages}/{SERVICE_FOLDER}', '/opt/swegrade'; {}",
            spec.code
        );
        let command = [&format!("{PREFIX}/bin/python"), "-I", "-S", "-c", &code].map(str::to_owned).into();
        Service { command, hosts: spec.hosts.clone(), port: spec.port }
    };
    environment.service(task).into_iter().map(service).collect()
}

/// The package `name==version`, laid out as `site-packages` is.
pub fn package(store: &Store, pin: &str) -> Result<Source> {
    let pin = Pin::try_from(pin.to_owned()).map_err(Error::harness)?;
    Ok(packages::ensure(store, &pin, Audience::Tests)?.0)
}

/// Gets the trees of `tasks` into the cache, and those of their packages that need no long build.
/// One task's trouble does not keep the others from being fetched; the first is reported.
pub fn fetch(store: &Store, tasks: &[&Task]) -> Result<()> {
    let mut commits = BTreeMap::<&str, BTreeSet<&str>>::new();
    let (mut pins, mut recipes, mut results) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    let mut seen = BTreeSet::new();
    for &task in tasks {
        results.push(Environment::of(task).and_then(|environment| {
            let is_new = seen.insert((environment.fingerprint(), environment.spec.sandbox_digest.clone()));
            for pin in environment.spec.packages.iter().chain(&environment.spec.on_request).filter(|_| is_new) {
                let audience = if environment.spec.is_exported { Audience::TestsIfOffered } else { Audience::Tests };
                let is_built = if environment.stated {
                    as_they_come::recipe_among(&environment.spec.packages, pin)?.is_some()
                } else {
                    Release::of(pin)?.is_some_and(|release| !release.has_fallback)
                };
                pins.extend((!is_built && !as_they_come::is_never_usable(pin)).then(|| (pin.clone(), audience)));
            }
            pins.extend(environment.service_packages().map(|pin| (pin.clone(), Audience::Service)));
            let built = BUILT_PACKAGES.iter().filter(|(module, _)| environment.spec.missing_modules.contains(*module));
            recipes.extend(built.filter_map(|(_, recipe)| Some((runtime::runtime_for(environment.python)?, *recipe))));
            if environment.source_without_commit(store, task)?.is_none() {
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
    results.extend(recipes.into_iter().map(|(python, name)| runtime::packages::ensure(store, python, name).map(drop)));
    results.into_iter().collect()
}

/// Builds what `install` would build for the unpatched tree, so that grading needs neither the network nor the compiler.
pub fn build(store: &Store, task: &Task) -> Result<()> {
    let environment = Environment::of(task)?;
    install(&environment, store, task, environment.checkout(store, task)?).map(drop)
}

/// Builds what the table's environments install, but for their other libraries, such as Ghostscript, whose licences differ.
pub fn build_all_packages(store: &Store) -> Result<()> {
    for spec in table::all()?.iter().filter(|spec| spec.needs_native.is_some() && spec.sandbox_digest.is_some()) {
        let Some(python) = PythonVersion::parse(&spec.python).and_then(runtime::runtime_for) else { continue };
        let to_build = spec.build.iter().flat_map(|build| build.packages.iter().chain(&build.libraries));
        releases::ensure(store, python, spec.packages.iter().chain(to_build))?;
    }
    Ok(())
}
