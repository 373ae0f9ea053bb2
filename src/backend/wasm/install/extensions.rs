//! The compiled code of a task's own tree, which its `setup.py` builds in place, as under `pip install -e .`.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};

use super::building::{self, Building, Built, Product};
use super::packages::FileMap;
use super::releases;
use crate::backend::PREFIX;
use crate::backend::wasm::kernel::FileQuery;
use crate::base::{Context, Error, Result};
use crate::env::PythonVersion;
use crate::env::table::Build;
use crate::judge::tamper::is_compiled_source;
use crate::store::{Bucket, Store};
use crate::tree::{File, Source, Tree, archive};

pub const BUILD_IN_PLACE: &str = "setup build_ext --inplace";
/// Where the results lie in their archive, which is mounted at `/`.
const FOLDER: &str = "testbed/";

pub struct Extensions<'a> {
    pub store: &'a Store,
    pub python: PythonVersion,
    pub build: &'a Build,
    pub repo: &'a str,
    /// What setuptools_scm would find in the history.
    pub version: &'a str,
}

/// What the unpatched tree's build made, and how a patch changes that.
pub struct Compiled {
    pub sources: Vec<Source>,
    pub overlay: Source,
    /// Why the patched tree's own build is not wholly what runs.
    pub gap: Option<&'static str>,
}

impl Extensions<'_> {
    /// Builds `base`, and `tree` too if it differs in something that the build reads. Its new libraries go into it.
    pub fn ensure(&self, base: &Tree, tree: &mut Tree) -> Result<Compiled> {
        let (overlay, questions) = self.cached(base, false)?.map_err(Error::harness)?;
        let libraries = releases::ensure(self.store, self.python, &self.build.libraries)?.sources;
        let sources = [building::base_libraries(self.store, self.python)?, libraries].concat();
        let mut compiled = Compiled { sources, overlay, gap: None };
        if !matters(base, tree, &questions)? {
            return Ok(compiled);
        }
        // The official script carries on after a failed build, with what the image had built.
        let Ok((rebuilt, _)) = self.cached(tree, true)? else {
            return Ok(Compiled { gap: Some("of the patched tree"), ..compiled });
        };
        let (before, after) = (Tree::open(compiled.overlay.clone())?, Tree::open(rebuilt)?);
        for path in after.paths_under("")? {
            match after.get(&path)? {
                file if file == before.get(&path)? => {}
                // As a file of the tree, it is the patch's own code to the witness.
                file if path.ends_with(b".so") => tree.set(&path[FOLDER.len()..], file)?,
                // Python that a patch generates would be in no diff, and so escape review.
                _ => compiled.gap = Some("of other files than libraries"),
            }
        }
        Ok(compiled)
    }

    fn cached(&self, tree: &Tree, is_patched: bool) -> Result<Result<(Source, BTreeSet<FileQuery>), String>> {
        let Build { packages, libraries, variables, settings, .. } = self.build;
        let mut inputs = releases::identities(packages.iter().chain(libraries))?;
        inputs.push(format!("{} {} {variables:?} {settings:?}", tree.fingerprint(), self.version));
        let name = building::entry_name(self.python, self.repo, &inputs);
        let asked = format!("{name}.questions");
        let made = building::cached(self.store, (&name, &[&asked]), || match self.build(tree, is_patched)? {
            Ok(Built { files, questions }) => {
                self.store.write(Bucket::Packages, &asked, &postcard::to_stdvec(&questions).context(&asked)?)?;
                let files = files.into_iter().map(|(path, file)| (format!("{FOLDER}{path}").into(), file));
                archive::encode(&files.collect()).map(Ok)
            }
            Err(failure) => Ok(Err(failure)),
        })?;
        let questions = self.store.read(Bucket::Packages, &asked).and_then(|it| postcard::from_bytes(&it).ok());
        Ok(made.and_then(|source| Ok((source, questions.ok_or_else(|| format!("{asked} is damaged"))?))))
    }

    fn build(&self, tree: &Tree, is_patched: bool) -> Result<Result<Built, String>> {
        let Build { packages, libraries, variables, settings, seconds } = self.build;
        let needed = releases::ensure(self.store, self.python, packages.iter().chain(libraries))?;
        let settings = settings.iter().map(|(name, text)| (format!("etc/{name}").into(), File::regular(text.clone())));
        let variables = variables.iter().map(|(name, value)| (name.clone(), value.replace("$PREFIX", PREFIX)));
        let building = Building {
            python: self.python,
            tree: tree.clone(),
            product: Product::Extensions,
            command: BUILD_IN_PLACE,
            packages: [building::base_libraries(self.store, self.python)?, needed.sources].concat(),
            installed: FileMap::from_iter(needed.extras.scripts.into_iter().chain(settings)),
            variables: variables.chain([("SETUPTOOLS_SCM_PRETEND_VERSION".into(), self.version.into())]).collect(),
            project: self.repo,
            is_patched,
            label: format!("Building {} at {}", self.repo, &tree.fingerprint().to_hex()[..8]),
            seconds: *seconds,
        };
        building.run(self.store)
    }
}

/// Whether `tree` differs from `base` in a file that the build of `base` read, looked for, or might have found.
fn matters(base: &Tree, tree: &Tree, asked: &BTreeSet<FileQuery>) -> Result<bool> {
    let paths: BTreeSet<&BString> = base.edits().keys().chain(tree.edits().keys()).collect();
    for path in paths {
        let (before, after) = (base.get(path)?, tree.get(path)?);
        let is_noticed = if before.is_some() && after.is_some() {
            asked.contains(&FileQuery::content_of(path))
        } else {
            asked.contains(&FileQuery::entry_of(path)) || is_compiled_source(&path.to_str_lossy())
        };
        if before != after && is_noticed {
            return Ok(true);
        }
    }
    Ok(false)
}
