//! What a locally built image holds: the sandbox's packages, and what the table's `[[image]]` entries add.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::{Environment, Pin};
use crate::base::{Context, Error, Result};
use crate::task::Task;

/// One `[[image]]` entry, or the sum of those that apply to a task.
#[derive(Debug, Default, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Contents {
    /// All versions, if empty.
    pub(super) versions: Vec<String>,
    /// Debian's names.
    pub system_packages: Vec<String>,
    /// From conda-forge, as `name` or `name=version`.
    pub conda: Vec<String>,
    pub packages: Vec<Pin>,
    /// Not installed, but there for pip to find.
    pub build_packages: Vec<Pin>,
    pub variables: BTreeMap<String, String>,
    /// Text by absolute path.
    pub files: BTreeMap<String, String>,
    /// The repository of each submodule that the install step needs, by its path.
    pub submodules: BTreeMap<String, String>,
}

impl Contents {
    /// A later entry's release of a package replaces an earlier one's.
    fn add(&mut self, more: &Self) {
        let conda_name = |spec: &str| spec.split('=').next().map(str::to_owned);
        self.conda.retain(|old| more.conda.iter().all(|new| conda_name(new) != conda_name(old)));
        self.packages.retain(|old| more.packages.iter().all(|new| new.name != old.name));
        extend_sorted(&mut self.system_packages, &more.system_packages);
        extend_sorted(&mut self.conda, &more.conda);
        extend_sorted(&mut self.packages, &more.packages);
        extend_sorted(&mut self.build_packages, &more.build_packages);
        self.variables.extend(more.variables.clone());
        self.files.extend(more.files.clone());
        self.submodules.extend(more.submodules.clone());
    }

    fn add_those_for(&mut self, version: &str, entries: &[Self]) {
        let applies = |entry: &&Self| entry.versions.is_empty() || entry.versions.iter().any(|it| it == version);
        entries.iter().filter(applies).for_each(|entry| self.add(entry));
    }
}

/// Equal sets give equal lists, and so share a layer.
fn extend_sorted<T: Clone + Ord>(list: &mut Vec<T>, more: &[T]) {
    list.extend_from_slice(more);
    list.sort();
    list.dedup();
}

fn pythons() -> Result<&'static [Contents]> {
    #[derive(Deserialize)]
    struct File {
        image: Vec<Contents>,
    }
    static FILE: LazyLock<Result<File>> =
        LazyLock::new(|| toml::from_str(include_str!("../../images/pythons.toml")).context("reading pythons.toml"));
    FILE.as_ref().map(|file| file.image.as_slice()).map_err(Clone::clone)
}

impl Environment {
    pub fn image_contents(&self, task: &Task) -> Result<Contents> {
        let packages = match &task.environment {
            // The spec lacks those that the sandbox has built in.
            Some(stated) => stated.packages.iter().filter_map(|pin| Pin::try_from(pin.clone()).ok()).collect(),
            None => self.spec.packages.clone(),
        };
        let conda = vec!["pip".to_owned(), format!("python={}", self.python)];
        let (mut contents, to_build) = (Contents::default(), self.spec.build.iter().filter(|_| self.stated));
        contents.add(&Contents {
            conda,
            packages,
            build_packages: self.spec.on_request.iter().chain(to_build.flat_map(|it| &it.packages)).cloned().collect(),
            ..Contents::default()
        });
        contents.add_those_for(&self.python.to_string(), pythons()?);
        contents.add_those_for(&task.version, &self.spec.image);
        if contents.packages.is_empty() && !self.stated {
            return Err(Error::harness(format!(
                "no pins are known for version {:?} of {}; pull its official image, \
                 or give the record an `environment`, as docs/guides/own-repository.md describes",
                task.version, task.repo
            )));
        }
        Ok(contents)
    }

    /// The shell line that installs the project from `/testbed`.
    pub fn install_line(&self) -> &str {
        self.spec.install.as_deref().unwrap_or("python -m pip install -e .")
    }
}

#[cfg(test)]
mod tests {
    use super::super::table;
    use super::*;

    #[test]
    fn later_entries_replace_releases_and_add_to_the_rest() {
        let entry = |text| toml::from_str::<Contents>(text).unwrap();
        let entries = [
            entry("conda = ['python=3.9', 'x']\npackages = ['b==1', 'a==1']\nbuild_packages = ['c==1']"),
            entry("versions = ['2']\nconda = ['python=3.9.1']\npackages = ['A==2']\nbuild_packages = ['c==2']"),
            entry("versions = ['3']\npackages = ['other==1']"),
        ];
        let mut sum = Contents::default();
        sum.add_those_for("2", &entries);
        let expected = "conda = ['python=3.9.1', 'x']\npackages = ['a==2', 'b==1']\nbuild_packages = ['c==1', 'c==2']";
        assert_eq!(sum, entry(expected));
    }

    #[test]
    fn entries_name_only_versions_of_their_own_repository() {
        for spec in table::all().unwrap() {
            for version in spec.image.iter().flat_map(|entry| &entry.versions) {
                let repo = &spec.repo;
                assert!(
                    table::find(repo, version).is_ok(),
                    "an image entry of {repo} names {version}, which its table lacks"
                );
            }
        }
    }
}
