//! Notes which entries of the cache some work asks for, so that nothing here needs to know how they are named.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use crate::store::{Bucket, Store};

/// By default it notes nothing.
#[derive(Clone, Default)]
pub struct Witness(Option<Arc<Mutex<BTreeSet<String>>>>);

impl Witness {
    pub fn saw(&self, bucket: Bucket, name: &str) {
        if let Some(seen) = &self.0 {
            seen.lock().unwrap_or_else(PoisonError::into_inner).insert(format!("{}/{name}", bucket.folder()));
        }
    }
}

/// What `work` returns, and the files that it asked `store` for and that exist, by path below the cache's root.
pub(super) fn watch<T>(store: &Store, work: impl FnOnce(&Store) -> T) -> (T, BTreeSet<String>) {
    let (mut watched, seen) = (store.clone(), Arc::<Mutex<BTreeSet<String>>>::default());
    watched.witness = Witness(Some(seen.clone()));
    let result = work(&watched);
    let mut seen = std::mem::take(&mut *seen.lock().unwrap_or_else(PoisonError::into_inner));
    seen.retain(|name| store.root().join(name).is_file());
    (result, seen)
}
