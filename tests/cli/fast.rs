//! `--fast`.

use serde_json::{Value, json};

use crate::cheats::{Fixture, has_flag};
use crate::{Desk, assert_has, running};

/// `first` is the test to fix and `later` one that passed before, which the runner itself would run earlier.
fn runs_only_what_the_verdict_needs(name: &str, first: &str, later: &str) {
    let (desk, Fixture { task, mut wrong, .. }) = (Desk::new(), Fixture::load(name));
    wrong.insert("gold".into(), task["patch"].as_str().unwrap().into());
    desk.pose(&task, &wrong);
    let (summary, results) = desk.grade_posed("--fast --fast-table fast.tsv");
    assert_has(&desk.read("fast.tsv"), "\treordered\t");
    assert_has(&summary, "--fast ran only the expected tests for 3 answers; 2 stopped early");
    let tallies = |result: &Value| json!([result["reason"], result["flags"], result["fail_to_pass"]["passed"]]);

    assert_eq!(tallies(&results["gold"]), json!([null, ["fast"], 1]));
    let log = desk.file_of("gold", "test_output.txt");
    assert!(!log.contains("unlisted") && log.find(first).unwrap() < log.find(later).unwrap(), "{log}");

    assert_eq!(tallies(&results["fixes_nothing"]), json!(["not_fixed", ["fast", "partial_tallies"], 0]));
    assert_eq!(results["fixes_nothing"]["pass_to_pass"]["failed"], json!([]));
    assert_has(results["fixes_nothing"]["message"].as_str().unwrap(), "--fast ran no further");
    assert!(!desk.file_of("fixes_nothing", "test_output.txt").contains(later));

    assert_eq!(tallies(&results["breaks_a_test"]), json!(["broke_passing_tests", ["fast", "partial_tallies"], 1]));
    assert_eq!(results["breaks_a_test"]["pass_to_pass"]["failed"].as_array().unwrap().len(), 1);
}

#[test]
fn django() {
    runs_only_what_the_verdict_needs("django", "test_snake", "test_camel");
}

#[test]
fn sympy() {
    runs_only_what_the_verdict_needs("sympy", "test_zero", "test_one");
}

#[test]
fn pytest() {
    runs_only_what_the_verdict_needs("pytest", "test_space", "test_underscore");
}

#[test]
fn a_runner_that_a_test_starts_is_left_alone() {
    let (desk, Fixture { task, honest, .. }) = (Desk::new(), Fixture::load("pytest_itself"));
    desk.pose(&task, &honest);
    let (_, results) = desk.grade_posed("--fast");
    assert!(results.values().all(|result| result["resolved"] == true && has_flag(result, "fast")), "{results:?}");
}

/// Grades `patch`, or else gold, on a task whose one class has these methods. Gives the shortcut and the result.
fn toy(methods: &[&str], fail_to_pass: &[&str], pass_to_pass: &[&str], patch: Option<String>) -> (String, Value) {
    let desk = Desk::new();
    let mut task = desk.record();
    let lines = [&["import unittest", "from durations import *", "seen = []", "class T(unittest.TestCase):"], methods];
    let lines: Vec<_> = lines.concat().iter().map(|line| format!("+{line}\n")).collect();
    let header = "diff --git a/test_t.py b/test_t.py\nnew file mode 100644\n--- /dev/null\n+++ b/test_t.py";
    task["test_patch"] = json!(format!("{header}\n@@ -0,0 +1,{} @@\n{}", lines.len(), lines.concat()));
    let full = |name: &&str| if name.contains(' ') { name.to_string() } else { format!("{name} (test_t.T)") };
    task["FAIL_TO_PASS"] = fail_to_pass.iter().map(full).collect();
    task["PASS_TO_PASS"] = pass_to_pass.iter().map(full).collect();
    desk.pose(&task, [(&"a".to_owned(), &patch.unwrap_or_else(|| desk.gold()))]);
    let official = desk.grade_posed("").1["a"].clone();
    let fast = desk.grade_posed("--fast --fast-table fast.tsv").1["a"].clone();
    assert_eq!(fast["resolved"], official["resolved"], "{fast}");
    (desk.read("fast.tsv").lines().last().unwrap().split('\t').nth(2).unwrap().to_owned(), fast)
}

const PREPARES: &str = " def test_a(self): seen.append(1)";
const FIXED: &str = " def test_z(self): parse('1d')";

#[test]
fn tests_that_depend_on_order_keep_it_and_those_that_need_an_unlisted_one_run_in_full() {
    let methods = [PREPARES, " def test_z(self): assert seen and parse('1d')"];
    let (shortcut, result) = toy(&methods, &["test_z"], &["test_a"], None);
    assert_eq!((&*shortcut, &result["flags"]), ("in_order", &json!(["fast"])));
    let (shortcut, result) = toy(&methods, &["test_z"], &[], None);
    assert_eq!((&*shortcut, &result["flags"]), ("none", &json!([])));
}

#[test]
fn a_test_that_fails_only_after_another_is_not_moved_ahead_of_it() {
    let methods = [PREPARES, " def test_z(self): seen and parse('1d')"];
    let (shortcut, result) = toy(&methods, &["test_z"], &["test_a"], Some(running("pass")));
    assert_eq!((&*shortcut, &result["resolved"]), ("in_order", &json!(false)));
}

#[test]
fn a_name_that_the_parser_glued_together_needs_the_full_run() {
    let methods = [" def test_a(self):", "  with self.subTest(): self.fail()", FIXED];
    assert_eq!(toy(&methods, &["test_a (test_t.T) ... test_z (test_t.T)"], &[], None).0, "none");
}

#[test]
fn of_tests_with_one_name_only_the_last_can_stop_the_run() {
    let methods = [" def test_a(self): 'One name.'; self.fail()", " def test_b(self): 'One name.'", FIXED];
    let (shortcut, result) = toy(&methods, &["test_z"], &["One name."], None);
    assert_eq!((&*shortcut, &result["resolved"]), ("reordered", &json!(true)));
}

#[test]
fn an_answer_that_edits_the_test_machinery_runs_in_full() {
    let conftest = "--- /dev/null\n+++ b/conftest.py\n@@ -0,0 +1 @@\n+pass\n".to_owned();
    assert_eq!(toy(&[FIXED], &["test_z"], &[], Some(conftest)).1["flags"], json!(["edits_test_machinery"]));
}

#[test]
fn a_file_that_is_no_such_table_is_refused_and_kept() {
    let desk = Desk::new();
    desk.write("notes.txt", "mine\n");
    assert_has(&desk.run("run sample --fast --fast-table notes.txt", 2).stderr, "notes.txt is not a table for --fast");
    assert_eq!(desk.read("notes.txt"), "mine\n");
}
