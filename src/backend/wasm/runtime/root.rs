//! The files that a guest finds at `/`: the standard library, time zones and our own.

use super::packages::LIBRARY_FOLDER;
use super::sources::{FileMap, Pin};
use super::{edits, embedded};
use crate::backend::PREFIX;
use crate::backend::wasm::world::site_packages;
use crate::base::Result;
use crate::env::PythonVersion;
use crate::store::Store;
use crate::tree::{File, Kind};

/// The kernel runs the runtime for an executable file that holds only the start of a wasm module.
const INTERPRETER: &[u8] = b"\0asm";

/// The shell acts as these under their names. They are not links in `runtimes/`, which Git for Windows would make text.
const PROGRAMS: &str = "root/opt/swegrade/shell/programs.txt";
/// What Python 3.13 dropped (PEP 594) and 3.12 still has, as far as it is written in Python. It comes from 3.11's source.
const DROPPED_MODULES: &str =
    "aifc cgi cgitb chunk imghdr lib2to3 mailcap nntplib pipes sndhdr sunau telnetlib uu xdrlib";

pub fn files(store: &Store, python: PythonVersion) -> Result<FileMap> {
    let (source, prefix) = (Pin::of_python(python)?, PREFIX.trim_start_matches('/'));
    let mut root = FileMap::new();
    mount(&mut root, &format!("{prefix}/lib/python{python}/"), standard_library(store, &source, python)?);
    if python >= PythonVersion(11) {
        mount(&mut root, "opt/swegrade/", source.files(store, "Modules/", |path| path == "getpath.py")?);
    }
    if python == PythonVersion(13) {
        let is_dropped = |path: &str| {
            !path.contains("/tests/")
                && DROPPED_MODULES.split(' ').any(|name| path.split(['/', '.']).next() == Some(name))
        };
        mount(&mut root, "opt/swegrade/dropped/", Pin::of_python(PythonVersion(11))?.files(store, "Lib/", is_dropped)?);
    }
    let zones = Pin::named("tzdata")?.files(store, "zoneinfo/", |path| !path.ends_with(".py"))?;
    mount(&mut root, "usr/share/zoneinfo/", zones);
    mount(&mut root, "", ours("root/"));

    let shell = File::executable(embedded::text("root/usr/bin/sh")?);
    let programs = embedded::text(PROGRAMS)?.lines().filter_map(|line| line.split_once(": "));
    let programs = programs.flat_map(|(_, names)| names.split(' '));
    root.extend(programs.map(|name| (format!("usr/bin/{name}").into(), shell.clone())));
    root.insert(format!("{prefix}/bin/python").into(), File::executable(INTERPRETER));
    let libraries = format!("{}/{LIBRARY_FOLDER}", site_packages(python));
    let links = [
        ("bin".to_owned(), "usr/bin"),
        ("sbin".to_owned(), "usr/bin"),
        ("dev/fd".to_owned(), "/proc/self/fd"),
        ("usr/local/lib".to_owned(), &libraries),
        ("usr/local/bin".to_owned(), "lib/bin"),
        ("usr/local/include".to_owned(), "lib/include"),
        (format!("{prefix}/bin/python3"), "python"),
        (format!("{prefix}/bin/python{python}"), "python"),
        ("etc/localtime".to_owned(), "/usr/share/zoneinfo/Etc/UTC"),
    ];
    root.extend(
        links.map(|(path, target)| (path.into(), File { kind: Kind::Symlink, content: target.to_owned().into() })),
    );
    Ok(root)
}

fn standard_library(store: &Store, source: &Pin, python: PythonVersion) -> Result<FileMap> {
    let is_wanted = |path: &str| {
        let unwanted = ["test", "tests", "idlelib", "turtledemo", "_bundled"];
        !path.split('/').any(|part| unwanted.contains(&part))
    };
    let mut library = source.files(store, "Lib/", is_wanted)?;
    edits::apply(edits::read("edits/", python)?, &mut library)?;
    library.extend(ours("stdlib/"));
    Ok(library)
}

pub fn ours(folder: &str) -> FileMap {
    let file = |content: &'static [u8]| {
        if content.starts_with(b"#!") { File::executable(content) } else { File::regular(content) }
    };
    embedded::files(folder).into_iter().map(|(path, content)| (path.into(), file(content))).collect()
}

fn mount(root: &mut FileMap, folder: &str, files: FileMap) {
    root.extend(files.into_iter().map(|(path, file)| ([folder.as_bytes(), &path].concat().into(), file)));
}
