//! Installing a pinned package: its Python files become an archive that is laid out as `site-packages` is.

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::project::console_scripts;
use crate::backend::PREFIX;
use crate::base::{Context, Error, Result};
use crate::env::project::{ini, module_name};
use crate::env::{Pin, without_top_folder};
use crate::store::{Bucket, Store, index};
use crate::tree::{File, Source, archive};

pub type FileMap = BTreeMap<BString, File>;

/// Where a service's packages go, below `site-packages`. No import can name it, so the tests do not see them.
pub const SERVICE_FOLDER: &str = "service-packages";

/// Who imports a package.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Audience {
    Tests,
    /// As `Tests`. If no Python code of it can be had, it is installed as nothing, and importing it is a gap.
    TestsIfOffered,
    Service,
}

/// What a package has besides its archive.
#[derive(Default, Serialize, Deserialize)]
pub struct Extras {
    /// By path below the prefix.
    pub scripts: FileMap,
    /// The compiled modules that were left out, by import name.
    pub native_modules: BTreeSet<String>,
}

pub fn ensure(store: &Store, pin: &Pin, audience: Audience) -> Result<(Source, Extras)> {
    let whole = format!("{}-{}{}", pin.name, pin.version, if audience == Audience::Service { "-service" } else { "" });
    let absent = format!("{whole}-absent");
    let left_out = || Extras { native_modules: [module_name(&pin.name)].into(), ..Extras::default() };
    let may_be_absent = audience == Audience::TestsIfOffered;
    if may_be_absent && store.has(Bucket::Packages, &absent) {
        return Ok((Source::Archive(store.path(Bucket::Packages, &absent)), left_out()));
    }
    let (extras_name, mut is_absent) = (format!("{whole}.extras"), false);
    let path = store.get_or_make_with(Bucket::Packages, &whole, &[&extras_name], || {
        let offer = index::python_code(store, &pin.name, &pin.version)?;
        let release = offer.inspect_err(|_| is_absent = true).and_then(|path| store.unpack(&path, |_| true))?;
        let (mut files, extras) = install(release, pin).inspect_err(|_| is_absent = true)?;
        if audience == Audience::Service {
            files = files.into_iter().map(|(path, file)| (format!("{SERVICE_FOLDER}/{path}").into(), file)).collect();
        }
        store.write(Bucket::Packages, &extras_name, &postcard::to_stdvec(&extras).context(pin)?)?;
        archive::encode(&files)
    });
    if may_be_absent && is_absent {
        return Ok((
            Source::Archive(store.write(Bucket::Packages, &absent, &archive::encode(&FileMap::new())?)?),
            left_out(),
        ));
    }
    let path = path?;
    let extras = store.read(Bucket::Packages, &extras_name).and_then(|bytes| postcard::from_bytes(&bytes).ok());
    let damaged = || Error::harness(format!("{} is damaged; delete it and run again", path.display()));
    Ok((Source::Archive(path.clone()), extras.ok_or_else(damaged)?))
}

fn install(release: FileMap, pin: &Pin) -> Result<(FileMap, Extras)> {
    let is_wheel = release.keys().any(|path| in_dist_info(path) == Some(b"WHEEL"));
    let mut extras = Extras::default();
    let mut files = FileMap::new();
    for (path, file) in if is_wheel { release } else { as_wheel(&without_top_folder(release), pin)? } {
        let text = path.to_str_lossy();
        let target = match text.splitn(3, '/').collect::<Vec<_>>()[..] {
            [data, "purelib" | "platlib", rest] if data.ends_with(".data") => rest,
            [data, "scripts", name] if data.ends_with(".data") => {
                extras.scripts.insert(format!("bin/{name}").into(), with_our_python(&file));
                continue;
            }
            [data, _, _] if data.ends_with(".data") => continue,
            _ => &text,
        };
        if target.ends_with(".so") || target.contains(".so.") {
            let module = target.split('.').next().unwrap_or_default();
            if !target.contains(".libs/") {
                extras.native_modules.insert(module.replace('/', "."));
            }
        } else if !target.ends_with(".pyc") {
            if in_dist_info(target.as_bytes()) == Some(b"entry_points.txt") {
                extras.scripts.extend(console_scripts(&ini::parse(&file.content.to_str_lossy()).unwrap_or_default()));
            }
            files.insert(target.into(), file);
        }
    }
    Ok((files, extras))
}

fn in_dist_info(path: &[u8]) -> Option<&[u8]> {
    path.split_once_str("/").filter(|(folder, _)| folder.ends_with(b".dist-info")).map(|(_, name)| name)
}

/// A script as an installer leaves it, with the environment's Python in its first line.
pub fn with_our_python(script: &File) -> File {
    match script.content.split_once_str("\n") {
        Some((first, rest)) if first.starts_with(b"#!") && first.contains_str("python") => {
            File::executable([format!("#!{PREFIX}/bin/python\n").as_bytes(), rest].concat())
        }
        _ => File::executable(script.content.clone()),
    }
}

/// What building a source release would give, found without running its `setup.py`.
fn as_wheel(release: &FileMap, pin: &Pin) -> Result<FileMap> {
    const NOT_INSTALLED: [&str; 8] = ["setup", "test", "tests", "testing", "docs", "doc", "examples", "conftest"];
    let egg_info = |name: &str| {
        let found = release.iter().filter(|(path, _)| path.ends_with_str(format!(".egg-info/{name}")));
        found.min_by_key(|(path, _)| path.len()).map(|(_, file)| file)
    };
    let listed = egg_info("top_level.txt").map(|file| file.content.to_str_lossy());
    let is_installed = |module: &str| match &listed {
        Some(listed) => listed.lines().any(|line| line == module),
        None => !NOT_INSTALLED.contains(&module),
    };
    let files_below = |root: &str| -> FileMap {
        let kept = release.iter().filter_map(|(path, file)| {
            let path = path.to_str().ok()?.strip_prefix(root)?;
            let module = match path.split_once('/') {
                Some((package, _)) if listed.is_some() => package,
                Some((package, _)) => {
                    release.get(format!("{root}{package}/__init__.py").as_bytes()).and(Some(package))?
                }
                None => path.strip_suffix(".py")?,
            };
            is_installed(module).then(|| (path.into(), file.clone()))
        });
        kept.collect()
    };
    let mut candidates = ["lib3/", "src/", "lib/", ""].into_iter().map(files_below);
    // A package may be nothing but a list of others.
    let is_empty = listed.as_ref().is_some_and(|listed| listed.trim().is_empty());
    let mut files = candidates.find(|files| is_empty || !files.is_empty()).ok_or_else(|| {
        Error::harness(format!("{pin} has no wheel, and its source release has no Python code in a usual place"))
    })?;
    let dist_info = format!("{}-{}.dist-info", pin.name.replace('-', "_"), pin.version);
    let metadata =
        [("METADATA", release.get(b"PKG-INFO".as_bstr())), ("entry_points.txt", egg_info("entry_points.txt"))];
    files.extend(
        metadata.into_iter().filter_map(|(name, file)| Some((format!("{dist_info}/{name}").into(), file?.clone()))),
    );
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn installed(release: &[(&str, &'static str)]) -> (Vec<String>, Extras) {
        let release = release.iter().map(|(path, text)| ((*path).into(), File::regular(*text))).collect();
        let (files, extras) = install(release, &Pin::try_from("My.Tool==1.0".to_owned()).unwrap()).unwrap();
        (files.keys().map(ToString::to_string).collect(), extras)
    }

    #[test]
    fn a_wheel_loses_its_compiled_code_and_gains_its_scripts() {
        let (files, extras) = installed(&[
            ("t-1.dist-info/WHEEL", ""),
            ("t-1.dist-info/entry_points.txt", "[console_scripts]\nTool = t.cli:App.run [extra]\n"),
            ("t-1.data/purelib/hook.pth", ""),
            ("t-1.data/scripts/old", "#!python\npass\n"),
            ("t-1.data/headers/t.h", ""),
            ("t.libs/libz.so.1", ""),
            ("t/__init__.py", ""),
            ("t/_fast.cpython-39-x86_64-linux-gnu.so", ""),
        ]);
        assert_eq!(files, ["hook.pth", "t-1.dist-info/WHEEL", "t-1.dist-info/entry_points.txt", "t/__init__.py"]);
        assert_eq!(Vec::from_iter(extras.native_modules), ["t._fast"]);
        assert_eq!(extras.scripts[b"bin/old".as_bstr()], File::executable(format!("#!{PREFIX}/bin/python\npass\n")));
        let tool = extras.scripts[b"bin/Tool".as_bstr()].content.to_str().unwrap();
        assert!(tool.contains("from t.cli import App\n") && tool.contains("sys.exit(App.run())"), "{tool}");
    }

    #[test]
    fn a_source_release_gives_only_its_packages() {
        let common = [("t-1/PKG-INFO", ""), ("t-1/setup.py", ""), ("t-1/tests/__init__.py", "")];
        let two_pythons = [("t-1/lib/old/__init__.py", ""), ("t-1/lib3/new/__init__.py", "")];
        assert_eq!(
            installed(&[&common[..], &two_pythons].concat()).0,
            ["my_tool-1.0.dist-info/METADATA", "new/__init__.py"]
        );
        let listed = [("t-1/t.egg-info/top_level.txt", "one\n"), ("t-1/one.py", ""), ("t-1/release.py", "")];
        assert_eq!(installed(&[&common[..], &listed].concat()).0, ["my_tool-1.0.dist-info/METADATA", "one.py"]);
    }
}
