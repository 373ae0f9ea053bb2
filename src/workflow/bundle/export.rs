//! Making a bundle: fetch and build what the tasks need, warm their bytecode, and write it all to one file.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use serde::Serialize;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::bytecode::Sources;
use super::manifest::{MANIFEST, Manifest, Member, SCHEMA, pack_name, place};
use crate::backend::wasm::install::{self, BUILT_PACKAGES};
use crate::backend::wasm::runtime::{self, runtime_for};
use crate::base::{Context, Error, Result, blocking};
use crate::env::PythonVersion;
use crate::grade::{LoadedTask, Pipeline};
use crate::store::Store;
use crate::store::access_log::watch;
use crate::store::pack::Objects;
use crate::task::{Answer, BackendKind, Options, Reason};
use crate::tree::Source;
use crate::workflow::{Live, TaskFilter};

#[derive(Serialize)]
pub struct Exported {
    pub tasks: usize,
    pub members: usize,
    pub bytes: u64,
    pub sha256: String,
}

/// What to add that the tasks do not need.
#[derive(Clone, Copy)]
pub struct Extras {
    pub all_runtimes: bool,
    pub all_packages: bool,
}

pub async fn export(
    pipeline: Arc<Pipeline>,
    filter: TaskFilter,
    Extras { all_runtimes, all_packages }: Extras,
    file: PathBuf,
) -> Result<Exported> {
    let output = beside(&file)?;
    let (store, loading) = (pipeline.store.clone(), pipeline.clone());
    let (tasks, dataset_files) = blocking(move || {
        let (dataset, files) = watch(&loading.store, |store| filter.load(store));
        // The machines that import it will not know what this one has calibrated.
        Ok((filter.choose(&dataset?, None, |rules| loading.load_as_shipped(rules))?, files))
    })
    .await?;
    let in_sandbox: Vec<_> = tasks.iter().filter(|loaded| loaded.uses_sandbox()).cloned().collect();
    if let Some(error) = pipeline.fetch(&in_sandbox).await.into_iter().next() {
        return Err(error);
    }
    warm(pipeline, &in_sandbox).await?;
    blocking(move || {
        let needed = in_sandbox.iter().filter_map(|loaded| runtime_for(loaded.environment()?.python));
        let pythons = if all_runtimes { every_runtime() } else { needed.collect() };
        // The first pass may download and build. The second then asks only for what a run will.
        let gather_all = |store: &Store| {
            for (&python, (_, name)) in
                pythons.iter().filter(|_| all_runtimes).flat_map(|it| BUILT_PACKAGES.map(|each| (it, each)))
            {
                runtime::packages::ensure(store, python, name)?;
            }
            if all_packages {
                install::build_all_packages(store)?;
            }
            gather(store, &tasks, &in_sandbox, &pythons)
        };
        gather_all(&store)?;
        let (gathered, files) = watch(&store, gather_all);
        let files = files.into_iter().chain(dataset_files).filter(|name| place(name).is_some()).collect();
        let members =
            write(&store, files, gathered?, output.as_file()).context(format_args!("writing {}", file.display()))?;
        output.as_file().sync_all()?;
        output.persist(&file).context(format_args!("writing {}", file.display()))?;
        let (bytes, sha256) = (fs_err::metadata(&file)?.len(), crate::store::sha256_of(&file)?);
        Ok(Exported { tasks: tasks.len(), members, bytes, sha256 })
    })
    .await
}

pub(super) fn every_runtime() -> BTreeSet<PythonVersion> {
    runtime::RUNTIMES.map(|(python, _)| python).into()
}

/// Where the bundle is written, so that it appears whole or not at all. Made first, to refuse a bad name at once.
fn beside(file: &Path) -> Result<tempfile::NamedTempFile> {
    let refuse = |why: &dyn std::fmt::Display| Error::input(format!("cannot write {}: {why}", file.display()));
    if file.exists() && !file.is_file() {
        return Err(refuse(&"it is not a regular file; name one"));
    }
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs_err::create_dir_all(folder).map_err(|error| refuse(&error))?;
    // Not the private file that `tempfile` would make: other users' jobs read it.
    tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path)).map_err(|error| refuse(&error))
}

/// Runs gold on the cheapest task of each repository and version, which compiles most of what the others import.
async fn warm(pipeline: Arc<Pipeline>, tasks: &[Arc<LoadedTask>]) -> Result<()> {
    let mut cheapest = BTreeMap::<_, &Arc<LoadedTask>>::new();
    for loaded in tasks {
        let known = cheapest.entry((&loaded.task.repo, &loaded.task.version)).or_insert(loaded);
        if loaded.cost() < known.cost() {
            *known = loaded;
        }
    }
    let (progress, total) = (pipeline.store.progress.clone(), cheapest.len() as u64);
    // A run that is reused compiles no bytecode.
    let live =
        Live::new(pipeline, tasks, Options { only: Some(BackendKind::Wasm), no_cache: true, ..Options::default() });
    let runs = cheapest.into_values().map(|loaded| {
        let (instance_id, patch) = (loaded.task.instance_id.clone(), loaded.task.patch.clone());
        live.grade(Answer::new(instance_id, "gold", patch))
    });
    let mut finished = stream::iter(runs).buffer_unordered(live.workers());
    for done in 0..=total {
        progress.report("Compiling bytecode", done, total);
        // Only the sandbox's own failure matters here; a task that gold fails is still bundled.
        if let Some(Ok((outcome, _))) = finished.next().await
            && outcome.has_reason(Reason::BackendFailed)
        {
            return Err(Error::harness(format!("{}: {}", outcome.instance_id, outcome.message.unwrap_or_default())));
        }
    }
    Ok(())
}

#[derive(Default)]
pub(super) struct Gathered {
    pub runtimes: Vec<PathBuf>,
    /// By repository, and then by the `objects` folder that has them.
    pub commits: BTreeMap<String, BTreeMap<PathBuf, Vec<String>>>,
}

fn gather(
    store: &Store,
    tasks: &[Arc<LoadedTask>],
    in_sandbox: &[Arc<LoadedTask>],
    pythons: &BTreeSet<PythonVersion>,
) -> Result<Gathered> {
    let mut gathered = Gathered::default();
    install::fetch(store, &in_sandbox.iter().map(|loaded| &*loaded.task).collect::<Vec<_>>())?;
    in_sandbox.iter().try_for_each(|loaded| install::build(store, &loaded.task))?;
    for &python in pythons {
        gathered.runtimes.push(runtime::ensure(store, python)?.wasm);
    }
    // SWE-bench's patches are applied here even when their tests run in a container. The others' are applied there.
    for loaded in tasks.iter().filter(|loaded| loaded.rules.parser().is_some() || loaded.uses_sandbox()) {
        let Some(environment) = loaded.environment() else { continue };
        if let Source::Git { objects, commit } = environment.checkout(store, &loaded.task)?.source().clone() {
            gathered.commits.entry(loaded.task.repo.clone()).or_default().entry(objects).or_default().push(commit);
        }
    }
    Ok(gathered)
}

/// Writes these files of the cache, the commits, and the bytecode of both. Returns how many members that makes.
pub(super) fn write(
    store: &Store,
    files: BTreeSet<String>,
    gathered: Gathered,
    to: impl Write + Seek,
) -> Result<usize> {
    let (mut zip, mut members, mut sources) = (ZipWriter::new(BufWriter::new(to)), Vec::new(), Sources::default());
    gathered.runtimes.iter().try_for_each(|wasm| sources.add_runtime(wasm))?;
    files.iter().try_for_each(|name| sources.add_if_archive(&store.root().join(name)))?;
    for (repo, commits) in &gathered.commits {
        let (objects, label) = (Objects::of(commits)?, format!("Packing the trees of {repo}"));
        objects.ids().for_each(|id| sources.add_git_object(id));
        // A pack is compressed already, and its size is not known until it is written.
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        members.push(add(&mut zip, &pack_name(repo), options, |member| {
            objects.write(member, |done, total| store.progress.report(&label, done, total))
        })?);
    }
    let files: Vec<_> = files.into_iter().chain(sources.bytecode(store)?).collect();
    for (done, name) in (1..).zip(&files) {
        let mut file = fs_err::File::open(store.root().join(name))?;
        let options = SimpleFileOptions::default().large_file(file.metadata()?.len() >= 1 << 31);
        members.push(add(&mut zip, name, options, |member| Ok(std::io::copy(&mut file, member).map(drop)?))?);
        store.progress.report("Writing the bundle", done, files.len() as u64);
    }
    let manifest = Manifest { schema: SCHEMA, swegrade: env!("CARGO_PKG_VERSION").into(), members };
    zip.start_file(MANIFEST, SimpleFileOptions::default()).context(MANIFEST)?;
    zip.write_all(&serde_json::to_vec_pretty(&manifest).context(MANIFEST)?)?;
    zip.finish().context(MANIFEST)?.flush()?;
    Ok(manifest.members.len())
}

fn add<W: Write + Seek>(
    zip: &mut ZipWriter<W>,
    name: &str,
    options: SimpleFileOptions,
    fill: impl FnOnce(&mut Hashing<&mut ZipWriter<W>>) -> Result<()>,
) -> Result<Member> {
    zip.start_file(name, options).context(name)?;
    let mut member = Hashing(zip, blake3::Hasher::new());
    fill(&mut member)?;
    Ok(Member { name: name.into(), size: member.1.count(), blake3: member.1.finalize().to_string() })
}

/// Hashes all that is written through it.
pub(super) struct Hashing<W>(pub W, pub blake3::Hasher);

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let length = self.0.write(bytes)?;
        self.1.update(&bytes[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}
