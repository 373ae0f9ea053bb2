//! The packages of an environment that nobody has prepared for the sandbox. Compiled code never stops a task.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bstr::{BString, ByteSlice};

use super::building::{self, Building, Product};
use super::packages::{self, Audience, FileMap};
use super::releases::{self, Installed};
use crate::backend::wasm::runtime::Release;
use crate::base::Result;
use crate::env::project::module_name;
use crate::env::{Pin, PythonVersion, without_top_folder};
use crate::store::{Bucket, Store, index};
use crate::tree::{Source, Tree, archive};

/// How the names begin of large packages that can do nothing without their compiled code. They are not downloaded.
const NEVER_USABLE: [&str; 9] =
    ["jaxlib", "llvmlite", "nvidia-", "onnxruntime", "opencv-", "pyarrow", "tensorflow", "torch", "triton"];
/// Past these, a package is no plain extension, and needs a recipe.
const MOST_MODULES: usize = 4;
const MOST_C_FILES: usize = 40;
const OTHER_BUILDS: [&str; 7] = ["Cargo.toml", "meson.build", "CMakeLists.txt", "configure", ".cpp", ".cc", ".f90"];
const BUILD_TOOL: &str = "setuptools==80.9.0";

pub fn is_never_usable(pin: &Pin) -> bool {
    NEVER_USABLE.iter().any(|start| pin.name.starts_with(start))
}

/// If `is_exported`, a pin that the index lacks is left out. `extras` names all modules that are.
pub fn ensure(store: &Store, python: PythonVersion, pins: &[Pin], is_exported: bool) -> Result<Installed> {
    let mut installed = Installed::default();
    for pin in pins {
        if is_never_usable(pin) {
            installed.extras.native_modules.insert(module_name(&pin.name));
        } else if let Some(release) = recipe_among(pins, pin)? {
            installed.add_built(store, python, pin, &release)?;
        } else {
            let audience = if is_exported { Audience::TestsIfOffered } else { Audience::Tests };
            let (source, mut extras) = packages::ensure(store, pin, audience)?;
            installed.sources.push(source);
            if (1..=MOST_MODULES).contains(&extras.native_modules.len()) {
                let built = Tree::open(plain_extensions(store, python, pin, &extras.native_modules)?)?;
                for path in built.paths_under("")? {
                    extras.native_modules.remove(&module_of(&path));
                    installed
                        .sources
                        .extend(building::base_libraries(store, python)?.into_iter().chain([built.source().clone()]));
                }
            }
            installed.add_extras(extras);
        }
    }
    Ok(installed.without_repeats())
}

/// `None` too if it would be built against a package that this environment has only without its compiled code.
pub fn recipe_among(pins: &[Pin], pin: &Pin) -> Result<Option<Arc<Release>>> {
    let Some(release) = Release::of(pin)? else { return Ok(None) };
    for needed in &release.build_packages {
        let installed = pins.iter().find(|pin| pin.name == needed.name);
        if Release::of(needed)?.is_some() && installed.map(Release::of).transpose()?.flatten().is_none() {
            return Ok(None);
        }
    }
    Ok(Some(release))
}

/// Those of `modules` that the package's own `setup.py` builds with nothing but setuptools. There may be none.
fn plain_extensions(store: &Store, python: PythonVersion, pin: &Pin, modules: &BTreeSet<String>) -> Result<Source> {
    let name = building::entry_name(python, &format!("{}-{}-extensions", pin.name, pin.version), &[BUILD_TOOL.into()]);
    let make = || {
        let release = index::source_if_offered(store, &pin.name, &pin.version)?;
        let release = release.and_then(|path| store.unpack(&path, |_| true)).map(without_top_folder).ok();
        let built = release.filter(is_plain).map(|files| build(store, python, pin, &files)).transpose()?;
        let at_home = |(path, file): (BString, _)| Some((installed_path(path.to_str().ok()?, modules)?.into(), file));
        archive::encode(&built.into_iter().flatten().filter_map(at_home).collect())
    };
    store.get_or_make(Bucket::Packages, &name, make).map(Source::Archive)
}

/// A source's folders need not be named as its packages are, so this is the module whose name ends most like `built`.
fn installed_path(built: &str, modules: &BTreeSet<String>) -> Option<String> {
    let (stem, ending) = built.split_at(built.find(".cpython-").or(built.find(".abi3")).or(built.rfind(".so"))?);
    let likeness = |module: &&String| module.rsplit('.').zip(stem.rsplit('/')).take_while(|(a, b)| a == b).count();
    let module = modules.iter().filter(|module| likeness(module) > 0).max_by_key(likeness)?;
    ending.ends_with(".so").then(|| module.replace('.', "/") + ending)
}

fn module_of(path: &BString) -> String {
    path.to_str_lossy().split('.').next().unwrap_or_default().replace('/', ".")
}

fn is_plain(release: &FileMap) -> bool {
    let count = |ending: &str| release.keys().filter(|path| path.ends_with_str(ending)).count();
    let lacks_c = |path: &BString| {
        path.strip_suffix(b".pyx").is_some_and(|stem| !release.contains_key([stem, b".c"].concat().as_bstr()))
    };
    release.contains_key(b"setup.py".as_bstr())
        && (1..=MOST_C_FILES).contains(&count(".c"))
        && OTHER_BUILDS.iter().all(|ending| count(ending) == 0)
        && !release.keys().any(lacks_c)
}

/// A build that fails makes nothing, and would fail again.
fn build(store: &Store, python: PythonVersion, pin: &Pin, files: &FileMap) -> Result<FileMap> {
    let (_file, tree) = releases::as_tree(files)?;
    let tools = [building::base_libraries(store, python)?, vec![super::package(store, BUILD_TOOL)?]].concat();
    let building = Building {
        python,
        tree,
        product: Product::Extensions,
        command: super::extensions::BUILD_IN_PLACE,
        packages: tools,
        installed: FileMap::new(),
        variables: BTreeMap::new(),
        project: &pin.name,
        is_patched: false,
        label: format!("Building {} {} for Python {python}", pin.name, pin.version),
        seconds: 10,
    };
    Ok(building.run(store)?.map(|built| built.files).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pandas_is_built_only_beside_a_numpy_that_can_be() {
        let is_built = |numpy: &str| {
            let pins = ["pandas==2.2.3", numpy].map(|pin| Pin::try_from(pin.to_owned()).unwrap());
            recipe_among(&pins, &pins[0]).unwrap().is_some()
        };
        assert_eq!([is_built("numpy==1.25.2"), is_built("numpy==2.1.3")], [true, false]);
    }

    #[test]
    fn a_library_goes_where_its_module_is() {
        let modules = ["regex._regex", "a._speed", "b._speed"].map(String::from).into();
        let place = |built| installed_path(built, &modules);
        assert_eq!(place("regex_3/_regex.cpython-311.so").unwrap(), "regex/_regex.cpython-311.so");
        assert_eq!(place("src/a/_speed.so").unwrap(), "a/_speed.so");
        assert_eq!([place("src/a/_speed.c"), place("other.so")], [None, None]);
    }
}
