//! Any text, as an answer, as a test patch, and as something to repair.

use std::sync::LazyLock;

use bstr::ByteSlice;

use crate::patch::{self, extract_diff};
use crate::tree::{File, Kind, Tree};

static TREE: LazyLock<Tree> = LazyLock::new(|| {
    let link = |target: &'static str| File { kind: Kind::Symlink, content: target.into() };
    Tree::of([
        ("f", File::regular("one\ntwo\nthree\nfour\nfive\n")),
        ("d/crlf", File::executable("one\r\ntwo\r\nthree")),
        ("empty", File::regular("")),
        (".gitignore", File::regular("*.o\n/build/\n!k*.o\n")),
        ("in", link("d")),
        ("out", link("..")),
    ])
});

const EXAMPLES: [&str; 11] = [
    "diff --git a/f b/f\nindex b2f931a..1234567 100644\n--- a/f\n+++ b/f\n@@ -2,3 +2,3 @@ one\n two\n-three\n+3\n four\n",
    "```diff\n--- a/f\t2025-01-15 12:00:00 +0000\n+++ b/f\n@@ -1,3 +1,2 @@\n uno\n-two\n three\n@@ -5 +4 @@\n-five\n+5\n```",
    "--- a/in/crlf\n+++ b/in/crlf\n@@ -2,2 +2,2 @@\n two\r\n-three\n\\ No newline at end of file\n+3\r\n",
    "diff --git a/build/n.o b/build/n.o\nnew file mode 100755\n--- /dev/null\n+++ b/build/n.o\n@@ -0,0 +1 @@\n+new\n",
    "diff --git a/empty b/empty\ndeleted file mode 100644\nindex e69de29..0000000\n",
    "diff --git a/f \"b/\\303\\251 g\"\nsimilarity index 90%\nrename from f\nrename to \"\\303\\251 g\"\n",
    "diff --git a/f b/out/g\nold mode 100644\nnew mode 120000\ncopy from f\ncopy to out/g\n",
    "diff --git a/x b/x\nnew file mode 100644\nindex 0000000000000000000000000000000000000000..\
     f76dd238ade08917e6712764a16a22005a50573d\nGIT binary patch\nliteral 1\nIcmZPo000310RR91\n\ndelta 0\nHcmV?d00001\n\n",
    "Index: a/f\n*** a/f\n--- b/f\n***************\n*** 2,4 ****\n  two\n! three\n  four\n--- 2,4 ----\n  two\n! 3\n  four\n",
    "--- f\n+++ f\n@@ ... @@\n two\n-  three\n+3\n\nBinary files a/x and b/x differ\n",
    "--- a/f\n+++ b/f\n3c3\n< three\n---\n> 3\n",
];

fn target(input: &[u8]) {
    let text = input.to_str_lossy();
    let repaired = patch::repair(&TREE, input).unwrap().map(|repaired| repaired.diff);
    let diffs = [Some(input.into()), repaired, extract_diff(&text).map(Into::into)].into_iter().flatten();
    let answers = diffs.filter_map(|diff| patch::apply(&TREE, &diff).unwrap().ok()).map(|applied| applied.tree);
    for tree in answers.chain(patch::apply_tests(&TREE, &text).unwrap()) {
        for (path, file) in tree.edits() {
            assert!(!path.split_str("/").any(|part| matches!(part, b"" | b"." | b".." | b".git")), "{path}");
            let mut parents = path.find_iter("/").map(|end| &path[..end]);
            assert!(file.is_none() || parents.all(|parent| tree.get(parent).unwrap().is_none()), "{path} is in a file");
        }
    }
}

#[test]
fn fuzz_patches() {
    super::drive(&EXAMPLES.map(Vec::from), target);
}
