//! The layers of a task's image, from the most widely shared to the task's own.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::context::Context;
use super::{conda, short_hash};
use crate::base::Result;
use crate::env::image::Contents;
use crate::env::{Environment, Pin};
use crate::store::index::linux::{self, Target};
use crate::store::pack::Objects;
use crate::store::{self, Store};
use crate::task::Task;
use crate::tree::{Source, Tree};

const SYSTEM_PACKAGES: &str = include_str!("../../../images/system-packages.txt");
const ACTIVATE: &str = include_str!("../../../images/activate");
const PATH: &str = "/opt/miniconda3/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub type Variables = BTreeMap<String, String>;

#[derive(Clone)]
pub enum Layer {
    /// Debian packages.
    System(Vec<String>),
    /// Python, and whatever else comes from conda-forge.
    Conda(Vec<String>),
    /// Python packages.
    Environment(Contents),
    Task {
        task: Box<Task>,
        environment: Environment,
        contents: Contents,
        cflags: Option<String>,
    },
}

pub fn layers(task: &Task, environment: &Environment, cflags: Option<String>) -> Result<Vec<Layer>> {
    let contents = environment.image_contents(task)?;
    let mut layers = vec![Layer::System(SYSTEM_PACKAGES.lines().map(str::to_owned).collect())];
    if !contents.system_packages.is_empty() {
        layers.push(Layer::System(contents.system_packages.clone()));
    }
    layers.push(Layer::Conda(contents.conda.clone()));
    layers.push(Layer::Environment(contents.clone()));
    layers.push(Layer::Task { task: task.clone().into(), environment: environment.clone(), contents, cflags });
    Ok(layers)
}

pub fn inputs_of(contents: &Contents) -> Value {
    let Contents { system_packages, conda, packages, build_packages, variables, files, submodules, .. } = contents;
    let pins = [packages, build_packages].map(|pins| pins.iter().map(Pin::to_string).collect::<Vec<_>>());
    json!([system_packages, conda, pins, variables, files, submodules])
}

impl Layer {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::System(_) => "system",
            Self::Conda(_) => "conda",
            Self::Environment(_) => "environment",
            Self::Task { .. } => "task",
        }
    }

    pub fn script(&self) -> &'static str {
        match self {
            Self::System(_) => include_str!("../../../images/system.sh"),
            Self::Conda(_) => include_str!("../../../images/conda.sh"),
            Self::Environment(_) => include_str!("../../../images/environment.sh"),
            Self::Task { .. } => include_str!("../../../images/task.sh"),
        }
    }

    /// A hash of all that goes into the layer, given the id of the image below it.
    pub fn key(&self, parent: &str) -> String {
        let inputs = match self {
            Self::System(_) => Value::Null,
            Self::Conda(specs) => json!([specs, ACTIVATE]),
            Self::Environment(contents) => inputs_of(contents),
            Self::Task { task, environment, .. } => super::local_name(task, environment).into(),
        };
        short_hash(&(parent, self.script(), self.arguments(), self.image_variables(), inputs))
    }

    /// What the script reads from its environment.
    pub fn arguments(&self) -> Variables {
        match self {
            Self::System(packages) => variables([("PACKAGES", packages.join(" "))]),
            Self::Conda(_) | Self::Environment(_) => Variables::new(),
            Self::Task { task, environment, contents, .. } => variables([
                ("INSTALL", environment.install_line().to_owned()),
                ("TAG", release_tag(&task.version).unwrap_or_default()),
                ("SUBMODULES", Vec::from_iter(contents.submodules.keys().cloned()).join(" ")),
            ]),
        }
    }

    /// What stays set in the image.
    pub fn image_variables(&self) -> Variables {
        match self {
            Self::System(_) => variables([("TZ", "Etc/UTC".to_owned())]),
            Self::Conda(_) => variables([("PATH", PATH.to_owned())]),
            Self::Environment(contents) => contents.variables.clone(),
            Self::Task { cflags: Some(flags), .. } => variables(["CFLAGS", "CXXFLAGS"].map(|it| (it, flags.clone()))),
            Self::Task { cflags: None, .. } => Variables::new(),
        }
    }

    /// Downloads what the script needs, and puts it where the script looks.
    pub fn gather(&self, store: &Store, target: Target, context: &mut Context) -> Result<()> {
        match self {
            Self::System(_) => Ok(()),
            Self::Conda(specs) => {
                context.add("activate", ACTIVATE.as_bytes())?;
                conda::gather(store, specs, target.processor, context)
            }
            Self::Environment(contents) => {
                for (folder, pins) in [("packages", &contents.packages), ("offered", &contents.build_packages)] {
                    for pin in pins {
                        let (filename, path) = linux::release(store, &pin.name, &pin.version, target)?;
                        context.add_download(folder, &filename, &path)?;
                    }
                }
                contents.files.iter().try_for_each(|(path, text)| context.add(&format!("files{path}"), text.as_bytes()))
            }
            Self::Task { task, environment, contents, .. } => {
                gather_tree(store, &environment.checkout(store, task)?, &contents.submodules, context)
            }
        }
    }
}

fn gather_tree(store: &Store, tree: &Tree, submodules: &BTreeMap<String, String>, context: &mut Context) -> Result<()> {
    if let Source::Git { objects, commit } = tree.source() {
        let links = add_commit(context, "repository", objects, commit)?;
        for (path, repo) in submodules {
            let missing = || crate::base::Error::harness(format!("the commit {commit} has no submodule {path}"));
            let source = store::commit_source(store, repo, links.get(path).ok_or_else(missing)?)?;
            if let Source::Git { objects, commit } = &source {
                add_commit(context, &format!("submodules/{path}"), objects, commit)?;
            }
        }
    } else {
        let pristine = tree.pristine();
        for path in pristine.paths_under("")? {
            pristine.get(&path)?.map(|file| context.add_file("tree", &path, &file)).transpose()?;
        }
    }
    for (path, file) in tree.edits() {
        file.as_ref().map(|file| context.add_file("edits", path, file)).transpose()?;
    }
    Ok(())
}

/// Adds one commit and its tree, and nothing else of the repository. Gives its submodules' commits.
fn add_commit(context: &mut Context, folder: &str, objects: &Path, commit: &str) -> Result<BTreeMap<String, String>> {
    let (objects, mut pack) = (Objects::of(&[(objects.into(), vec![commit.into()])].into())?, Vec::new());
    objects.write(&mut pack, |_, _| {})?;
    context.add(&format!("{folder}/pack"), &pack)?;
    context.add(&format!("{folder}/commit"), format!("{commit}\n").as_bytes())?;
    Ok(objects.submodules)
}

fn variables<const N: usize>(pairs: [(&str, String); N]) -> Variables {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// `7.2` gives `v7.2.0`, from which setuptools_scm derives `7.2.1.dev1`, much as the sandbox does.
pub(super) fn release_tag(version: &str) -> Option<String> {
    let numbers = version.trim_start_matches('v').split('.').map(|part| part.parse::<u32>().ok());
    let mut numbers: Vec<_> = numbers.map(|number| Some(number?.to_string())).collect::<Option<_>>()?;
    numbers.resize(numbers.len().max(3), "0".to_owned());
    Some(format!("v{}", numbers.join(".")))
}
