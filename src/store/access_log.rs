//! Notes which entries of the cache some work asks for, so that nothing here needs to know how they are named.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use super::{Bucket, Store};
use crate::base::locked;

/// By default it notes nothing.
#[derive(Clone, Default)]
pub struct AccessLog(Option<Arc<Mutex<BTreeSet<String>>>>);

impl AccessLog {
    pub fn saw(&self, bucket: Bucket, name: &str) {
        if let Some(seen) = &self.0 {
            locked(seen).insert(format!("{}/{name}", bucket.folder()));
        }
    }
}

/// What `work` returns, and the files that it asked `store` for and that exist, by path below the cache's root.
pub fn watch<T>(store: &Store, work: impl FnOnce(&Store) -> T) -> (T, BTreeSet<String>) {
    let (mut watched, seen) = (store.clone(), Arc::<Mutex<BTreeSet<String>>>::default());
    watched.access_log = AccessLog(Some(seen.clone()));
    let result = work(&watched);
    let mut seen = std::mem::take(&mut *locked(&seen));
    seen.retain(|name| store.root().join(name).is_file());
    (result, seen)
}
