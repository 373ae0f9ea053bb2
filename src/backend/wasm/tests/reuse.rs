//! A stored run serves the trees that it could not tell from its own, and no others.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;
use crate::backend::wasm::reuse::{READS, Reuse};
use crate::store::Store;
use crate::tree::{Edits, Kind};

const FILES: [(&str, &str); 7] = [
    ("data/read", "text"),
    ("data/measured", "text"),
    ("data/found", "text"),
    ("data/unread", "text"),
    ("listed/old", "text"),
    ("emptied/only", "text"),
    ("library/module.py", "WORD = 'a'"),
];
const OBSERVER: &str = "import os, library.module
print(library.module.WORD, open('data/read').read(), os.stat('data/measured'), os.access('data/found', os.F_OK))
print([(entry.name, entry.inode()) for entry in os.scandir('listed')], os.path.exists('data/absent'), os.stat('data'))
print([check('data/found') for check in (os.path.exists, os.path.isfile, os.path.isdir)])
try: os.rmdir('emptied')
except OSError as error: print(error)
print(os.fstat(os.open('/tmp/new', os.O_CREAT)))";

fn empty_store() -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(Some(folder.path().into()), true).unwrap();
    (folder, store)
}

fn observer(source: &str) -> WorkerRequest {
    job(9, &["python", "-S", "-c", source], &FILES)
}

fn edited(job: &WorkerRequest, edits: &[(&str, Option<File>)]) -> WorkerRequest {
    WorkerRequest { edits: edits.iter().map(|(path, file)| ((*path).into(), file.clone())).collect(), ..job.clone() }
}

fn text(content: &str) -> Option<File> {
    Some(File::regular(content.to_owned()))
}

fn keep(store: &Store, job: &WorkerRequest, finished: &WorkerReply) {
    Reuse::of(store, job).unwrap().keep(&mut finished.clone()).unwrap();
}

fn find(store: &Store, job: &WorkerRequest) -> Option<WorkerReply> {
    Reuse::of(store, job).unwrap().find()
}

#[test]
fn a_run_is_shared_by_trees_that_differ_only_in_what_it_never_looked_at() {
    let ((_folder, store), first) = (empty_store(), observer(OBSERVER));
    keep(&store, &first, &run(&first));
    let unseen = [
        ("data/unread", None),
        ("data/measured", text("same")),
        ("data/found", text("of another size")),
        ("data/new/deep/file", text("")),
        ("listed/old", text("of another size")),
    ];
    let other = edited(&first, &unseen);
    let (reused, fresh) = (find(&store, &other).unwrap(), run(&other));
    assert_eq!(fresh.ending, Ending::Exited(0), "{}", fresh.output);
    assert_eq!((reused.output, reused.ticks), (fresh.output, fresh.ticks));
}

#[test]
fn reuse_is_refused_when_anything_observed_differs() {
    let ((_folder, store), first) = (empty_store(), observer(OBSERVER));
    let finished = run(&first);
    let link = Some(File { kind: Kind::Symlink, content: "text".into() });
    for edit in [
        ("data/read", text("same")),
        ("data/measured", text("longer")),
        ("data/measured", Some(File::executable("text"))),
        ("data/found", None),
        ("data/absent", text("")),
        ("listed/new", text("")),
        ("listed/old", link),
        ("emptied/only", None),
        ("emptied/another", text("")),
        ("library/module.py", text("WORD = 'b'")),
        ("data", text("a file for a folder")),
    ] {
        let other = edited(&first, std::slice::from_ref(&edit));
        keep(&store, &first, &finished);
        assert!(find(&store, &first).is_some() && find(&store, &other).is_none(), "{edit:?}");
        let (_folder, reversed) = empty_store();
        keep(&reversed, &other, &finished);
        assert!(find(&reversed, &other).is_some() && find(&reversed, &first).is_none(), "{edit:?}");
    }
}

#[test]
fn reuse_is_refused_under_another_seed_limit_or_command() {
    let ((_folder, store), first) = (empty_store(), observer("pass"));
    keep(&store, &first, &run(&first));
    let changes: [fn(&mut WorkerRequest); 5] = [
        |job| job.setup.seed = 1,
        |job| job.setup.limits.memory += 1,
        |job| job.setup.command.push("more".into()),
        |job| job.packages.push(archive_of(&[("more.py", "")])),
        |job| job.tree = archive_of(&[]),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        let mut other = first.clone();
        change(&mut other);
        assert!(find(&store, &other).is_none(), "change {index}");
    }
}

#[test]
fn a_run_is_reused_only_under_a_budget_that_gives_the_same_ending() {
    let under = |ticks| WorkerRequest { budget: TimeLimit::Ticks(ticks).into(), ..observer("") };
    let ended = |ending, ticks| WorkerReply { ticks, ..WorkerReply::stopped("log".into(), ending) };
    let (_folder, store) = empty_store();
    let endings = || [99, 100, 200, 5000].map(|ticks| find(&store, &under(ticks)).map(|finished| finished.ending));
    keep(&store, &under(100), &ended(Ending::WallClock, 0));
    assert_eq!(endings(), [const { None }; 4]);
    keep(&store, &under(100), &ended(Ending::OutOfTime, 101));
    keep(&store, &under(5000), &ended(Ending::Exited(0), 300));
    assert_eq!(endings(), [None, Some(Ending::OutOfTime), None, Some(Ending::Exited(0))]);

    let (_folder, store) = empty_store();
    keep(&store, &under(200), &ended(Ending::Exited(0), 100));
    assert_eq!([99, 100, 5000].map(|ticks| find(&store, &under(ticks)).is_some()), [false, true, true]);
}

#[test]
fn runs_stored_at_once_are_all_found_again_in_a_few_reads() {
    let ((_folder, store), first) = (empty_store(), observer(OBSERVER));
    let finished = run(&first);
    let paths = ["data/read", "data/measured", "library/module.py"];
    // Each has a size of its own, or content of its own where that is read.
    let patch = |number: usize| {
        let content = if number % 3 == 1 { "x".repeat(number + 5) } else { number.to_string() };
        edited(&first, &[(paths[number % 3], text(&content))])
    };
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let (store, finished, patch) = (&store, &finished, &patch);
            scope.spawn(move || {
                for number in (writer..1000).step_by(4) {
                    keep(store, &patch(number), &WorkerReply { ticks: number as u64, ..finished.clone() });
                }
            });
        }
    });
    for number in 0..1000 {
        READS.set(0);
        assert_eq!(find(&store, &patch(number)).unwrap().ticks, number as u64);
        assert!(READS.get() <= 7, "{} reads", READS.get());
    }
}

/// Follows links, renames, appends and overwrites, so that what it sees depends on what it saw.
const WANDERER: &str = "import posix as os
def append(path): open(path, 'ab').write(b'+'); return open(path, 'rb').read()
for step in [lambda: os.rename('listed', 'moved'), lambda: os.stat('moved/old'), lambda: append('data/read'),
             lambda: open('data/found', 'wb').close(), lambda: os.stat('data/found'), lambda: os.listdir('emptied')]:
    try: print(step())
    except OSError as error: print(error)";

#[test]
fn whatever_is_reused_is_what_a_fresh_run_gives() {
    let paths =
        ["data/read", "data/found", "data/unread", "data/read/below", "listed/old", "listed/new", "emptied/only"];
    let kinds = vec![Kind::File, Kind::File, Kind::Executable, Kind::Symlink];
    let file = (prop::sample::select(kinds), prop::sample::select(vec!["unread", "same", "else"]))
        .prop_map(|(kind, content)| File { kind, content: content.into() });
    let path = prop::sample::select(paths.to_vec()).prop_map(Into::into);
    let edits = prop::collection::btree_map(path, prop::option::weighted(0.8, file), 1..3);
    let ((_folder, store), first) = (empty_store(), observer(WANDERER));
    let (sandbox, reused) = (Mutex::new(Sandbox::new(shared_store())), std::cell::Cell::new(0));
    let config = Config { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let check = |mut edits: Edits| {
        // No patch deletes what lies below a file.
        edits.retain(|path, file| file.is_some() || path != "data/read/below");
        let job = WorkerRequest { edits, ..first.clone() };
        let fresh = sandbox.lock().unwrap().boot(&job, Output::default()).and_then(Booted::run).unwrap();
        if let Some(earlier) = find(&store, &job) {
            prop_assert_eq!((&earlier.output, earlier.ticks), (&fresh.output, fresh.ticks));
            reused.set(reused.get() + 1);
        }
        keep(&store, &job, &fresh);
        Ok(())
    };
    TestRunner::new(config).run(&edits, check).unwrap();
    assert!((10..50).contains(&reused.get()), "{} runs were reused", reused.get());
}
