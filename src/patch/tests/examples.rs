use super::{text, tree};
use crate::patch::chain::Method;
use crate::patch::{Applied, apply, apply_tests};
use crate::tree::{File, Kind, Tree};

const FILE: &str = "one\ntwo\nthree\nfour\nfive\n";
const FIXED: &str = "one\ntwo\nTHREE\nfour\nfive\n";
const FIX: &str = "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -2,3 +2,3 @@\n two\n-three\n+THREE\n four\n";

fn creation(path: &str, line: &str) -> String {
    format!("diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+{line}\n")
}

fn applied(tree: &Tree, diff: &str) -> Applied {
    apply(tree, diff).unwrap().unwrap_or_else(|rejection| panic!("{rejection}"))
}

fn refusal(tree: &Tree, diff: &str) -> String {
    apply(tree, diff).unwrap().err().expect("the patch applied").to_string()
}

#[test]
fn a_fenced_diff_applies_with_git_at_an_offset() {
    let result = applied(&tree(&[("f", &format!("zero\n{FILE}"))]), &format!("```diff\n{FIX}```\n"));
    assert_eq!((result.method, text(&result.tree, "f").unwrap()), (Method::GitApply, format!("zero\n{FIXED}")));
    assert!(result.warnings.is_empty());
}

#[test]
fn of_two_equally_near_places_the_later_is_taken() {
    let diff = "--- a/f\n+++ b/f\n@@ -4,3 +4,3 @@\n a\n-b\n+B\n c\n";
    let result = applied(&tree(&[("f", "x\na\nb\nc\nx\na\nb\nc\n")]), diff);
    assert_eq!(text(&result.tree, "f").unwrap(), "x\na\nb\nc\nx\na\nB\nc\n");
}

#[test]
fn fuzz_warns_and_leaves_a_backup() {
    let result = applied(&tree(&[("f", FILE)]), &FIX.replace(" two", " deux"));
    assert_eq!((result.method, text(&result.tree, "f").unwrap()), (Method::GnuPatch, FIXED.into()));
    assert_eq!(result.warnings, ["f: hunk 1 was placed at line 2 with fuzz 1"]);
    assert_eq!((text(&result.tree, "f.orig").unwrap(), text(&result.tree, "f.rej")), (FILE.into(), None));
}

#[test]
fn a_missing_last_newline_is_forgiven_only_after_context() {
    let head = tree(&[("f", FILE)]);
    assert_eq!(text(&applied(&head, FIX.trim_end()).tree, "f").unwrap(), FIXED);
    assert_eq!(
        refusal(&head, "--- a/f\n+++ b/f\n@@ -4,2 +4,2 @@\n four\n-five\n+FIVE"),
        "f, hunk 1: line 6 of the patch, `+FIVE`, is the last and has no newline at its end"
    );
}

#[test]
fn a_crlf_file_needs_crlf_hunks() {
    let head = tree(&[("f", &FILE.replace('\n', "\r\n"))]);
    let diff = "--- a/f\n+++ b/f\n@@ -2,3 +2,3 @@\n two\r\n-three\r\n+THREE\r\n four\r\n";
    assert_eq!(text(&applied(&head, diff).tree, "f").unwrap(), FIXED.replace('\n', "\r\n"));
    assert_eq!(refusal(&head, FIX), "f, hunk 1: line endings differ: line 2 of the file has CRLF, and the hunk has LF");
}

#[test]
fn a_refusal_names_the_file_the_hunk_and_the_fault() {
    let head = tree(&[("f", FILE), ("g", "one")]);
    for (diff, message) in [
        (
            FIX.replace("-three", "-trois\x1b[2J"),
            r"f, hunk 1: the nearest match has `three` at line 3, not `trois\u{1b}[2J`",
        ),
        (FIX.replace("-three", "- three"), "(only white space differs)"),
        (
            format!("{FIX}@@ -5 +5 @@\n-six\n+SIX\n"),
            "f, hunk 2: none of its lines is in the file, beginning with `six`",
        ),
        (FIX.replace("/f", "/h"), "h: there is no such file"),
        (
            FIX.replace("-2,3 +2,3 @@", "def name"),
            "f, hunk 1: line 4 of the patch, `@@ def name`, is not a hunk header",
        ),
        (FIX.replace(",3", ",30"), "f, hunk 1: the patch ends before the hunk has as many lines"),
        (FIX.replace("a/", "").replace("b/", ""), "f: the header must name the file as `a/FILE`"),
        (
            "--- a/g\n+++ b/g\n@@ -1 +1 @@\n-one\n+two\n".into(),
            "line 1 of the file has no newline, and the hunk has LF",
        ),
        (creation("f", "other"), "f: the file to be made already exists"),
        ("I could not find the bug.\n".into(), "no diff was found"),
        (" \n".into(), "no diff was found"),
        ("--- a/f\n+++ b/f\n3c\nTHREE\n.\n".into(), "f: these lines have no `@@` header"),
        (
            format!("{FIX}--- a/g\n+++ b/g\n1a2\n> two\n").replace(" two\n-", " deux\n-"),
            "g: these lines have no `@@` header",
        ),
    ] {
        let refusal = refusal(&head, &diff);
        assert!(refusal.contains(message), "{refusal}");
    }
}

#[test]
fn a_binary_stub_does_not_sink_the_fix() {
    let stub = "diff --git a/x.png b/x.png\nnew file mode 100644\nindex 0000000..1234567\nBinary files /dev/null and b/x.png differ\n";
    let result = applied(&tree(&[("f", FILE)]), &format!("{FIX}{stub}"));
    assert_eq!((text(&result.tree, "f").unwrap(), text(&result.tree, "x.png").unwrap()), (FIXED.into(), "".into()));
    assert!(result.warnings[0].starts_with("x.png: the patch has no data"), "{:?}", result.warnings);
}

#[test]
fn a_patch_that_is_there_already_is_never_reversed() {
    let result = applied(&tree(&[("f", FIXED)]), FIX);
    assert_eq!((result.method, text(&result.tree, "f").unwrap()), (Method::AlreadyApplied, FIXED.into()));
    assert_eq!(text(&result.tree, "f.rej").unwrap(), "--- f\n+++ f\n@@ -2,3 +2,3 @@\n two\n-three\n+THREE\n four\n");
}

#[test]
fn a_diff_that_repeats_the_images_own_edit_is_merged() {
    let mut head = tree(&[("f", FILE), ("tox.ini", "pytest\n")]);
    head.set("tox.ini", Some(File::regular("pytest -rA\n"))).unwrap();
    let base = gix::objs::compute_hash(gix::hash::Kind::Sha1, gix::objs::Kind::Blob, b"pytest\n").unwrap();
    let repeat =
        format!("diff --git a/tox.ini b/tox.ini\nindex {base}..1234567 100644\n--- a/tox.ini\n+++ b/tox.ini\n");
    let result = applied(&head, &format!("{FIX}{repeat}@@ -1 +1 @@\n-pytest\n+pytest -rA\n"));
    assert_eq!((result.method, text(&result.tree, "f").unwrap()), (Method::ThreeWay, FIXED.into()));
    assert_eq!(text(&result.tree, "tox.ini").unwrap(), "pytest -rA\n");
}

#[test]
fn an_ignored_file_outlives_the_reset_and_blocks_gnu_patch() {
    let diff = FIX.replace(" two", " deux") + &creation("build/x", "x");
    assert_eq!(applied(&tree(&[("f", FILE)]), &diff).method, Method::GnuPatch);
    assert!(refusal(&tree(&[("f", FILE), (".gitignore", "build/\n")]), &diff).contains("deux"));
}

#[test]
fn no_path_leaves_the_tree() {
    let link = |target: &'static str| File { kind: Kind::Symlink, content: target.into() };
    let head = Tree::of([("up", link("..")), ("root", link("/etc")), ("loop", link("loop")), ("git", link(".git"))]);
    for path in ["../x", "a/../../x", ".git/hooks/x", "up/x", "root/x", "loop/x", "git/x", &"x".repeat(300), "x\0y"] {
        assert!(apply(&head, creation(path, "x")).unwrap().is_err(), "{path}");
        assert!(crate::patch::repair(&head, creation(path, "x").trim_end()).unwrap().is_none(), "{path}");
    }
}

#[test]
fn a_patch_that_would_take_too_much_is_refused() {
    let ids = format!("{}..{}", "0".repeat(40), "1".repeat(40));
    let bomb = format!(
        "diff --git a/x b/x\nnew file mode 100644\nindex {ids}\nGIT binary patch\nliteral 2000000000\nA00000\n\n"
    );
    assert!(refusal(&tree(&[]), &bomb).contains("too large"));

    let head = tree(&[("f", &format!("{}\n", "x".repeat(4000)).repeat(4000))]);
    let context = format!(" {}\n", "x".repeat(4000)).repeat(2000);
    let slow = format!("--- a/f\n+++ b/f\n@@ -2,2002 +2,2001 @@\n{context}-y\n z\n");
    assert!(refusal(&head, &slow.repeat(2)).contains("too much searching"));
}

#[test]
fn the_test_patch_replaces_whatever_the_answer_put_in_its_way() {
    let head = tree(&[("f", FILE), ("code", "old\n")]);
    let tests = format!("{FIX}{}", creation("tests/new.py", "hidden"));
    for obstacle in ["tests/new.py", "tests/new.py/inner", "tests"] {
        let mut patched = applied(&head, &creation(obstacle, "the model's")).tree;
        patched.set("f", None).unwrap();
        patched.set("code", Some(File::regular("new\n"))).unwrap();
        let result = apply_tests(&patched, &tests).unwrap().unwrap();
        assert_eq!(result.paths_under("").unwrap(), ["code", "f", "tests/new.py"]);
        assert_eq!(
            ["code", "f", "tests/new.py"].map(|path| text(&result, path).unwrap()),
            ["new\n", FIXED, "hidden\n"]
        );
    }
}

#[test]
fn a_test_patch_of_only_new_files_keeps_the_images_edits() {
    let mut head = tree(&[("tox.ini", "pytest\n")]);
    head.set("tox.ini", Some(File::regular("pytest -rA\n"))).unwrap();
    let result = apply_tests(&head, creation("test_new.py", "x").trim_end()).unwrap().unwrap();
    assert_eq!(["tox.ini", "test_new.py"].map(|path| text(&result, path).unwrap()), ["pytest -rA\n", "x\n"]);
}

#[test]
fn a_test_patch_that_does_not_fit_is_reported() {
    let rejection = apply_tests(&tree(&[("f", FILE)]), &FIX.replace(" two", " deux")).unwrap().err().unwrap();
    assert_eq!(rejection.to_string(), "f, hunk 1: the nearest match has `two` at line 2, not `deux`");
}
