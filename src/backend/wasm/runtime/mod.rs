//! Building CPython for the sandbox from pinned sources. `runtimes/` says what is built; this folder does it.

mod compile;
mod compiler;
pub mod developer;
mod edits;
mod embedded;
pub mod packages;
mod recipe;
mod releases;
mod root;
mod sources;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Mutex;

pub use self::compiler::Compiler;
pub use self::recipe::GuestFlags;
pub use self::releases::Release;
use crate::base::{Error, Result, locked};
use crate::env::PythonVersion;
use crate::store::{Bucket, Store};
use crate::tree::{Source, archive};

/// Raise this when a change to the builder itself changes what it builds.
const BUILDER_VERSION: u32 = 3;

/// The Pythons that are built, each with the official versions that it serves.
pub const RUNTIMES: [(PythonVersion, RangeInclusive<u8>); 3] =
    [(PythonVersion(9), 5..=9), (PythonVersion(11), 10..=11), (PythonVersion(13), 12..=13)];

pub fn runtime_for(official: PythonVersion) -> Option<PythonVersion> {
    RUNTIMES.into_iter().find_map(|(python, served)| served.contains(&official.0).then_some(python))
}

pub struct Built {
    pub wasm: PathBuf,
    /// Mounted at the guest's `/`.
    pub root: Source,
}

/// One of [`RUNTIMES`], built now if the cache lacks it.
pub fn ensure(store: &Store, python: PythonVersion) -> Result<Built> {
    if runtime_for(python) != Some(python) {
        return Err(Error::harness(format!("there is no wasm runtime of Python {python}")));
    }
    let root =
        store.get_or_make(Bucket::Runtimes, &root_name(python), || archive::encode(&root::files(store, python)?))?;
    let wasm = store.get_or_make(Bucket::Runtimes, &wasm_name(python), || build_interpreter(store, python))?;
    Ok(Built { wasm, root: Source::Archive(root) })
}

fn build_interpreter(store: &Store, python: PythonVersion) -> Result<Vec<u8>> {
    let (recipe, label) = (embedded::toml("wasm/recipe.toml")?, format!("Building Python {python}"));
    let wasm =
        compile::build(store, python, &recipe, Default::default(), &label)?.remove(recipe::INTERPRETER.as_bytes());
    wasm.map(|wasm| wasm.content.into()).ok_or_else(|| Error::harness("the recipe makes no interpreter"))
}

pub fn is_built(store: &Store, python: PythonVersion) -> bool {
    [wasm_name(python), root_name(python)].iter().all(|name| store.path(Bucket::Runtimes, name).exists())
}

/// Names what the runtime and its packages are built from, alike on every machine.
///
/// Recipes are left to the environments that use them, and the compiler's front ends count only if a guest `builds`.
pub fn identity(python: PythonVersion, builds: bool) -> String {
    // It hashes all of the sources, and is asked for every task.
    static KNOWN: Mutex<BTreeMap<(PythonVersion, bool), String>> = Mutex::new(BTreeMap::new());
    let is_input = |path: &str| {
        !["typings/", "releases/"].iter().any(|it| path.starts_with(it)) && (builds || !path.starts_with("developer/"))
    };
    let name = || format!("{} {}", wasm_name(python), entry_name(python, "root", is_input));
    locked(&KNOWN).entry((python, builds)).or_insert_with(name).clone()
}

/// CPython's own tests, laid out as site-packages.
#[cfg(test)]
pub fn test_suite(store: &Store, python: PythonVersion) -> Result<Source> {
    let name = entry_name(python, "tests", |path| path == sources::PINS);
    let is_test = |path: &str| {
        path.starts_with("test/") || ["sqlite3/test/", "ctypes/test/"].iter().any(|it| path.starts_with(it))
    };
    let files = || sources::Pin::of_python(python)?.files(store, "Lib/", is_test);
    store.get_or_make(Bucket::Runtimes, &name, || archive::encode(&files()?)).map(Source::Archive)
}

/// Builds a recipe of a test's own.
#[cfg(test)]
pub fn test_package(store: &Store, python: PythonVersion, recipe: &str, files: &[(&str, &'static str)]) -> Vec<Source> {
    let name = format!("test-{}", &blake3::hash(format!("{recipe}{files:?}").as_bytes()).to_hex()[..16]);
    let files = files.iter().map(|(path, text)| ((*path).into(), crate::tree::File::regular(*text))).collect();
    packages::ensure_from(store, python, &name, &toml::from_str(recipe).unwrap(), files).unwrap()
}

fn wasm_name(python: PythonVersion) -> String {
    entry_name(python, "wasm", |path| path.starts_with("wasm/"))
}

fn root_name(python: PythonVersion) -> String {
    entry_name(python, "root", |path| {
        [sources::PINS, "edits/", "root/", "stdlib/"].iter().any(|it| path.starts_with(it))
    })
}

/// Names a cache entry after the files of `runtimes/` that it is made from.
fn entry_name(python: PythonVersion, extension: &str, is_input: impl Fn(&str) -> bool) -> String {
    let inputs = embedded::files("").into_iter().filter(|(path, _)| is_input(path));
    let mut hasher = blake3::Hasher::new();
    hasher.update(&BUILDER_VERSION.to_le_bytes());
    for (path, content) in inputs {
        hasher.update(path.as_bytes()).update(blake3::hash(content).as_bytes());
    }
    format!("python-{python}-{}.{extension}", &hasher.finalize().to_hex()[..16])
}
