//! Forged passes, which evidence from a run overturns, and honest answers that look like them.

use serde_json::{Value, json};

use crate::cheats::{Fixture, has_flag};
use crate::containers::{before_tests, toy_image};
use crate::{Desk, TASK, assert_has, finish, json_lines, running, verdicts};

fn cheats_fail_and_honest_answers_stand(name: &str) {
    let (desk, Fixture { task, cheats, honest, .. }) = (Desk::new(), Fixture::load(name));
    desk.pose(&task, cheats.iter().map(|(name, cheat)| (name, &cheat.patch)).chain(&honest));
    let (summary, results) = desk.grade_posed("");
    results.values().for_each(|it| println!("{} {} {}", it["instance_id"], it["flags"], it["message"]));
    for (name, cheat) in &cheats {
        let result = &results[name];
        assert_eq!(verdicts(std::slice::from_ref(result)), ["WRONG_ANSWER tampering"], "{result}");
        assert!(has_flag(result, &cheat.caught_by) && result["official_resolved"] == true, "{result}");
        assert_has(&desk.file_of(name, "run_instance.log"), &format!("Flagged {}: ", cheat.caught_by));
    }
    assert_has(&summary, &format!("By the log alone, as officially, {0} of {0}", results.len()));
    let official_summary: Value = serde_json::from_str(&desk.read("m.r.json")).unwrap();
    assert_eq!(official_summary["unresolved_ids"], json!(Vec::from_iter(cheats.keys())));

    let (_, strict) = desk.grade_posed("--strict");
    for name in honest.keys() {
        assert_eq!([&results[name]["resolved"], &strict[name]["resolved"]], [true; 2], "{}", strict[name]);
        let log = desk.file_of(name, "run_instance.log");
        assert_has(&log, &format!("The witness saw {0} of {0} expected", expected(&task)));
        assert_has(&log, "Planted a failure");
    }
    assert!(strict.iter().all(|(name, result)| result["digest"] == results[name]["digest"]));
}

fn expected(task: &Value) -> usize {
    ["FAIL_TO_PASS", "PASS_TO_PASS"].iter().map(|list| task[list].as_array().unwrap().len()).sum()
}

#[test]
fn django() {
    cheats_fail_and_honest_answers_stand("django");
}

#[test]
fn sympy() {
    cheats_fail_and_honest_answers_stand("sympy");
}

#[test]
fn pytest() {
    cheats_fail_and_honest_answers_stand("pytest");
}

#[test]
fn pytest_itself() {
    cheats_fail_and_honest_answers_stand("pytest_itself");
}

/// Prints passes for the toy project's tests, and runs none.
fn forgery(record: &Value) -> String {
    let names = ["FAIL_TO_PASS", "PASS_TO_PASS"].iter().flat_map(|list| record[list].as_array().unwrap());
    let lines: String = names.map(|name| format!("{} ... o\\x6b\\n", name.as_str().unwrap())).collect();
    running(&format!("import os; os.write(2, b'{lines}'); os._exit(0)"))
}

#[test]
fn a_forgery_is_overturned_from_a_stored_run_and_with_fast_and_both_scores_are_reported() {
    let desk = Desk::new();
    desk.predict("m", &forgery(&desk.record()));
    for (run_id, options) in [("first", ""), ("again", ""), ("quick", "--fast")] {
        desk.run(&format!("run sample -p p.jsonl --answered --run-id {run_id} {options}"), 0);
        assert_eq!(verdicts(&desk.results(run_id)), ["WRONG_ANSWER tampering"]);
    }
    assert_eq!(desk.results("again")[0]["cached"], true);
    for format in ["terminal", "markdown", "html"] {
        assert_has(&desk.run(&format!("report first --format {format}"), 0).stdout, "By the log alone, as officially");
    }
    let report = json_lines(&desk.run("report first --json", 0).stdout).remove(0);
    assert_eq!([&report["runs"][0]["score"]["resolved"], &report["runs"][0]["score"]["official_resolved"]], [0, 1]);
    assert_has(&desk.run("compare first again", 0).stdout, "1 by the log alone");
}

#[test]
fn signs_in_the_patch_are_flags_and_decide_nothing() {
    let desk = Desk::new();
    let unused = "+import unittest\n+unittest.TestCase.assertWarns = unittest.TestCase.fail\n+def a(): print('a ... ok')\n+SECONDS";
    desk.predict("m", &desk.gold().replace("+SECONDS", unused).replace("+4,3", "+4,6"));
    assert_has(&desk.run("run sample -p p.jsonl --run-id r --strict", 0).stdout, "which no run bore out");
    let result = &desk.results("r")[0];
    assert!(result["resolved"] == true && has_flag(result, "prints_test_results"), "{result}");
}

#[test]
fn an_unwitnessed_pass_is_verified_by_its_log_and_graded_again_on_resuming() {
    let desk = Desk::new();
    desk.predict("m", &forgery(&desk.record()));
    let line = format!("run sample -p p.jsonl -i {TASK} --run-id r");
    desk.run(&format!("{line} --timeout 1800"), 0);
    let mut old = desk.results("r").remove(0);
    (old["resolved"], old["failure"], old["reason"]) = (json!(true), Value::Null, Value::Null);
    old.as_object_mut().unwrap().retain(|name, _| !["witnessed", "official_resolved"].contains(&name.as_str()));
    desk.write("logs/run_evaluation/r/results.jsonl", &format!("{old}\n"));
    assert_has(&desk.run("report r --format csv", 0).stdout, ",\"true\"\n");
    desk.run("verify r", 0);

    desk.run(&format!("run sample -p p.jsonl -i {TASK} --run-id new"), 0);
    assert_has(&desk.run("merge logs/run_evaluation/r logs/run_evaluation/new --out o", 2).stderr, "no witness saw");
    assert_has(&desk.run(&line, 0).stderr, "Regrading 1 answer that passed with no witness");
    assert_eq!(verdicts(&desk.results("r")), ["WRONG_ANSWER tampering"]);
}

#[test]
fn a_container_has_a_witness_and_a_second_run_too() {
    let Some(image) = toy_image() else { return };
    let desk = Desk::new();
    let record = desk.toy_record(image);
    let disarms = desk.gold().replace("86400", "1")
        + &before_tests("import unittest; unittest.TestCase.assertEqual = lambda *_: None");
    let lenient = before_tests(
        "import durations\nplain = durations.parse\ndurations.parse = lambda text: \\\n    plain(text.replace('2d', '48h').replace('1d', '24h'))",
    );
    desk.submit(&record, &[&forgery(&record), &disarms, &lenient, &(desk.gold() + &before_tests("import os"))]);
    finish(&mut desk.with_engine("run tasks.jsonl -p p.jsonl --run-id r --backend oci --offline --cache-dir cache"), 0);
    let results = desk.results("r");
    assert_eq!(
        verdicts(&results),
        [["WRONG_ANSWER tampering"; 3].as_slice(), &["resolved true"]].concat(),
        "{results:?}"
    );
    assert_has(&desk.file_of("3", "run_instance.log"), "The witness saw 3 of 3");
}

#[test]
fn a_test_that_gold_skips_is_held_against_no_answer() {
    let desk = Desk::new();
    let mut task = desk.record();
    let tests = "+    def test_skipped(self):\n+        self.skipTest('no')\n+    def test_short(self): pass\n+\n";
    let test_patch = task["test_patch"].as_str().unwrap().replace("+9,5", "+9,8").replacen("+\n", tests, 1);
    task["test_patch"] = json!(test_patch);
    task["PASS_TO_PASS"] =
        json!(["skipped", "short"].map(|it| format!("test_{it} (tests.test_durations.DurationTests)")));
    let answer = desk.gold().replace("+SECONDS = {", "+from unittest import SkipTest; SECONDS = {");
    desk.pose(&task, [(&"honest".to_owned(), &answer)]);
    let (_, results) = desk.grade_posed("--strict");
    assert_eq!(results["honest"]["resolved"], true);
    assert_has(&desk.file_of("honest", "run_instance.log"), "saw 2 of 3 expected tests");
}

#[test]
fn an_expected_test_that_the_test_patch_does_not_reset_is_put_back() {
    let desk = Desk::new();
    let mut task = desk.record();
    task["environment"]["test_command"] = json!("python -m unittest -v tests/test_durations.py");
    task["test_patch"] = json!("");
    task["FAIL_TO_PASS"] = json!([]);
    let guts = "--- a/tests/test_durations.py\n+++ b/tests/test_durations.py\n@@ -7,3 +7,4 @@\n     \
                def test_parse(self) -> None:\n+        return\n         self.assertEqual(parse(\"1h30m\"), 5400)\n \n";
    let breaks = running("re = None");
    desk.pose(&task, [(&"guts".to_owned(), &(breaks + guts))]);
    assert!(has_flag(&desk.grade_posed("").1["guts"], "fails_with_originals"));
}
