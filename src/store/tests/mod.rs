//! Getting things into the store, from servers on the loopback address.

mod damage;
mod downloads;
mod hub;
mod repositories;

use tempfile::TempDir;

use super::Store;

fn empty_store() -> (TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(Some(folder.path().join("cache")), false).unwrap();
    (folder, store)
}

/// The same cache as another process has it, which has checked nothing yet.
fn reopened(store: &Store) -> Store {
    Store::open(Some(store.root().into()), false).unwrap()
}

fn offline(store: &Store) -> Store {
    Store { offline: true, ..store.clone() }
}

#[track_caller]
fn assert_fails<T>(result: crate::base::Result<T>, expected: &str) -> String {
    let message = result.err().expect("it succeeded").to_string();
    assert!(message.contains(expected), "{message}");
    message
}
