//! Finding damaged entries. Beside an entry lies `NAME.seal`, with the hash that it had when it was written.
//!
//! A seal is written before its entry and read before it too, so no order of events lets a damaged entry pass. An
//! entry with no seal is damaged too, as by a copy that was cut short.
//!
//! Bytecode and executions are many and small, and have the hash of their name and content in front instead. A
//! dataset's files are named by their hash.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use super::{Bucket, Store};
use crate::base::{Error, Result};

pub(super) const SUFFIX: &str = ".seal";

/// A file's length and when it was last changed.
type Stamp = (u64, Option<SystemTime>);

/// The entries that this process has found whole, so that it hashes each only once.
#[derive(Clone, Default)]
pub(super) struct Checked(Arc<Mutex<BTreeMap<PathBuf, Stamp>>>);

impl Checked {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<PathBuf, Stamp>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn has_hash_in_front(bucket: Bucket) -> bool {
    matches!(bucket, Bucket::Bytecode | Bucket::Executions)
}

fn hash_with_name(name: &str, content: &[u8]) -> blake3::Hash {
    blake3::Hasher::new().update(name.as_bytes()).update(b"\0").update(content).finalize()
}

fn has_seals(bucket: Bucket) -> bool {
    use Bucket::*;
    matches!(bucket, Downloads | Repositories | Packages | Runtimes | Compiled | Calibrations)
}

impl Store {
    /// Whether the entry is there and undamaged.
    pub fn has(&self, bucket: Bucket, name: &str) -> bool {
        let (path, seal) = (self.path(bucket, name), self.seal_of(bucket, name));
        let Ok(file) = std::fs::File::open(&path) else { return false };
        let Ok(stamp) = file.metadata().map(|metadata| (metadata.len(), metadata.modified().ok())) else {
            return false;
        };
        if self.checked.lock().get(&path) == Some(&stamp) {
            return true;
        }
        let hash = blake3::Hasher::new().update_reader(file).map(|hasher| hasher.finalize());
        let is_whole = hash.is_ok_and(|hash| accepts(bucket, seal, hash));
        self.checked.lock().extend(is_whole.then_some((path, stamp)));
        is_whole
    }

    /// The path of an entry, made by `make` if it or one of its `companions`, which `make` writes, is missing or damaged.
    pub fn get_or_make_with(
        &self,
        bucket: Bucket,
        name: &str,
        companions: &[&str],
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<PathBuf> {
        let names = || companions.iter().chain([&name]);
        if !names().all(|name| self.has(bucket, name)) {
            names().try_for_each(|name| self.refuse_unreadable(bucket, name))?;
            let _lock = self.lock(bucket, name)?;
            let unfit: Vec<_> = names().filter(|name| !self.has(bucket, name)).collect();
            let damaged = unfit.iter().map(|name| self.path(bucket, name)).find(|path| path.exists());
            // If `make` fails, as it may offline, a bundle can then fill the empty place.
            for name in unfit.iter().flat_map(|name| [name.to_string(), format!("{name}{SUFFIX}")]) {
                _ = self.dir.remove_file(Path::new(bucket.folder()).join(name));
            }
            if !unfit.is_empty() {
                self.write(bucket, name, &make().map_err(|error| after_damage(damaged.as_deref(), error))?)?;
            }
        }
        Ok(self.path(bucket, name))
    }

    /// Another user's entry is neither missing nor damaged.
    fn refuse_unreadable(&self, bucket: Bucket, name: &str) -> Result<()> {
        for path in [name, &format!("{name}{SUFFIX}")].map(|name| self.root.join(bucket.folder()).join(name)) {
            if std::fs::File::open(&path).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
                let remedy = "have its owner run `chmod -R a+rX` on the cache, or pass another --cache-dir";
                return Err(Error::harness(format!("this user cannot read {}; {remedy}", path.display())));
            }
        }
        Ok(())
    }

    /// What `read` gives, unless that is damaged.
    pub(super) fn unless_damaged(
        &self,
        bucket: Bucket,
        name: &str,
        read: impl FnOnce() -> Option<Vec<u8>>,
    ) -> Option<Vec<u8>> {
        if has_hash_in_front(bucket) {
            let entry = read()?;
            let (hash, content) = entry.split_first_chunk::<{ blake3::OUT_LEN }>()?;
            return (hash_with_name(name, content) == *hash).then(|| content.to_vec());
        }
        let seal = self.seal_of(bucket, name);
        read().filter(|content| !has_seals(bucket) || accepts(bucket, seal, blake3::hash(content)))
    }

    /// Seals `content`, and gives what must then be put in place.
    pub(super) fn seal<'a>(&self, bucket: Bucket, name: &str, content: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        if has_hash_in_front(bucket) {
            return Ok([hash_with_name(name, content).as_bytes(), content].concat().into());
        }
        self.write_seal(bucket, name, blake3::hash(content))?;
        Ok(content.into())
    }

    /// For an entry that is about to be moved into place, or that git has just written.
    pub fn write_seal(&self, bucket: Bucket, name: &str, hash: blake3::Hash) -> Result<()> {
        if !has_seals(bucket) {
            return Ok(());
        }
        self.put(bucket, &format!("{name}{SUFFIX}"), hash.to_hex().as_bytes()).map(drop)
    }

    /// The hash that the entry should have, in hex.
    fn seal_of(&self, bucket: Bucket, name: &str) -> Option<Vec<u8>> {
        match bucket {
            Bucket::Datasets => Some(name.into()),
            _ if has_seals(bucket) => {
                std::fs::read(self.root.join(bucket.folder()).join(name.to_owned() + SUFFIX)).ok()
            }
            _ => None,
        }
    }
}

fn accepts(bucket: Bucket, seal: Option<Vec<u8>>, hash: blake3::Hash) -> bool {
    seal.map_or(!has_seals(bucket), |seal| seal == hash.to_hex().as_bytes())
}

/// Says so if what could not be made was there, and damaged.
pub(super) fn after_damage(removed: Option<&Path>, error: Error) -> Error {
    match removed {
        Some(path) => Error::harness(format!("{} was damaged and has been removed, so {error}", path.display())),
        None => error,
    }
}
