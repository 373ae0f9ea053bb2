//! Packages with compiled code, built from their recipes in `runtimes/packages` and laid out as `site-packages` is.

use super::compile::{self, Given};
use super::recipe::Recipe;
use super::sources::{FileMap, Pin};
use super::{embedded, entry_name};
use crate::base::Result;
use crate::env::PythonVersion;
use crate::store::{Bucket, Store};
use crate::tree::{Source, Tree, archive};

/// Where in `site-packages` the libraries are that `dlopen` finds by name. No import can name it.
pub const LIBRARY_FOLDER: &str = "shared-libraries";

/// The package and all that it needs, built now if the cache lacks them.
pub fn ensure(store: &Store, python: PythonVersion, name: &str) -> Result<Vec<Source>> {
    let recipe = embedded::toml(&format!("packages/{name}.toml"))?;
    ensure_from(store, python, name, &recipe, FileMap::new())
}

/// `name` must tell this recipe and these files from all others.
pub fn ensure_from(
    store: &Store,
    python: PythonVersion,
    name: &str,
    recipe: &Recipe,
    files: FileMap,
) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for needed in &recipe.needs {
        sources.extend(ensure(store, python, needed)?);
    }
    let entry = entry_name(python, name, |path| path.starts_with("wasm/") || path.starts_with("packages/"));
    let path = store.get_or_make(Bucket::Packages, &entry, || {
        let given = Given { files: files.clone(), libraries: libraries_in(&sources)? };
        let mut built = compile::build(store, python, recipe, given, &format!("Building {name} for Python {python}"))?;
        for copy in &recipe.copy {
            let copied = Pin::named(&copy.from)?.files(store, &copy.folder, |path| path.ends_with(".py"))?.into_iter();
            built.extend(copied.map(|(path, file)| (format!("{}{path}", copy.to).into(), file)));
        }
        archive::encode(&built)
    })?;
    sources.push(Source::Archive(path));
    Ok(sources)
}

fn libraries_in(sources: &[Source]) -> Result<FileMap> {
    let mut libraries = FileMap::new();
    for source in sources {
        let (files, tree) = (source.open()?, Tree::open(source.clone())?);
        for folder in files.list(files.root())?.iter().filter(|entry| entry.name == LIBRARY_FOLDER) {
            for entry in files.list(folder.id)?.iter() {
                libraries
                    .extend(tree.get(format!("{LIBRARY_FOLDER}/{}", entry.name))?.map(|it| (entry.name.clone(), it)));
            }
        }
    }
    Ok(libraries)
}
