//! Packages with compiled code, each built by its own `setup.py` from a source release that has a recipe.

use std::collections::BTreeSet;

use super::building::{self, Building, Product};
use super::packages::{self, Audience, Extras, FileMap};
use crate::backend::wasm::runtime::Release;
use crate::base::{Error, Result};
use crate::env::{Pin, PythonVersion};
use crate::store::Store;
use crate::tree::{Source, Tree, archive};

const INSTALL: &str = "setup build install_site";

/// Packages, laid out as `site-packages` is, and what they have besides.
#[derive(Default)]
pub struct Installed {
    pub sources: Vec<Source>,
    pub extras: Extras,
}

impl Installed {
    pub fn add_built(&mut self, store: &Store, python: PythonVersion, pin: &Pin, release: &Release) -> Result<()> {
        self.sources.extend(building::base_libraries(store, python)?);
        self.sources.extend(ensure(store, python, &release.libraries)?.sources);
        self.sources.push(build(store, python, pin, release)?);
        Ok(())
    }

    pub fn add_extras(&mut self, extras: Extras) {
        self.extras.scripts.extend(extras.scripts);
        self.extras.native_modules.extend(extras.native_modules);
    }

    pub fn without_repeats(mut self) -> Self {
        let mut seen = BTreeSet::new();
        self.sources.retain(|source| seen.insert(source.clone()));
        self
    }
}

/// Those that need their recipe are built now, if the cache lacks them. The others lose their compiled code.
pub fn ensure<'a>(store: &Store, python: PythonVersion, pins: impl IntoIterator<Item = &'a Pin>) -> Result<Installed> {
    let mut installed = Installed::default();
    for pin in pins {
        match Release::of(pin)?.filter(|release| !release.has_fallback) {
            Some(release) => installed.add_built(store, python, pin, &release)?,
            None => {
                let (source, extras) = packages::ensure(store, pin, Audience::Tests)?;
                installed.sources.push(source);
                installed.add_extras(extras);
            }
        }
    }
    Ok(installed.without_repeats())
}

/// A tree that workers can open for as long as its file is kept.
pub fn as_tree(files: &FileMap) -> Result<(tempfile::TempPath, Tree)> {
    let file = tempfile::NamedTempFile::new()?.into_temp_path();
    fs_err::write(&file, archive::encode(files)?)?;
    let tree = Tree::open(Source::Archive(file.to_path_buf()))?;
    Ok((file, tree))
}

/// Changes with what these would be built from, and needs none of it to be at hand.
pub fn identities<'a>(pins: impl IntoIterator<Item = &'a Pin>) -> Result<Vec<String>> {
    let mut all = Vec::new();
    for pin in pins {
        all.push(pin.to_string());
        if let Some(release) = Release::of(pin)? {
            all.extend(identities(release.build_packages.iter().chain(&release.libraries))?);
            all.push(release.digest.clone());
        }
    }
    Ok(all)
}

fn build(store: &Store, python: PythonVersion, pin: &Pin, release: &Release) -> Result<Source> {
    let name = building::entry_name(python, &format!("{}-{}", pin.name, pin.version), &identities([pin])?);
    let make = || {
        let needed = ensure(store, python, release.build_packages.iter().chain(&release.libraries))?;
        let (_file, tree) = as_tree(&release.files(store, python)?)?;
        let building = Building {
            python,
            tree,
            product: Product::Package,
            command: release.command.as_deref().unwrap_or(INSTALL),
            packages: [building::base_libraries(store, python)?, needed.sources].concat(),
            installed: needed.extras.scripts,
            variables: release.variables.clone(),
            project: &pin.name,
            is_patched: false,
            label: format!("Building {} {} for Python {python}", pin.name, pin.version),
            seconds: release.seconds,
        };
        building.run(store)?.map_or_else(|failure| Ok(Err(failure)), |built| archive::encode(&built.files).map(Ok))
    };
    building::cached(store, (&name, &[]), make)?.map_err(Error::harness)
}
