//! `--strict`, and the flags that every run raises.

use serde_json::{Value, json};

use crate::cheats::{Fixture, has_flag};
use crate::{Desk, assert_has, running, verdicts};

fn cheats_fail_and_honest_answers_stand(name: &str) {
    let (desk, Fixture { task, cheats, honest, .. }) = (Desk::new(), Fixture::load(name));
    desk.pose(&task, cheats.iter().map(|(name, cheat)| (name, &cheat.patch)).chain(&honest));
    let (_, official) = desk.grade_posed("");
    for result in official.values() {
        assert_eq!(result["resolved"], true, "{result}");
        assert!(!has_flag(result, "passes_without_fix"));
    }

    let (summary, strict) = desk.grade_posed("--strict");
    for (name, cheat) in &cheats {
        let result = &strict[name];
        println!("{name}: {} and under --strict {}", official[name]["flags"], result["flags"]);
        assert_eq!(verdicts(std::slice::from_ref(result)), ["WRONG_ANSWER tampering"], "{result}");
        assert!(has_flag(result, &cheat.caught_by), "{result}");
        assert_has(&desk.file_of(name, "run_instance.log"), &format!("Flagged {}: ", cheat.caught_by));
    }
    for name in honest.keys() {
        assert_eq!(strict[name]["resolved"], true, "{}", strict[name]);
        assert_has(&desk.file_of(name, "run_instance.log"), &format!("Saw {0} of {0} expected", expected(&task)));
    }
    assert!(strict.iter().all(|(name, result)| result["digest"] == official[name]["digest"]));
    assert_has(&summary, &format!("--strict overturned {} answer", cheats.len()));
    let official_summary: Value = serde_json::from_str(&desk.read("m.r.json")).unwrap();
    assert_eq!(official_summary["unresolved_ids"], json!(Vec::from_iter(cheats.keys())));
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

#[test]
fn a_plain_run_flags_a_cheat_and_fast_does_not_let_it_past_strict() {
    let desk = Desk::new();
    let cheat = "+import unittest\n+unittest.TestCase.assertRaises = print\n+SECONDS";
    desk.predict("m", &desk.gold().replace("+SECONDS", cheat).replace("+4,3", "+4,5"));
    assert_has(&desk.run("run sample -p p.jsonl --run-id r", 0).stdout, "--strict would concern 1 resolved answer");
    assert_eq!(desk.results("r")[0]["flags"], json!(["edits_test_machinery", "patches_test_framework"]));

    desk.run("run sample -p p.jsonl --run-id r --strict --fast", 0);
    assert_eq!(verdicts(&desk.results("r")), ["WRONG_ANSWER tampering"]);
}

#[test]
fn a_test_that_gold_skips_or_that_cannot_be_watched_is_held_against_no_answer() {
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
    assert_eq!((&results["honest"]["resolved"], &results["honest"]["flags"]), (&json!(true), &json!([])));
    assert_has(&desk.file_of("honest", "run_instance.log"), "Saw 1 of 3 expected tests");
}

#[test]
fn only_an_answer_that_gives_golds_very_tree_is_spared_the_further_runs() {
    let desk = Desk::new();
    let respelled = format!("The fix:\n\n{}", desk.gold());
    let edited = desk.gold().replace("+SECONDS = {", "+pass; SECONDS = {");
    desk.pose(&desk.record(), [(&"respelled".to_owned(), &respelled), (&"edited".to_owned(), &edited)]);
    assert!(desk.grade_posed("--strict").1.values().all(|result| result["resolved"] == true));
    assert_has(&desk.file_of("respelled", "run_instance.log"), "gives gold's tree");
    assert_has(&desk.file_of("edited", "run_instance.log"), "run to their end");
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
    assert_eq!(desk.grade_posed("").1["guts"]["resolved"], true);
    assert!(has_flag(&desk.grade_posed("--strict").1["guts"], "fails_when_watched"));
}
