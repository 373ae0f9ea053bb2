//! The files that a guest has only while it builds: `cc` and its kin, and the headers of C, C++ and Python.

use bstr::ByteSlice;

use super::recipe::Recipe;
use super::sources::FileMap;
use super::{compile, edits, entry_name, root};
use crate::backend::PREFIX;
use crate::base::Result;
use crate::env::PythonVersion;
use crate::store::{Bucket, Store};
use crate::tree::{Source, archive};

const FOLDER: &str = "developer/";
const COMPILER_NAMES: [&str; 3] = ["gcc", "c++", "g++"];

/// Names all in `runtimes/` that what a guest builds depends on, besides its recipe.
///
/// That is little of the interpreter, so that most changes to it leave hours of builds in the cache.
pub fn identity(python: PythonVersion) -> String {
    let inputs = [FOLDER, "wasm/toolchain.toml", "wasm/sources.toml", "wasm/include/", "wasm/libc/"];
    let name = entry_name(python, "developer", |path| inputs.iter().any(|input| path.starts_with(input)));
    let edits = edits::read("wasm/edits/", python).into_iter().flatten();
    let of_headers = edits.filter(|edit| edit.path.starts_with("python/Include/")).map(|edit| edit.new);
    format!("{name} {}", blake3::hash(String::from_iter(of_headers).as_bytes()))
}

/// To be mounted at `/`.
pub fn ensure(store: &Store, python: PythonVersion) -> Result<Source> {
    let name = entry_name(python, "developer", |path| path.starts_with("wasm/") || path.starts_with(FOLDER));
    store.get_or_make(Bucket::Runtimes, &name, || archive::encode(&files(store, python)?)).map(Source::Archive)
}

fn files(store: &Store, python: PythonVersion) -> Result<FileMap> {
    let mut recipe = Recipe::default();
    recipe.zig =
        ["libcxx/include/", "libcxxabi/include/", "libc/include/any-linux-any/", "libc/include/riscv-linux-any/"]
            .map(Into::into)
            .into();
    let (sources, mut files) = (compile::sources(store, python, &recipe)?, root::ours(FOLDER));
    let of_python = format!("{}/include/python{python}/", &PREFIX[1..]);
    // A later folder's file replaces an earlier one's.
    for (from, to) in [
        ("zig/include/", "usr/lib/clang/include/"),
        ("zig/libc/include/generic-musl/", "usr/include/"),
        ("zig/libc/include/riscv64-linux-musl/", "usr/include/"),
        ("libc/bits/", "usr/include/bits/"),
        // Only for recipes that ask. A build that found these by itself would count on system calls that we lack.
        ("zig/libc/include/any-linux-any/", "usr/src/linux/include/"),
        ("zig/libc/include/riscv-linux-any/", "usr/src/linux/include/"),
        ("zig/libcxxabi/include/", "usr/include/c++/v1/"),
        ("zig/libcxx/include/", "usr/include/c++/v1/"),
        ("python/Include/", &of_python),
        ("include/", &of_python),
    ] {
        let below = sources.iter().filter_map(|(path, file)| Some((path.strip_prefix(from.as_bytes())?, file)));
        // A build that finds a processor's intrinsics takes it for that processor.
        let portable = below.filter(|(path, _)| !(from == "zig/include/" && is_for_a_processor(path)));
        files.extend(portable.map(|(path, file)| ([to.as_bytes(), path].concat().into(), file.clone())));
    }
    let compiler = files.get(b"usr/bin/cc".as_bstr()).cloned();
    files.extend(COMPILER_NAMES.iter().filter_map(|name| Some((format!("usr/bin/{name}").into(), compiler.clone()?))));
    Ok(files)
}

fn is_for_a_processor(header: &[u8]) -> bool {
    !["std", "__std", "float.h", "limits.h", "unwind.h"].iter().any(|start| header.starts_with_str(start))
}
