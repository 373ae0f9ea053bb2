//! The recipes in `runtimes/releases`, for source releases that build themselves in a guest.
//!
//! A file's top-level keys hold for each `[[release]]`, whose lists and tables add to them and whose other keys replace them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::Deserialize;

use super::sources::{self, FileMap};
use super::{edits, embedded};
use crate::base::{Context, Error, Result, locked};
use crate::env::table::merged;
use crate::env::{Pin, PythonVersion, without_top_folder};
use crate::store::{self, Store};
use crate::tree::File;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Release {
    version: String,
    /// Of the source release in the package index, unless `source` says where it is.
    sha256: String,
    source: Option<sources::Pin>,
    /// What is installed while it builds.
    pub build_packages: Vec<Pin>,
    /// Other recipes, whose libraries are there both then and at run time.
    pub libraries: Vec<Pin>,
    pub variables: BTreeMap<String, String>,
    /// A shell line that leaves the result in `$SITE`.
    pub command: Option<String>,
    /// Roughly how long it takes on one core, for the progress bar.
    pub seconds: u64,
    /// The package works without its compiled code, and the table's environments are known to do with that.
    pub has_fallback: bool,
    edits: Vec<String>,
    /// Text to add to the source, by path.
    files: BTreeMap<String, String>,
    #[serde(skip)]
    name: String,
    /// A hash of all the above.
    #[serde(skip)]
    pub digest: String,
}

impl Release {
    /// `None` if there is no recipe for this version.
    pub fn of(pin: &Pin) -> Result<Option<Arc<Self>>> {
        // Every pin of every task is asked for.
        static KNOWN: Mutex<BTreeMap<String, Result<Vec<Arc<Release>>>>> = Mutex::new(BTreeMap::new());
        let read = || Ok(Self::all_of(&pin.name)?.into_iter().map(Arc::new).collect());
        let releases = locked(&KNOWN).entry(pin.name.clone()).or_insert_with(read).clone()?;
        Ok(releases.into_iter().find(|release| release.version == pin.version))
    }

    fn all_of(name: &str) -> Result<Vec<Self>> {
        let path = format!("releases/{name}.toml");
        if !embedded::has(&path) {
            return Ok(Vec::new());
        }
        let mut shared: toml::Table = embedded::toml(&path)?;
        let releases: Vec<toml::Table> =
            shared.remove("release").map_or(Ok(Vec::new()), |it| it.try_into()).context(&path)?;
        let complete = |release| {
            let mut keys = merged(&shared, release);
            let release: Self = keys.clone().try_into().context(&path)?;
            keys.remove("seconds");
            let digest = blake3::hash(&serde_json::to_vec(&keys).context(&path)?).to_string();
            Ok(Self { name: name.to_owned(), digest, ..release })
        };
        releases.into_iter().map(complete).collect()
    }

    /// The source, with the recipe's changes.
    pub fn files(&self, store: &Store, python: PythonVersion) -> Result<FileMap> {
        let mut files = match &self.source {
            Some(source) => source.files(store, "", |_| true)?,
            None => {
                let path = store::index::source_release(store, &self.name, &self.version, Some(&self.sha256))?;
                without_top_folder(store.unpack(&path, |_| true)?)
            }
        };
        if files.is_empty() {
            return Err(Error::harness(format!("the source of {} {} is empty", self.name, self.version)));
        }
        for text in &self.edits {
            edits::apply(edits::parse(&format!("runtimes/releases/{}.toml", self.name), text, python), &mut files)?;
        }
        files.extend(self.files.iter().map(|(path, text)| (path.as_str().into(), File::regular(text.clone()))));
        Ok(files)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_recipe_is_pinned_and_names_only_libraries_that_have_one() {
        let names = embedded::files("releases/").into_keys().filter_map(|name| name.strip_suffix(".toml"));
        let releases = Vec::from_iter(names.flat_map(|name| Release::all_of(name).unwrap()));
        assert!(releases.iter().any(|release| release.name == "numpy"));
        for release in &releases {
            let name = format!("{} {}", release.name, release.version);
            assert!(release.source.is_some() != (release.sha256.len() == 64) && release.seconds > 0, "{name}");
        }
        let of_tables = crate::env::table::all().unwrap().iter().flat_map(|spec| &spec.libraries);
        for library in releases.iter().flat_map(|release| &release.libraries).chain(of_tables) {
            assert!(Release::of(library).unwrap().is_some(), "{library}");
        }
    }
}
