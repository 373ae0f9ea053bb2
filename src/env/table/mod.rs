//! The table of environments: the `.toml` files in this folder, one for each repository.
//!
//! A file's top-level keys hold for all of its groups. A group's lists and tables add to them, and its other keys replace them.
//! A `[[sandbox]]` entry adds to some versions in the same way, and `[[image]]` entries say what a locally built image
//! holds besides. Neither is part of the fingerprint by which stored runs resume.
//!
//! A group that is `like` an earlier version starts from that one's keys, and its pins replace those of the same package.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use serde::Deserialize;

use super::Pin;
use super::image::Contents;
use crate::base::{Context, Error, Result};

const FILES: [&str; 12] = [
    include_str!("astropy.toml"),
    include_str!("django.toml"),
    include_str!("flask.toml"),
    include_str!("matplotlib.toml"),
    include_str!("pylint.toml"),
    include_str!("pytest.toml"),
    include_str!("requests.toml"),
    include_str!("scikit-learn.toml"),
    include_str!("seaborn.toml"),
    include_str!("sphinx.toml"),
    include_str!("sympy.toml"),
    include_str!("xarray.toml"),
];

/// What the official image holds and does for some versions of a repository.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    pub repo: String,
    pub versions: Vec<String>,
    pub python: String,
    pub parser: String,
    /// The compiled code without which no test of the repository runs.
    pub needs_native: Option<String>,
    pub packages: Vec<Pin>,
    /// Compiled libraries and programs, by the names of their recipes. No image or release bundle has them.
    pub libraries: Vec<Pin>,
    /// The test files that use `libraries`, so that other tasks are spared their build. If there are none, all do.
    pub library_users: Vec<String>,
    /// Set if the project has compiled code of its own.
    pub build: Option<Build>,
    /// What pip picks when the tree requires something that `packages` does not satisfy.
    pub on_request: Vec<Pin>,
    /// Import names of official packages that are left out.
    pub missing_modules: BTreeSet<String>,
    /// Official programs that must exist for the project to be imported, though they may fail. Running one is a gap.
    pub missing_programs: Vec<String>,
    pub edits: Vec<Edit>,
    /// Shell lines of the official script that have no counterpart in the sandbox.
    pub prepare: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub install: Option<String>,
    pub layout: Layout,
    pub command: String,
    pub directives: Directives,
    pub service: Option<ServiceSpec>,
    /// For the results of the sandbox, each naming something in which it is not the official image.
    pub flags: Vec<String>,
    /// These three are as a record states them.
    #[serde(skip)]
    pub test_files: Vec<String>,
    #[serde(skip)]
    pub is_exported: bool,
    #[serde(skip)]
    pub ignores_exit_status: bool,
    /// A hash of the group's keys.
    #[serde(skip)]
    pub digest: String,
    /// A hash of its `[[sandbox]]` entry. With one, the sandbox has what `needs_native` names.
    #[serde(skip)]
    pub sandbox_digest: Option<String>,
    /// The `[[image]]` entries of the whole file.
    #[serde(skip)]
    pub image: Arc<[Contents]>,
}

/// What the project's own `setup.py` needs in order to compile its extensions.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Build {
    /// All that is installed while it runs.
    pub packages: Vec<Pin>,
    pub libraries: Vec<Pin>,
    pub variables: BTreeMap<String, String>,
    /// Settings that it reads, by path below `$PREFIX/etc`, as `variables` may spell it.
    pub settings: BTreeMap<String, String>,
    /// Roughly how long it takes on one core, for the progress bar.
    pub seconds: u64,
}

/// The image's change to a file: `new` for the first `old` of each line, as sed does it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    pub file: String,
    pub old: String,
    pub new: String,
    /// A file that holds this text is left alone.
    pub unless: Option<String>,
}

/// How the install step makes the project importable.
#[derive(Debug, Default, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// As pip 24 does it: an editable wheel if there is a `pyproject.toml`, and otherwise `Develop`.
    #[default]
    Editable,
    /// As `setup.py develop` does it.
    Develop,
    Copy,
}

/// How the test patch's files are named to the test command.
#[derive(Debug, Default, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Directives {
    #[default]
    Paths,
    /// Dotted names, relative to `tests/`.
    Modules,
    /// As paths. A task with no test patch runs the files that its lists name.
    Listed,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServiceSpec {
    pub hosts: Vec<String>,
    pub port: u16,
    /// Python that runs the server.
    pub code: String,
    /// The test files that call it. If there are none, all do.
    #[serde(default)]
    pub callers: Vec<String>,
    /// Seen by the server alone.
    #[serde(default)]
    pub packages: Vec<Pin>,
}

pub fn all() -> Result<&'static [Arc<Spec>]> {
    static TABLE: LazyLock<Result<Vec<Arc<Spec>>>> =
        LazyLock::new(|| Ok(FILES.into_iter().map(parse).collect::<Result<Vec<_>>>()?.concat()));
    TABLE.as_deref().map_err(Clone::clone)
}

pub fn find(repo: &str, version: &str) -> Result<Arc<Spec>> {
    let of_repo: Vec<_> = all()?.iter().filter(|spec| spec.repo.eq_ignore_ascii_case(repo)).collect();
    if let Some(&spec) = of_repo.iter().find(|spec| spec.versions.iter().any(|known| known == version)) {
        return Ok(spec.clone());
    }
    let known: Vec<_> = of_repo.iter().flat_map(|spec| &spec.versions).map(String::as_str).collect();
    let known = if known.is_empty() { String::new() } else { format!(" (only for {})", known.join(", ")) };
    Err(Error::harness(format!(
        "no environment is known for version {version:?} of {repo}{known}; \
         give the record an `environment`, as docs/guides/own-repository.md describes"
    )))
}

fn parse(text: &str) -> Result<Vec<Arc<Spec>>> {
    const READING: &str = "reading the table of environments";
    let mut shared: toml::Table = text.parse().context(READING)?;
    let groups: Vec<toml::Table> = shared.remove("group").map_or(Ok(Vec::new()), |g| g.try_into()).context(READING)?;
    let image: Vec<Contents> = shared.remove("image").map_or(Ok(Vec::new()), |i| i.try_into()).context(READING)?;
    let image = Arc::<[Contents]>::from(image);
    let additions: Vec<toml::Table> =
        shared.remove("sandbox").map_or(Ok(Vec::new()), |s| s.try_into()).context(READING)?;
    let digest_of = |keys: &toml::Table| Ok(blake3::hash(&serde_json::to_vec(keys).context(READING)?).to_string());
    let mut specs = Vec::new();
    for keys in completed(&shared, groups)? {
        let digest: Result<String> = digest_of(&keys);
        let mut left = versions_in(&keys);
        for addition in additions.iter().map(Some).chain([None]) {
            let is_meant = |version: &mut String| addition.is_none_or(|it| versions_in(it).contains(version));
            let versions = Vec::from_iter(left.extract_if(.., is_meant));
            if !versions.is_empty() {
                let spec = merged(&keys, addition.cloned().unwrap_or_default()).try_into().context(READING)?;
                let (digest, sandbox_digest) = (digest.clone()?, addition.map(digest_of).transpose()?);
                specs.push(Arc::new(Spec { versions, digest, sandbox_digest, image: image.clone(), ..spec }));
            }
        }
    }
    Ok(specs)
}

/// Each group with the keys that it inherits.
fn completed(shared: &toml::Table, groups: Vec<toml::Table>) -> Result<Vec<toml::Table>> {
    let mut complete = Vec::new();
    for mut group in groups {
        let Some(toml::Value::String(like)) = group.remove("like") else {
            complete.push(merged(shared, group));
            continue;
        };
        let earlier = complete.iter().find(|keys| versions_in(keys).contains(&like)).cloned();
        let mut keys =
            earlier.ok_or_else(|| Error::harness(format!("a group is like {like}, and no earlier one is that")))?;
        keys.remove("versions");
        let name = |pin: &toml::Value| Some(pin.as_str()?.split_once("==")?.0.to_owned());
        let own = Vec::from_iter(group.get("packages").and_then(toml::Value::as_array).into_iter().flatten().map(name));
        if let Some(toml::Value::Array(pins)) = keys.get_mut("packages") {
            pins.retain(|pin| !own.contains(&name(pin)));
        }
        complete.push(merged(&keys, group));
    }
    Ok(complete)
}

fn versions_in(keys: &toml::Table) -> Vec<String> {
    keys.get("versions").and_then(|versions| versions.clone().try_into().ok()).unwrap_or_default()
}

/// The lists and tables of `own` add to those of `shared`, and its other keys replace them.
pub fn merged(shared: &toml::Table, own: toml::Table) -> toml::Table {
    let mut keys = shared.clone();
    for (key, value) in own {
        match (keys.get_mut(&key), value) {
            (Some(toml::Value::Array(list)), toml::Value::Array(more)) => list.extend(more),
            (Some(toml::Value::Table(table)), toml::Value::Table(more)) => *table = merged(table, more),
            (_, value) => drop(keys.insert(key, value)),
        }
    }
    keys
}
