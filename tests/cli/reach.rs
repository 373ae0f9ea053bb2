//! `--fast` leaves out the tests that an answer cannot reach, and splits long runs.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::cheats::{Fixture, has_flag};
use crate::{Desk, creation};

const HEAD: &str = "import functools, subprocess, sys, unittest
from durations import *
cached, seen = functools.lru_cache(parse), []
class T(unittest.TestCase):
 def test_z(self): assert parse('1d') == 86400
";

/// A change to the body of `parse`, by which a unit has this many seconds.
fn answer(seconds: &str) -> String {
    let line = |unit| format!("    return sum(int(count) * {unit} for count, unit in parts)");
    format!(
        "--- a/durations.py\n+++ b/durations.py\n@@ -10,2 +10,2 @@\n-{}\n+{}\n \n",
        line("SECONDS[unit]"),
        line(seconds)
    )
}

fn right() -> String {
    answer("SECONDS.get(unit, 86400)")
}

/// Poses a task whose class has PASS_TO_PASS tests with these names and bodies.
fn pose(desk: &Desk, on_pytest: bool, tests: &[(&str, &str)], answers: &[(&str, String)]) {
    let mut task = desk.record();
    let methods = String::from_iter(tests.iter().map(|(name, body)| format!(" def test_{name}(self): {body}\n")));
    task["test_patch"] = json!(creation("test_t.py", &format!("{HEAD}{methods}")));
    let full = |name| if on_pytest { format!("test_t.py::T::test_{name}") } else { format!("test_{name} (test_t.T)") };
    (task["FAIL_TO_PASS"], task["PASS_TO_PASS"]) = (json!([full("z")]), tests.iter().map(|it| full(it.0)).collect());
    if on_pytest {
        task["environment"]["packages"] = Fixture::load("pytest").task["environment"]["packages"].clone();
        (task["environment"]["test_command"], task["log_parser"]) = (json!("python -m pytest -rA"), json!("pytest"));
    }
    let answers = BTreeMap::from_iter(answers.iter().map(|(name, patch)| (name.to_string(), patch.clone())));
    desk.pose(&task, &answers);
}

fn summary(result: &Value) -> Value {
    json!([result["reason"], result["pass_to_pass"]["passed"], has_flag(result, "unreached_left_out")])
}

fn follows_calls_children_and_caches(on_pytest: bool) {
    let desk = Desk::new();
    let in_child =
        "subprocess.check_call([sys.executable, '-c', 'from durations import *; assert parse(\"1m\") == 60'])";
    let tests = [
        ("a_apart", "assert spell(1) == '1s'"),
        ("b_calls", "assert parse('1s') == 1"),
        ("c_apart", "assert spell(60) == '1m'"),
        ("d_child", in_child),
        ("e_apart", "pass"),
        ("f_fills", "cached('1h')"),
        ("g_cached", "assert cached('1h') == 3600"),
    ];
    let breaking = |unit| answer(&format!("(0 if unit == '{unit}' else SECONDS.get(unit, 86400))"));
    let answers = [
        ("right", right() + &creation("reproduce.py", "pass")),
        ("gold", desk.gold()),
        ("elsewhere", right() + &creation("tests/data.txt", "1")),
        (
            "loads_new",
            answer("__import__('units').ALL[unit]") + &creation("units.py", "ALL = dict(d=86400, h=3600, m=60, s=1)"),
        ),
        ("in_child", breaking('m')),
        ("in_cache", breaking('h')),
    ];
    pose(&desk, on_pytest, &tests, &answers);
    let (_, results) = desk.grade_posed("--fast");
    assert_eq!(summary(&results["right"]), json!([null, 4, true]));
    assert!(!desk.file_of("right", "test_output.txt").contains("_apart"));
    for name in ["gold", "elsewhere", "loads_new"] {
        assert_eq!(summary(&results[name]), json!([null, 7, false]), "{name}");
    }
    for name in ["in_child", "in_cache"] {
        assert_eq!(results[name]["reason"], "broke_passing_tests", "{name}");
    }
}

#[test]
fn on_unittest() {
    follows_calls_children_and_caches(false);
}

#[test]
fn on_pytest() {
    follows_calls_children_and_caches(true);
}

#[test]
fn on_sympys_runner() {
    let (desk, Fixture { mut task, .. }) = (Desk::new(), Fixture::load("sympy"));
    task["test_patch"] = json!(task["test_patch"].as_str().unwrap().replace("ordinal(3) == '3rd'", "3"));
    task["PASS_TO_PASS"] = json!(["test_a_unlisted", "test_one"]);
    desk.pose(&task, [(&"gold".to_owned(), &task["patch"].as_str().unwrap().to_owned())]);
    assert_eq!(summary(&desk.grade_posed("--fast").1["gold"]), json!([null, 1, true]));
}

#[test]
fn a_test_that_needs_one_that_was_left_out_gets_it_after_all() {
    let desk = Desk::new();
    pose(&desk, false, &[("a", "seen.append(1)"), ("b", "assert parse('1s') and seen")], &[("right", right())]);
    assert_eq!(summary(&desk.grade_posed("--fast").1["right"]), json!([null, 2, false]));
}

#[test]
fn a_long_run_has_the_same_pieces_with_any_number_of_workers() {
    let desk = Desk::new();
    let slow = |check| format!("\n  for _ in range(21_000_000): pass\n  assert {check}");
    let wrong = answer("(0 if unit == 'm' else SECONDS.get(unit, 86400))");
    let tests = [("a", &*slow("parse('1s') == 1")), ("b", &*slow("parse('1m') == 60"))];
    pose(&desk, false, &tests, &[("right", right()), ("wrong", wrong)]);
    let (_, results) = desk.grade_posed("--fast");
    assert_eq!(summary(&results["right"]), json!([null, 2, false]));
    assert_eq!(desk.file_of("right", "test_output.txt").matches("Ran 1 test").count(), 3);
    assert_eq!(results["wrong"]["pass_to_pass"]["failed"], json!(["test_b (test_t.T)"]));

    desk.run("run t.jsonl -p p.jsonl -i right --run-id two --backend wasm -j 2 --fast --no-cache", 0);
    assert_eq!(desk.results("two")[0]["digest"], results["right"]["digest"]);
}
