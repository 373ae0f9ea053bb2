//! Every gold patch of Verified and Lite, and every recorded prediction, against the real tools.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use bstr::{BString, ByteSlice};

use super::tools::{self, Scratch, Snapshot};
use crate::base::Result;
use crate::dev;
use crate::patch::{self, names};
use crate::task::Task;
use crate::tree::Tree;

struct Data {
    mirrors: PathBuf,
    verified: Vec<Task>,
    lite: Vec<Task>,
}

impl Data {
    fn load() -> Option<Self> {
        let Some(mirrors) = std::env::var_os("SWEGRADE_MIRRORS").map(PathBuf::from) else {
            dev::skip("SWEGRADE_MIRRORS is not set");
            return None;
        };
        let (verified, lite) =
            (dev::shared_tasks("swebench/verified.jsonl")?, dev::shared_tasks("swebench/lite.jsonl")?);
        tools::are_installed().then_some(Self { mirrors, verified, lite })
    }

    /// A repository with the task's history, and just the files that `diff` could concern.
    fn scratch(&self, task: &Task, head: &Tree, diff: &str) -> (Scratch, Snapshot) {
        let (scratch, files) = (Scratch::new(), files_named(head, diff));
        scratch.borrow_objects(&self.mirrors.join(task.repo.replace('/', "__")));
        scratch.stage(&files);
        (scratch, files)
    }
}

/// Uses none of our parsers: any word of a header-like line may be a path, with or without its first folder.
fn files_named(tree: &Tree, diff: &str) -> Snapshot {
    let starts = ["diff ", "--- ", "+++ ", "*** ", "Index:", "rename ", "copy "];
    let mut paths = BTreeSet::<BString>::new();
    for line in diff.lines().map(str::trim).filter(|line| starts.iter().any(|start| line.starts_with(start))) {
        for name in line.split_whitespace().chain(line.split_once(' ').map(|(_, rest)| rest)) {
            paths.extend(
                [Some(name), name.split_once('/').map(|(_, rest)| rest)].into_iter().flatten().map(BString::from),
            );
        }
    }
    for path in paths.clone() {
        for folder in names::parents(&path).map(|parent| [parent, b"/"].concat()).chain([Vec::new()]) {
            paths.extend([".gitignore", ".gitattributes"].map(|name| [&folder, name.as_bytes()].concat().into()));
        }
        paths.extend(names::parents(&path).map(BString::from));
    }
    paths.into_iter().filter_map(|path| tree.get(&path).unwrap().map(|file| (path, file))).collect()
}

#[test]
#[ignore = "runs git or GNU patch on some 2,900 patches"]
fn every_real_patch_gives_the_tree_that_git_and_gnu_patch_give() {
    let Some(data) = Data::load() else { return };
    let gold = |task: &Task| (task.clone(), task.patch.clone());
    let mut sets = BTreeMap::<String, Vec<_>>::new();
    sets.insert("gold, Verified".into(), data.verified.iter().map(gold).collect());
    sets.insert("gold, Lite".into(), data.lite.iter().map(gold).collect());
    for run in fs_err::read_dir(dev::shared_data("runs").unwrap()).unwrap().map(Result::unwrap) {
        let answers = dev::answers(&run.path().join("predictions.jsonl"), &data.verified);
        let task = |id: &str| data.verified.iter().find(|task| task.instance_id == id).unwrap().clone();
        let patches = answers.into_iter().map(|answer| (task(&answer.instance_id), answer.patch.to_string()));
        sets.insert(run.file_name().into_string().unwrap(), patches.collect());
    }

    let mut differences = 0;
    for (name, patches) in sets {
        assert!(!patches.is_empty(), "{name}");
        let mut counts = BTreeMap::new();
        for (task, diff) in &patches {
            let head = dev::checkout(task);
            let (scratch, files) = data.scratch(task, &head, diff);
            let label = match scratch.compare(&head, &files, diff) {
                Ok(Some(method)) => format!("{method:?}"),
                Ok(None) => {
                    println!("{name}, {}: {}", task.instance_id, patch::apply(&head, diff).unwrap().err().unwrap());
                    let repaired = patch::repair(&head, diff).unwrap();
                    repaired.map_or("refused".into(), |it| format!("refused, rescued by {}", it.repairs.join(" and ")))
                }
                Err(difference) => {
                    println!("=== {name}, {}: {difference}", task.instance_id);
                    differences += 1;
                    "different".into()
                }
            };
            *counts.entry(label).or_insert(0) += 1;
        }
        println!("{name}: {} patches: {counts:?}", patches.len());
    }
    assert_eq!(differences, 0);
}

#[test]
#[ignore = "runs git on 800 patches"]
fn every_test_patch_gives_the_files_that_git_gives() {
    let Some(data) = Data::load() else { return };
    for task in data.verified.iter().chain(&data.lite) {
        let (id, head) = (&task.instance_id, dev::checkout(task));
        let gold = patch::apply(&head, &task.patch).unwrap().unwrap().tree;
        let ours = patch::apply_tests(&gold, &task.test_patch).unwrap().unwrap_or_else(|why| panic!("{id}: {why}"));
        let (scratch, before) = data.scratch(task, &gold, &task.test_patch);
        assert_eq!(scratch.official_chain(&task.test_patch).0, Some(patch::chain::Method::GitApply), "{id}");
        let after = scratch.snapshot();
        for path in before.keys().chain(after.keys()) {
            assert!(ours.get(path).unwrap().as_ref() == after.get(path), "{id}: {path}");
        }
    }
}

/// The recorded predictions were nearly all made by tools, so damage gold patches as a model's own writing would.
#[test]
#[ignore = "repairs 2,500 patches"]
fn a_damaged_gold_patch_is_repaired_to_gold_or_not_at_all() {
    let Some(data) = Data::load() else { return };
    let replace = |diff: &str, pattern, with| regex::Regex::new(pattern).unwrap().replace_all(diff, with).into_owned();
    let mut counts = BTreeMap::<_, BTreeMap<_, usize>>::new();
    for task in &data.verified {
        let (head, diff) = (dev::checkout(task), task.patch.as_str());
        let gold = patch::apply(&head, diff).unwrap().unwrap().tree;
        for (damage, damaged) in [
            ("no last newline", diff.trim_end().to_owned()),
            ("wrong counts", replace(diff, r"(?m)^@@ -(\d+),\d+ \+(\d+),\d+", "@@ -$1,99 +$2,99")),
            ("no numbers", replace(diff, r"(?m)^@@ -[0-9,]+ \+[0-9,]+ @@", "@@")),
            ("no prefixes", replace(&replace(diff, r"(?m)^diff --git .*\n", ""), r"(?m)^(---|\+\+\+) [ab]/", "$1 ")),
            ("CRLF in hunks", replace(diff, r"(?m)^([ +-]|[ +-][^+\n-].*|[ +-][+-][^+\n-].*)\n", "$1\r\n")),
        ] {
            let label = match patch::repair(&head, &damaged).unwrap() {
                Some(repaired) => {
                    let tree = patch::apply(&head, &repaired.diff).unwrap().unwrap().tree;
                    let text =
                        |tree: &Tree, path| tree.get(path).unwrap().map(|file| file.content.replace("\r\n", "\n"));
                    let mut paths = tree.edits().keys().chain(gold.edits().keys());
                    // A file that the patch creates has no line endings to go by.
                    assert!(paths.all(|path| text(&tree, path) == text(&gold, path)), "{}: {damage}", task.instance_id);
                    "rescued"
                }
                None if patch::apply(&head, &damaged).unwrap().is_ok() => "accepted officially",
                None => "left refused",
            };
            *counts.entry(damage).or_default().entry(label).or_default() += 1;
        }
    }
    for (damage, counts) in counts {
        println!("{damage}: {counts:?}");
        assert!(counts.get("left refused").is_none_or(|count| *count < 25), "{damage}");
    }
}
