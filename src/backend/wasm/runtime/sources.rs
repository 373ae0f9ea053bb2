//! Getting the pinned sources.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bstr::BString;
use serde::Deserialize;

use super::embedded;
use crate::base::{Error, Result};
use crate::env::PythonVersion;
use crate::store::{self, Store};
use crate::tree::File;

pub const PINS: &str = "wasm/sources.toml";

pub type FileMap = BTreeMap<BString, File>;

#[derive(Deserialize)]
pub struct Pin {
    top: String,
    sha256: Vec<String>,
    #[serde(flatten)]
    origin: Origin,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Origin {
    /// With two checksums, the first is the Debian archive's and the second the makers'.
    Web { debian: String, urls: Vec<String> },
    Index {
        package: String,
        version: String,
        #[serde(default)]
        wheel: bool,
    },
}

impl Pin {
    pub fn named(name: &str) -> Result<Self> {
        let mut pins: BTreeMap<String, Self> = embedded::toml(PINS)?;
        pins.remove(name).ok_or_else(|| Error::harness(format!("runtimes/{PINS} has no entry {name}")))
    }

    pub fn of_python(python: PythonVersion) -> Result<Self> {
        Self::named(&format!("python-{python}"))
    }

    pub fn identity(&self) -> String {
        self.sha256.concat()
    }

    /// The files below `folder` (empty, or with a final slash) that `keep` accepts, by their paths from there.
    pub fn files(&self, store: &Store, folder: &str, keep: impl Fn(&str) -> bool) -> Result<FileMap> {
        let prefix = format!("{}/{folder}", self.top);
        let files = store.unpack(&self.fetch(store)?, |path| path.strip_prefix(&prefix).is_some_and(&keep))?;
        Ok(files.into_iter().filter_map(|(path, file)| Some((path.get(prefix.len()..)?.into(), file))).collect())
    }

    fn fetch(&self, store: &Store) -> Result<PathBuf> {
        let sums: Vec<&str> = self.sha256.iter().map(String::as_str).collect();
        let (Some(first), Some(last)) = (sums.first(), sums.last()) else {
            return Err(Error::harness(format!("runtimes/{PINS} has no checksum for {}", self.top)));
        };
        match &self.origin {
            Origin::Index { package, version, wheel: true } => {
                store::index::wheel_for_host(store, package, version, &sums)
            }
            Origin::Index { package, version, .. } => {
                store::index::source_release(store, package, version, Some(first))
            }
            Origin::Web { debian, urls } => {
                let mirrors: Vec<_> =
                    store::debian_mirrors().iter().map(|mirror| format!("{mirror}/{debian}")).collect();
                if mirrors.is_empty() && urls.is_empty() {
                    let remedy = "build on Debian, or import a bundle that has the packages";
                    return Err(Error::harness(format!("only Debian's mirrors keep {}; {remedy}", self.top)));
                } else if first == last {
                    return store::download(store, &[mirrors, urls.clone()].concat(), first, &self.top);
                }
                store::download(store, &mirrors, first, &self.top)
                    .or_else(|_| store::download(store, urls, last, &self.top))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_archive_on_the_web_has_two_sites() {
        let pins: BTreeMap<String, Pin> = embedded::toml(PINS).unwrap();
        let sites = pins.values().filter_map(|pin| match &pin.origin {
            Origin::Web { urls, .. } => Some(BTreeSet::from_iter(urls.iter().map(|url| url.split('/').nth(2))).len()),
            Origin::Index { .. } => None,
        });
        assert_eq!(sites.min(), Some(2));
    }
}
