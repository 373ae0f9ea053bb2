use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::json;
use tempfile::TempDir;

use super::export::{Gathered, write};
use super::prune::prune;
use super::*;
use crate::store::{self, Bucket, Store};
use crate::tree::Tree;

fn empty_store() -> (TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(Some(folder.path().join("cache")), true).unwrap();
    (folder, store)
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let children = fs_err::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    children.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

/// A bundle with these members. The manifest says that each holds `honest`.
fn handmade(folder: &Path, schema: u32, members: &[(&str, &str)]) -> PathBuf {
    let path = folder.join("handmade.zip");
    let mut zip = zip::ZipWriter::new(fs_err::File::create(&path).unwrap());
    let listed =
        |(name, _): &(&str, &str)| json!({ "name": name, "size": 6, "blake3": blake3::hash(b"honest").to_string() });
    let manifest =
        json!({ "schema": schema, "swegrade": "0", "members": members.iter().map(listed).collect::<Vec<_>>() });
    for (name, content) in members.iter().chain(&[("bundle.json", manifest.to_string().as_str())]) {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
    path
}

#[test]
fn a_bundle_that_holds_what_it_may_not_is_refused_whole() {
    let forbidden = [
        "compiled-v1/a.cwasm",
        &format!("{}/a", Bucket::Executions.folder()),
        "calibrations-v1/a",
        "downloads-v1/a",
        "runtimes-v1/zig/zig",
        "repositories-v1/a__b/config",
        "trees/releases.pack",
        "packages-v1/../compiled-v1/a.cwasm",
        "packages-v1/..\\a",
        "packages-v1//a",
        "packages-v1/a.seal",
        "packages-v1/C:a",
        "/packages-v1/a",
        "../a",
    ];
    let (folder, store) = empty_store();
    for name in forbidden {
        let bundle = handmade(folder.path(), 1, &[("packages-v1/fine", "honest"), (name, "honest")]);
        let refusal = import(&store, &bundle, None).unwrap_err().to_string();
        assert!(refusal.contains("which a bundle may not"), "{name}: {refusal}");
        assert_eq!(files_below(folder.path()), [bundle]);
    }
}

#[test]
fn a_damaged_bundle_leaves_the_cache_as_it_was() {
    let (folder, store) = empty_store();
    let refusal = |bundle: &Path, sha256| {
        let refusal = import(&store, bundle, sha256).unwrap_err();
        assert!(matches!(refusal, crate::base::Error::Input(_)) && files_below(store.root()).is_empty());
        refusal.to_string()
    };
    for altered in ["hones", "honesT", "honest and more"] {
        let bundle = handmade(folder.path(), 1, &[("packages-v1/a", "honest"), ("packages-v1/b", altered)]);
        assert!(refusal(&bundle, None).contains("packages-v1/b is damaged"));
    }
    assert!(refusal(&handmade(folder.path(), 2, &[]), None).contains("format 2"));
    let bundle = handmade(folder.path(), 1, &[("packages-v1/a", "honest")]);
    assert!(refusal(&bundle, Some("00")).contains("SHA-256"));
    let (whole, cut) = (fs_err::read(&bundle).unwrap(), folder.path().join("cut"));
    for length in 0..whole.len() {
        fs_err::write(&cut, &whole[..length]).unwrap();
        assert!(refusal(&cut, None).contains("cut short"));
    }
    import(&store, &bundle, Some(&store::sha256_of(&bundle).unwrap())).unwrap();
    assert_eq!(store.read(Bucket::Packages, "a").unwrap(), b"honest");
}

#[test]
fn an_import_keeps_sound_entries_and_replaces_damaged_ones() {
    let (folder, store) = empty_store();
    store.write(Bucket::Packages, "sound", b"ours").unwrap();
    fs_err::write(store.write(Bucket::Packages, "damaged", b"ours").unwrap(), "rot").unwrap();
    let bundle = handmade(folder.path(), 1, &[("packages-v1/sound", "honest"), ("packages-v1/damaged", "honest")]);
    import(&store, &bundle, None).unwrap();
    assert_eq!(["sound", "damaged"].map(|name| store.read(Bucket::Packages, name).unwrap()), [&b"ours"[..], b"honest"]);
}

#[test]
fn commits_travel_without_their_history() {
    let ((mirror, from), (_folder, to)) = (empty_store(), empty_store());
    let git = |line: &str| {
        let mut command = Command::new("git");
        command.args(["-c", "user.name=t", "-c", "user.email=t@example.com"]).args(line.split(' '));
        let output = command.current_dir(mirror.path()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    git("init -q");
    git(&format!("update-index --add --cacheinfo 160000,{},submodule", "1".repeat(40)));
    fs_err::create_dir(mirror.path().join("src")).unwrap();
    let commits = ["before", "first", "second", "the fix"].map(|text| {
        fs_err::write(mirror.path().join("src/a.py"), text).unwrap();
        git("add src");
        git("commit -qm change");
        git("rev-parse HEAD")
    });
    let wanted = BTreeMap::from([(mirror.path().join(".git/objects"), commits[1..3].to_vec())]);
    assert_eq!(store::pack::Objects::of(&wanted).unwrap().submodules, [("submodule".into(), "1".repeat(40))].into());
    let gathered = Gathered { commits: BTreeMap::from([("o/n".into(), wanted)]), ..Gathered::default() };
    let bundle = mirror.path().join("bundle");
    write(&from, BTreeSet::new(), gathered, fs_err::File::create(&bundle).unwrap()).unwrap();

    import(&to, &bundle, None).unwrap();
    import(&to, &bundle, None).unwrap();
    let content = |commit: &String| {
        let tree = Tree::open(store::commit_source(&to, "o/n", commit).ok()?).unwrap();
        Some(String::from_utf8(tree.get("src/a.py").unwrap()?.content.into()).unwrap())
    };
    assert_eq!(commits.each_ref().map(content), [None, Some("first".into()), Some("second".into()), None]);
    let repository = to.path(Bucket::Repositories, "o__n");
    let counted = git(&format!("--git-dir={} count-objects -v", repository.display()));
    assert!(counted.contains("in-pack: 8\n"), "two commits, with two trees and a file each: {counted}");
}

#[test]
fn pruning_takes_the_least_missed_first_and_entries_whole() {
    let (_folder, store) = empty_store();
    let executions = |name| format!("{}/{name}", Bucket::Executions.folder());
    // In the order of removal, each with the days since its last use.
    let entries: [(&[&str], u64); 7] = [
        (&["runtimes-v1/python-3.9-former.wasm"], 2),
        (&["packages-v0/a"], 1),
        (&[&executions("old")], 9),
        (&[&executions("new")], 1),
        (&["bytecode-v1/r/3.9/00/a"], 50),
        (&["repositories-v1/o__n/HEAD", "repositories-v1/o__n/objects/pack/p"], 99),
        (&["packages-v1/six-1.0", "packages-v1/six-1.0.extras"], 98),
    ];
    let kept: (&[&str], u64) = (&["notes.txt", "packages-v1/.tmpBusy"], 0);
    for (names, days) in entries.iter().chain([&kept]) {
        for path in names.iter().map(|name| store.root().join(name)) {
            fs_err::create_dir_all(path.parent().unwrap()).unwrap();
            fs_err::write(&path, [0; 10]).unwrap();
            let then = SystemTime::now() - Duration::from_secs(days * 24 * 3600);
            let times = std::fs::FileTimes::new().set_accessed(then).set_modified(then);
            std::fs::File::options().write(true).open(path).unwrap().set_times(times).unwrap();
        }
    }
    let mut size = 100;
    assert_eq!(prune(&store, size).unwrap(), (0, size));
    for (names, _) in entries {
        let freed = 10 * names.len() as u64;
        assert_eq!(prune(&store, size - 1).unwrap(), (freed, size - freed));
        assert!(names.iter().all(|name| !store.root().join(name).exists()), "{names:?}");
        size -= freed;
    }
    assert_eq!(prune(&store, 0).unwrap(), (0, 10));
    assert_eq!(files_below(store.root()).len(), kept.0.len());
}
