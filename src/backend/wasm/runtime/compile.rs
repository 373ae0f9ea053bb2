//! Compiles and links what a recipe describes.
//!
//! The tools run in a scratch folder and see only relative paths, so the result is the same wherever it is built.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use bstr::ByteSlice;

use super::compiler::Compiler;
use super::recipe::{Compilation, Product, Recipe};
use super::sources::{FileMap, Pin};
use super::{edits, embedded};
use crate::base::parallel::cores;
use crate::base::{Context, Error, Result};
use crate::env::PythonVersion;
use crate::store::{Bucket, Store};
use crate::tree::File;

const C_HEADERS: [&str; 3] = ["include/", "libc/include/generic-musl/", "libc/include/riscv64-linux-musl/"];
/// What starting the compiler costs, in bytes of source, for the progress bar.
const START_COST: u64 = 4000;

/// What a recipe is built with, besides its pinned sources.
#[derive(Default)]
pub struct Given {
    pub files: FileMap,
    /// Those of the recipes that it needs, by file name.
    pub libraries: FileMap,
}

/// All that the recipe's files could include, as it is after our edits.
pub fn sources(store: &Store, python: PythonVersion, recipe: &Recipe) -> Result<FileMap> {
    Ok(Sources::gather(store, python, recipe, FileMap::new())?.files)
}

/// The interpreter or the libraries that the recipe makes, by their paths.
pub fn build(store: &Store, python: PythonVersion, recipe: &Recipe, given: Given, label: &str) -> Result<FileMap> {
    // The runtimes share most objects, so building two at once would only do that work twice.
    let _lock = store.lock(Bucket::Runtimes, "objects")?;
    let libraries = Vec::from_iter(given.libraries.keys().map(ToString::to_string));
    let sources = Sources::gather(store, python, recipe, given.files.into_iter().chain(given.libraries).collect())?;
    let paths = sources.files.keys().filter_map(|path| path.to_str().ok()).collect();
    let products = recipe.products(python, &paths)?.into_iter().map(|(path, Product { link_flags, compilations })| {
        (path, link_flags, Vec::from_iter(compilations.into_iter().map(|each| sources.object(each))))
    });
    let products = Vec::from_iter(products);

    // The lock is ours, so anything here was left by a build that was interrupted.
    let folder = store.path(Bucket::Runtimes, "scratch");
    if folder.exists() {
        fs_err::remove_dir_all(&folder)?;
    }
    sources.write_to(&folder)?;
    let (workshop, mut built) =
        (Workshop { store, folder: &folder, compiler: Compiler::ensure(store)? }, FileMap::new());
    workshop.compile_all(products.iter().flat_map(|(_, _, objects)| objects), label)?;
    for (path, flags, objects) in &products {
        let wasm =
            workshop.link(&[&flags[..], &libraries].concat(), objects).context(format_args!("linking {path}"))?;
        built.insert((*path).into(), File::executable(wasm));
    }
    fs_err::remove_dir_all(&folder)?;
    Ok(built)
}

struct Sources {
    files: FileMap,
    /// For each outer folder, a hash of all that a file there can include.
    includable: BTreeMap<String, blake3::Hasher>,
}

struct Object {
    compilation: Compilation,
    /// Its name in the cache.
    name: String,
    cost: u64,
}

impl Sources {
    fn gather(store: &Store, python: PythonVersion, recipe: &Recipe, mut files: FileMap) -> Result<Self> {
        let zig = Pin::named("zig")?;
        let folders = Vec::from_iter(recipe.zig.iter().map(String::as_str).chain(C_HEADERS));
        let is_wanted = |path: &str| folders.iter().any(|folder| path.starts_with(folder));
        let found = zig.files(store, "lib/", is_wanted)?.into_iter();
        files.extend(found.map(|(path, file)| (format!("zig/{path}").into(), file)));

        let mut pins = vec![("python", Pin::of_python(python)?)];
        for name in &recipe.sources {
            pins.push((name, Pin::named(name)?));
        }
        let is_c = |path: &str| [".c", ".cpp", ".h", ".hpp", ".inc", ".macros"].iter().any(|end| path.ends_with(end));
        for (name, pin) in &pins {
            let found = pin.files(store, "", is_c)?.into_iter();
            files.extend(found.map(|(path, file)| (format!("{name}/{path}").into(), file)));
        }
        files.extend(embedded::files("wasm/").into_iter().map(|(path, content)| (path.into(), File::regular(content))));
        let edited = |path: &str| {
            pins.iter().any(|(name, _)| *name == outer_folder(path)) || files.contains_key(path.as_bytes())
        };
        edits::apply(
            edits::read("wasm/edits/", python)?.into_iter().filter(|edit| edited(edit.path)).collect(),
            &mut files,
        )?;

        // A pin stands for the few C files that others include, which we never edit.
        let mut includable = BTreeMap::<String, blake3::Hasher>::new();
        for (name, pin) in pins.iter().chain([&("zig", zig)]) {
            includable.entry(name.to_string()).or_default().update(pin.identity().as_bytes());
        }
        for (path, file) in files.iter().filter(|(path, _)| path.ends_with(b".h") && !path.starts_with(b"zig/")) {
            let hasher = includable.entry(outer_folder(&path.to_str_lossy()).to_owned()).or_default();
            hasher.update(path).update(&file.id().0);
        }
        Ok(Self { files, includable })
    }

    fn object(&self, compilation: Compilation) -> Object {
        let Compilation { path, flags } = &compilation;
        let content = self.files.get(path.as_bytes()).map(|file| file.content.as_ref()).unwrap_or_default();
        let mut hasher = blake3::Hasher::new();
        hasher.update(format!("{path}\0{}\0", flags.join("\0")).as_bytes()).update(content);
        let searched = flags.iter().filter_map(|flag| flag.strip_prefix("-I")).chain([path.as_str()]);
        for folder in searched.map(outer_folder).collect::<BTreeSet<_>>() {
            if let Some(headers) = self.includable.get(folder) {
                hasher.update(headers.finalize().as_bytes());
            }
        }
        let name = format!("objects/{}.o", &hasher.finalize().to_hex()[..32]);
        Object { name, cost: content.len() as u64 + START_COST, compilation }
    }

    fn write_to(&self, folder: &Path) -> Result<()> {
        for (path, file) in &self.files {
            let path = folder.join(&*path.to_str_lossy());
            fs_err::create_dir_all(path.parent().unwrap_or(folder))?;
            fs_err::write(path, &file.content)?;
        }
        Ok(())
    }
}

fn outer_folder(path: &str) -> &str {
    path.split('/').next().unwrap_or(path)
}

struct Workshop<'a> {
    store: &'a Store,
    folder: &'a Path,
    compiler: Compiler,
}

impl Workshop<'_> {
    fn compile_all<'a>(&self, objects: impl Iterator<Item = &'a Object>, label: &str) -> Result<()> {
        let is_missing = |object: &&Object| !self.store.has(Bucket::Runtimes, &object.name);
        let mut queue: Vec<_> = objects.filter(is_missing).collect();
        queue.sort_by_key(|object| Reverse(object.cost));
        let total = queue.iter().map(|object| object.cost).sum();
        let (next, done, failed) = (AtomicUsize::new(0), AtomicU64::new(0), AtomicBool::new(false));
        self.store.progress.report(label, 0, total);
        let work = || {
            while let Some(object) = queue.get(next.fetch_add(1, Relaxed)).filter(|_| !failed.load(Relaxed)) {
                self.compile(object).inspect_err(|_| failed.store(true, Relaxed))?;
                self.store.progress.report(label, done.fetch_add(object.cost, Relaxed) + object.cost, total);
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..cores()).map(|_| scope.spawn(work)).collect();
            let lost = |_| Err(Error::harness("a thread of the runtime's build stopped unexpectedly"));
            workers.into_iter().try_for_each(|worker| worker.join().unwrap_or_else(lost))
        })
    }

    fn compile(&self, object: &Object) -> Result<()> {
        let Compilation { path, flags } = &object.compilation;
        let output = object.name.replace('/', "-");
        let arguments = flags.iter().map(String::as_str).chain(["-c", path, "-o", &output]);
        self.run("clang", arguments).context(format_args!("compiling {path}"))?;
        self.store.write(Bucket::Runtimes, &object.name, &fs_err::read(self.folder.join(output))?).map(drop)
    }

    fn link(&self, flags: &[String], objects: &[Object]) -> Result<Vec<u8>> {
        let list: Vec<_> = objects.iter().map(|object| format!("../{}", object.name)).collect();
        fs_err::write(self.folder.join("objects.txt"), list.join("\n"))?;
        let arguments = flags.iter().map(String::as_str).chain(["@objects.txt", "-o", "linked.wasm"]);
        self.run("wasm-ld", arguments)?;
        Ok(fs_err::read(self.folder.join("linked.wasm"))?)
    }

    fn run<'a>(&self, tool: &str, arguments: impl Iterator<Item = &'a str>) -> Result<()> {
        self.compiler.run(self.folder, (tool, None), arguments)?.map_err(Error::harness)
    }
}
