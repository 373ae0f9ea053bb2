//! Finding damaged entries. Beside an entry lies `NAME.seal`, with the hash that it had when it was written.
//!
//! A seal is written before its entry and read before it too, so no order of events lets a damaged entry pass. An
//! entry with no seal, from an older version or a bundle, gets one when it is first used.
//!
//! Bytecode and executions are many and small, and have their hash in front instead. A dataset's files are named by it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use super::{Bucket, Store};
use crate::base::Result;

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
        let is_whole = hash.is_ok_and(|hash| self.accepts(bucket, name, seal, hash));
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
            let _lock = self.lock(bucket, name)?;
            let unfit: Vec<_> = names().filter(|name| !self.has(bucket, name)).collect();
            // If `make` fails, as it may offline, a bundle can then fill the empty place.
            for name in unfit.iter().flat_map(|name| [name.to_string(), format!("{name}{SUFFIX}")]) {
                _ = self.dir.remove_file(Path::new(bucket.folder()).join(name));
            }
            if !unfit.is_empty() {
                self.write(bucket, name, &make()?)?;
            }
        }
        Ok(self.path(bucket, name))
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
            return (blake3::hash(content) == *hash).then(|| content.to_vec());
        }
        let seal = self.seal_of(bucket, name);
        read().filter(|content| !has_seals(bucket) || self.accepts(bucket, name, seal, blake3::hash(content)))
    }

    /// Seals `content`, and gives what must then be put in place.
    pub(super) fn seal<'a>(&self, bucket: Bucket, name: &str, content: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        if has_hash_in_front(bucket) {
            return Ok([blake3::hash(content).as_bytes(), content].concat().into());
        } else if has_seals(bucket) {
            self.write_seal(bucket, name, blake3::hash(content))?;
        }
        Ok(content.into())
    }

    fn write_seal(&self, bucket: Bucket, name: &str, hash: blake3::Hash) -> Result<()> {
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

    fn accepts(&self, bucket: Bucket, name: &str, seal: Option<Vec<u8>>, hash: blake3::Hash) -> bool {
        if seal.is_none() && has_seals(bucket) {
            // The cache may be read-only.
            _ = self.write_seal(bucket, name, hash);
        }
        seal.is_none_or(|seal| seal == hash.to_hex().as_bytes())
    }
}
