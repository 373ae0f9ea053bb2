//! Damaged entries are found and made again, and makers that meet do the work once.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::{assert_fails, empty_store, reopened};
use crate::base::Error;
use crate::store::Bucket::{self, *};

type Damage = fn(&mut Vec<u8>);
const DAMAGES: [Damage; 4] = [flip, Vec::clear, |bytes| bytes.truncate(3), |bytes| bytes.push(0)];
const SEALED: [Bucket; 6] = [Downloads, Repositories, Packages, Runtimes, Compiled, Calibrations];

#[allow(clippy::ptr_arg, reason = "it is a `Damage`")]
pub fn flip(bytes: &mut Vec<u8>) {
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
}

pub fn spoil(path: &Path, damage: Damage) {
    let mut bytes = fs_err::read(path).unwrap();
    damage(&mut bytes);
    // Git's files are read-only.
    fs_err::remove_file(path).unwrap();
    fs_err::write(path, bytes).unwrap();
}

#[test]
fn damage_to_an_entry_its_companion_or_a_seal_has_it_made_again() {
    for (bucket, damage) in SEALED.into_iter().flat_map(|bucket| DAMAGES.map(|damage| (bucket, damage))) {
        let ((_folder, store), made) = (empty_store(), AtomicUsize::new(0));
        let get = || {
            let store = reopened(&store);
            let make = || {
                made.fetch_add(1, SeqCst);
                store.write(bucket, "a.more", b"companion").and(Ok(b"content".to_vec()))
            };
            let path = store.get_or_make_with(bucket, "a", &["a.more"], make).unwrap();
            assert_eq!(fs_err::read(path).unwrap(), b"content");
            assert_eq!(store.read(bucket, "a.more").unwrap(), b"companion");
            made.load(SeqCst)
        };
        assert_eq!([get(), get()], [1, 1]);
        for (earlier, name) in (1..).zip(["a", "a.more", "a.seal"]) {
            spoil(&store.path(bucket, name), damage);
            assert_eq!(store.read(bucket, name.trim_end_matches(".seal")), None);
            assert_eq!([get(), get()], [earlier + 1; 2], "{bucket:?} {name}");
        }
    }
}

#[test]
fn a_small_entry_that_is_damaged_or_has_anothers_name_is_absent() {
    for (bucket, damage) in [Bytecode, Executions].into_iter().flat_map(|it| DAMAGES.map(|damage| (it, damage))) {
        let (_folder, store) = empty_store();
        let path = store.write(bucket, "a", b"content").unwrap();
        fs_err::copy(&path, store.path(bucket, "b")).unwrap();
        assert_eq!(store.read(bucket, "b"), None);
        assert_eq!(store.read(bucket, "a").unwrap(), b"content");
        spoil(&path, damage);
        assert_eq!(store.read(bucket, "a"), None);
    }
}

#[test]
fn an_entry_with_no_seal_is_not_trusted_and_is_called_damaged() {
    let (_folder, store) = empty_store();
    let path = store.write(Compiled, "cut", b"content").unwrap();
    fs_err::remove_file(store.path(Compiled, "cut.seal")).unwrap();
    assert_fails(reopened(&store).get_or_make(Compiled, "cut", || Err(Error::harness("offline"))), "was damaged");
    assert!(!path.exists());
}

#[test]
#[cfg(unix)]
fn entries_follow_the_umask_as_any_other_file_does() {
    let (folder, store) = empty_store();
    fs_err::write(folder.path().join("plain"), "").unwrap();
    let permissions = |path: &Path| fs_err::metadata(path).unwrap().permissions();
    for bucket in [Executions, Compiled] {
        assert_eq!(permissions(&store.write(bucket, "a", b"").unwrap()), permissions(&folder.path().join("plain")));
    }
}

#[test]
fn a_datasets_file_must_have_the_hash_that_names_it() {
    let ((_folder, store), name) = (empty_store(), blake3::hash(b"records").to_string());
    let path = store.write(Datasets, &name, b"records").unwrap();
    assert!(store.has(Datasets, &name));
    spoil(&path, flip);
    assert!(!reopened(&store).has(Datasets, &name));
}

#[test]
fn of_many_that_meet_a_damaged_entry_one_makes_it_and_all_get_it_whole() {
    let ((_folder, store), content) = (empty_store(), vec![7; 1 << 20]);
    let path = store.write(Runtimes, "shared", &content).unwrap();
    for _ in 0..5 {
        spoil(&path, flip);
        let made = AtomicUsize::new(0);
        let make = || Ok(content.clone()).inspect(|_| _ = made.fetch_add(1, SeqCst));
        let get = || fs_err::read(reopened(&store).get_or_make(Runtimes, "shared", make).unwrap()).unwrap();
        std::thread::scope(|scope| (0..6).for_each(|_| _ = scope.spawn(|| assert!(get() == content))));
        assert_eq!(made.into_inner(), 1);
    }
}
