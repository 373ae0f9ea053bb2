use super::{text, tree};
use crate::patch::chain::Method;
use crate::patch::{apply, repair};

const FILE: &str = "def f():\n    x = 1\n    return x\n\ndef f2():\n    x = 1\n    return x\n\nend\n";
const HEADER: &str = "--- a/src/m.py\n+++ b/src/m.py\n";

/// The repairs made, without their common prefix, and the file afterwards.
fn repaired(file: &str, diff: &str) -> Option<(Vec<&'static str>, String)> {
    let head = tree(&[("src/m.py", file)]);
    assert!(apply(&head, diff).unwrap().is_err(), "it needs no repair");
    let repaired = repair(&head, diff).unwrap()?;
    let applied = apply(&head, &repaired.diff).unwrap().unwrap();
    assert_eq!(applied.method, Method::GitApply);
    let codes = repaired.repairs.iter().map(|code| code.strip_prefix("repaired_").unwrap());
    Some((codes.collect(), text(&applied.tree, "src/m.py").unwrap()))
}

#[test]
fn each_fault_has_its_own_code() {
    for (diff, codes) in [
        (format!("{HEADER}@@ -9 +9 @@\n-end\n+END"), &["final_newline"][..]),
        (format!("{HEADER}@@ -8,7 +8,9 @@\n \n-end\n+END\n\n\n"), &["hunk_counts"]),
        (format!("```diff\n{HEADER}@@ ... @@\n-end\n+END\n```\n- This shouts.\n"), &["hunk_header"]),
        (format!("{HEADER}@@ -9 +9 @@\n-end\r\n+END\r\n"), &["line_endings"]),
        ("--- src/m.py\n+++ src/m.py\n@@ -9 +9 @@\n-end\n+END\n".into(), &["path_prefix"]),
        (
            "--- src/m.py\r\n+++ src/m.py\r\n@@\r\n-end\r\n+END".into(),
            &["final_newline", "hunk_header", "line_endings", "path_prefix"],
        ),
    ] {
        assert_eq!(repaired(FILE, &diff), Some((codes.to_vec(), FILE.replace("end", "END"))), "{diff}");
    }
}

#[test]
fn added_lines_take_the_files_endings() {
    let (_, file) = repaired("a\r\nb\r\n", &format!("{HEADER}@@ -1,2 +1,2 @@\n a\n-b\n+c\n")).unwrap();
    assert_eq!(file, "a\r\nc\r\n");
}

#[test]
fn a_line_added_after_an_unended_one_is_its_own_line() {
    assert_eq!(repaired("a\nb", &format!("{HEADER}@@\n b\n+c\n")).unwrap().1, "a\nb\nc\n");
}

#[test]
fn a_title_or_an_exact_line_number_tells_two_places_apart() {
    let change = "-    x = 1\n+    x = 2\n     return x\n";
    let (first, second) = (FILE.replacen("x = 1", "x = 2", 1), FILE.replace("f2():\n    x = 1", "f2():\n    x = 2"));
    for (header, expected) in [("@@ def f", &first), ("@@ def f2():", &second), ("@@ -6,9 +6,9 @@", &second)] {
        assert_eq!(&repaired(FILE, &format!("{HEADER}{header}\n{change}")).unwrap().1, expected, "{header}");
    }
}

#[test]
fn hunks_may_come_in_any_order() {
    let diff = format!("{HEADER}@@\n-end\n+END\n@@\n-def f():\n+def g():\n");
    assert_eq!(repaired(FILE, &diff).unwrap().1, FILE.replace("end", "END").replace("f()", "g()"));
}

#[test]
fn it_never_guesses() {
    for hunks in [
        "@@\n-    x = 1\n+    x = 2\n",
        "@@ def\n-    x = 1\n+    x = 2\n",
        "@@ -5,9 +5,9 @@\n-    x = 1\n+    x = 2\n",
        "@@ def f\n+    y = 1\n",
        "@@\n misremembered\n-end\n+END\n",
        "@@\n-end\n+END\n@@\n-end\n+FIN\n",
        "@@\n-def f():\n+def g():\n...\n-end\n+END\n",
    ] {
        assert_eq!(repaired(FILE, &format!("{HEADER}{hunks}")), None, "{hunks}");
    }
    let two_files = tree(&[("src/m.py", FILE), ("m.py", FILE)]);
    assert_eq!(repair(&two_files, "--- src/m.py\n+++ src/m.py\n@@\n-end\n+END\n").unwrap(), None);
}

#[test]
fn a_file_whose_changes_have_no_hunk_header_is_not_dropped() {
    let (good, headless) = (format!("{HEADER}@@\n-end\n+END\n"), "--- a/other\n+++ b/other\n-x\n+y\n");
    for diff in [
        format!("{headless}{good}"),
        format!("{good}```\n{headless}"),
        format!("{good}diff --git a/other b/other\n{headless}"),
    ] {
        assert_eq!(repaired(FILE, &diff), None, "{diff}");
    }
}

#[test]
fn files_are_made_deleted_and_renamed() {
    let head = tree(&[("old/a", "a\n"), ("old/b", "b\n")]);
    let diff = "--- /dev/null\n+++ new/c\n@@\n+c\n--- old/a\n+++ /dev/null\n@@\n-a\n\
                diff --git old/b new/b\nrename from old/b\nrename to new/b\n--- old/b\n+++ new/b\n@@\n-b\n+B\n";
    let result = apply(&head, &repair(&head, diff).unwrap().unwrap().diff).unwrap().unwrap().tree;
    assert_eq!(result.paths_under("").unwrap(), ["new/b", "new/c"]);
    assert_eq!(["new/b", "new/c"].map(|path| text(&result, path).unwrap()), ["B\n", "c\n"]);
}

#[test]
fn a_patch_that_applies_is_left_alone() {
    let diff = format!("{HEADER}@@ -1,2 +1,2 @@\n-def f():\n+def g():\n     x = 1");
    assert_eq!(repair(&tree(&[("src/m.py", FILE)]), &diff).unwrap(), None);
}
