//! Bringing the cache down to a size, by removing first what is least missed.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::export::every_runtime;
use crate::backend::wasm::runtime;
use crate::base::Result;
use crate::store::access_log::watch;
use crate::store::{Bucket, Store};

/// After this long, a temporary file is taken to be left by a process that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// The order of removal. Within a rank, what has gone unused for longest goes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// Of another version of swegrade, or needed only to build a runtime.
    Unused,
    Executions,
    Downloads,
    Bytecode,
    /// Trees, packages, datasets and calibrations, which take a network or a long run to get again.
    Fetched,
    Runtimes,
}

/// Files that stand or fall together, such as a package and its `.extras`.
#[derive(Default)]
struct Entry {
    paths: Vec<PathBuf>,
    bytes: u64,
    used: Option<SystemTime>,
}

/// The bucket's name without its version.
pub fn part(bucket: Bucket) -> &'static str {
    bucket.folder().rsplit_once("-v").map_or(bucket.folder(), |(name, _)| name)
}

/// The part's folders of every version, and nothing else: `--cache-dir` may name a folder with other things in it.
pub fn folders(store: &Store, part: &str) -> Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for entry in fs_err::read_dir(store.root())? {
        let entry = entry?;
        let name = entry.file_name();
        let version = name.to_str().and_then(|name| name.strip_prefix(part)?.strip_prefix("-v")?.parse::<u32>().ok());
        folders.extend(version.map(|_| entry.path()));
    }
    Ok(folders)
}

/// The bytes at `path`, and when any was last read or written. Another process may be changing the cache, so what
/// cannot be read counts as nothing.
pub fn usage(path: &Path) -> (u64, Option<SystemTime>) {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => {
            children(path).map(|child| usage(&child)).fold((0, None), |sum, one| (sum.0 + one.0, sum.1.max(one.1)))
        }
        Ok(found) => (found.len(), found.accessed().ok().max(found.modified().ok())),
        Err(_) => (0, None),
    }
}

/// Returns the bytes freed, and those left.
pub fn prune(store: &Store, limit: u64) -> Result<(u64, u64)> {
    let current = watch(store, |store| every_runtime().into_iter().for_each(|it| _ = runtime::is_built(store, it))).1;
    let current = current.iter().map(|name| stem(&store.root().join(name))).collect();
    let (mut entries, mut total) = (BTreeMap::<_, Entry>::new(), 0);
    for bucket in Bucket::ALL {
        for folder in folders(store, part(bucket))? {
            let is_current = folder.ends_with(bucket.folder());
            let mut pending: Vec<_> = if is_current { children(&folder).collect() } else { vec![folder] };
            while let Some(path) = pending.pop() {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                let is_temporary = name.starts_with(".tmp");
                // A repository is of use only whole, and so is what building a runtime leaves.
                let is_whole = bucket == Bucket::Runtimes || (bucket == Bucket::Repositories && name != "releases");
                if is_current && !is_temporary && !is_whole && path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                    pending.extend(children(&path));
                    continue;
                }
                let (bytes, used) = usage(&path);
                total += bytes;
                let age = used.and_then(|used| used.elapsed().ok()).unwrap_or_default();
                if name.ends_with(".lock") || (is_temporary && age < ABANDONED_AFTER) {
                    continue;
                }
                let rank = if is_current && !is_temporary { rank(bucket, &path, &current) } else { Rank::Unused };
                let entry = entries.entry((rank, stem(&path))).or_default();
                (entry.bytes, entry.used) = (entry.bytes + bytes, entry.used.max(used));
                entry.paths.push(path);
            }
        }
    }
    let mut entries: Vec<_> = entries.into_iter().map(|((rank, _), entry)| (rank, entry)).collect();
    entries.sort_by_key(|(rank, entry)| (*rank, entry.used));
    let mut left = total;
    for (_, mut entry) in entries {
        if left <= limit {
            break;
        }
        // The file whose presence says that the entry is whole sorts first, and so goes first.
        entry.paths.sort();
        entry.paths.iter().try_for_each(|path| remove(path))?;
        left -= entry.bytes;
    }
    Ok((total - left, left))
}

fn rank(bucket: Bucket, path: &Path, current_runtimes: &BTreeSet<PathBuf>) -> Rank {
    match bucket {
        Bucket::Executions => Rank::Executions,
        Bucket::Downloads => Rank::Downloads,
        Bucket::Bytecode => Rank::Bytecode,
        Bucket::Runtimes if current_runtimes.contains(&stem(path)) => Rank::Runtimes,
        Bucket::Runtimes => Rank::Unused,
        _ => Rank::Fetched,
    }
}

/// Without its extensions. A part of a version is not one.
fn stem(path: &Path) -> PathBuf {
    let is_word = |extension: &str| extension.bytes().all(|byte| byte.is_ascii_alphabetic());
    let mut stem = path.to_owned();
    while stem.extension().and_then(|extension| extension.to_str()).is_some_and(is_word) {
        stem.set_extension("");
    }
    stem
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn remove(path: &Path) -> Result<()> {
    let removed = match (path.symlink_metadata(), path.parent()) {
        // Moved aside first, so that no half of a repository is ever found.
        (Ok(found), Some(parent)) if found.is_dir() => tempfile::tempdir_in(parent)
            .and_then(|aside| fs_err::rename(path, aside.path().join("removed")).and_then(|()| aside.close())),
        _ => fs_err::remove_file(path),
    };
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => Ok(removed?),
    }
}
