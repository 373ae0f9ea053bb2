//! The files that a guest finds at `/`: the standard library, time zones, Pillow's Python half and our own.

use super::sources::{FileMap, Pin};
use super::{edits, embedded};
use crate::backend::PREFIX;
use crate::base::Result;
use crate::env::PythonVersion;
use crate::store::Store;
use crate::tree::{File, Kind};

/// The kernel runs the runtime for any executable file that begins like a wasm module.
const INTERPRETER: &[u8] = b"\0asm";

/// The shell acts as these under their names. They are not links in `runtimes/`, which Git for Windows would make text.
const UTILITIES: &str =
    "bin/cat bin/echo bin/false bin/ls bin/mkdir bin/pwd bin/rm bin/sleep bin/touch bin/true usr/bin/env";

pub fn files(store: &Store, python: PythonVersion) -> Result<FileMap> {
    let (source, prefix) = (Pin::of_python(python)?, PREFIX.trim_start_matches('/'));
    let mut root = FileMap::new();
    mount(&mut root, &format!("{prefix}/lib/python{python}/"), standard_library(store, &source, python)?);
    if python >= PythonVersion(11) {
        mount(&mut root, "opt/swegrade/", source.files(store, "Modules/", |path| path == "getpath.py")?);
    }
    let pillow = Pin::named("pillow")?.files(store, "src/PIL/", |path| path.ends_with(".py"))?;
    mount(&mut root, "opt/swegrade/packages/PIL/", pillow);
    let zones = Pin::named("tzdata")?.files(store, "zoneinfo/", |path| !path.ends_with(".py"))?;
    mount(&mut root, "usr/share/zoneinfo/", zones);
    mount(&mut root, "", ours("root/"));

    let shell = File::executable(embedded::text("root/bin/sh")?);
    root.extend(UTILITIES.split(' ').map(|path| (path.into(), shell.clone())));
    root.insert(format!("{prefix}/bin/python").into(), File::executable(INTERPRETER));
    let links = [
        (format!("{prefix}/bin/python3"), "python"),
        (format!("{prefix}/bin/python{python}"), "python"),
        ("etc/localtime".to_owned(), "/usr/share/zoneinfo/Etc/UTC"),
    ];
    root.extend(links.map(|(path, target)| (path.into(), File { kind: Kind::Symlink, content: target.into() })));
    Ok(root)
}

fn standard_library(store: &Store, source: &Pin, python: PythonVersion) -> Result<FileMap> {
    let is_wanted = |path: &str| {
        let unwanted = ["test", "tests", "idlelib", "turtledemo", "_bundled"];
        !path.split('/').any(|part| unwanted.contains(&part))
    };
    let mut library = source.files(store, "Lib/", is_wanted)?;
    edits::apply("edits/library.txt", &mut library)?;
    edits::apply(&format!("edits/library-{python}.txt"), &mut library)?;
    library.extend(ours("stdlib/"));
    Ok(library)
}

fn ours(folder: &str) -> FileMap {
    let file = |content: &'static [u8]| {
        if content.starts_with(b"#!") { File::executable(content) } else { File::regular(content) }
    };
    embedded::files(folder).into_iter().map(|(path, content)| (path.into(), file(content))).collect()
}

fn mount(root: &mut FileMap, folder: &str, files: FileMap) {
    root.extend(files.into_iter().map(|(path, file)| ([folder.as_bytes(), &path].concat().into(), file)));
}
