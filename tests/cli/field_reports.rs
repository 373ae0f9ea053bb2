//! Faults that people have met in other graders, where no test nearer to the code covers them.

use super::limits::{grade_all, log_of};
use super::*;

#[test]
fn saved_patches_and_scripts_neither_gain_nor_lose_a_carriage_return() {
    let desk = Desk::new();
    let patch = desk.gold() + &creation("notes.txt", "one\ntwo").replace("+two\n", "+two\r\n");
    assert_eq!(verdicts(&grade_all(&desk, std::slice::from_ref(&patch), "")), ["resolved true"]);
    assert_eq!(desk.read("logs/run_evaluation/r/m/copy-00/patch.diff"), patch);
    assert!(!desk.read("logs/run_evaluation/r/m/copy-00/eval.sh").contains('\r'));
}

#[test]
fn a_diff_that_creates_a_file_which_is_there_already_keeps_its_fix() {
    let desk = Desk::new();
    let leftover =
        creation("tests/test_durations.py", include_str!("../../src/env/sample_project/tests/test_durations.py"));
    assert_eq!(verdicts(&grade_all(&desk, &[desk.gold() + &leftover], "")), ["resolved true"]);
}

#[test]
fn odd_bytes_in_the_output_and_a_syntax_error_both_get_verdicts() {
    let desk = Desk::new();
    let noisy = desk.gold() + &creation("tests/__init__.py", r"import os; os.write(1, b'\xe2\nPASSED\n')");
    let results = grade_all(&desk, &[noisy, running("def (")], "");
    assert_eq!([&results[0]["resolved"], &results[1]["failure"]], [&json!(true), &json!("WRONG_ANSWER")]);
    assert_has(&log_of(&desk, &results[0]), "\u{fffd}\nPASSED\n");
}

#[test]
fn every_kind_of_hang_ends_as_an_official_error_with_its_log() {
    let hangs = [
        "signal.signal(signal.SIGTERM, signal.SIG_IGN)\nwhile True: time.sleep(1)",
        "while not sys.stdin.readline(): time.sleep(0.1)",
        "os.read(os.pipe()[0], 1)",
        // This loop is inside C, where no ticks are counted.
        "any(iter(int, 1))",
    ];
    let start = "import os, signal, sys, time; print('began', flush=True)";
    let desk = Desk::new();
    let results = grade_all(&desk, &hangs.map(|source| running(&format!("{start}; exec({source:?})"))), "--timeout 2");
    assert_eq!(
        verdicts(&results),
        ["timeout", "timeout", "deadlock", "timeout"].map(|it| format!("WRONG_ANSWER {it}"))
    );
    results.iter().for_each(|result| assert_has(&log_of(&desk, result), "began"));
    let summary: Value = serde_json::from_str(&desk.read("m.r.json")).unwrap();
    assert_eq!(summary["error_ids"], json!(["copy-00", "copy-01", "copy-02", "copy-03"]));
}

#[test]
fn an_expected_test_that_does_not_exist_is_named_and_not_blamed_on_the_answer() {
    let desk = Desk::new();
    let mut record = desk.record();
    record["PASS_TO_PASS"] = json!(["test_absent[]"]);
    desk.write("old.jsonl", &format!("{record}\n"));
    let result = json_lines(&desk.run("run old.jsonl --gold --backend wasm --json", 1).stdout).remove(0);
    assert_eq!(result["failure"], "HARNESS_ERROR");
    assert_has(result["message"].as_str().unwrap(), "test_absent[]");
}

#[test]
fn a_missing_runtime_is_an_error_and_the_same_command_tries_again() {
    let (desk, command) = (Desk::new(), format!("run sample -i {TASK} --gold --backend wasm --run-id r"));
    desk.run(&format!("{command} --offline --cache-dir empty"), 1);
    assert_eq!(verdicts(&desk.results("r")), ["HARNESS_ERROR setup_failed"]);
    desk.run(&command, 0);
    assert_eq!(verdicts(&desk.results("r")), ["resolved true"]);
}

#[test]
fn the_reported_tasks_of_verified_resolve_with_gold() {
    let dataset = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared/data/swebench/verified.jsonl");
    if !dataset.exists() || std::env::var_os("SWEGRADE_MIRRORS").is_none_or(|mirrors| mirrors.is_empty()) {
        return crate::testing::skip("it needs Verified and SWEGRADE_MIRRORS");
    }
    let desk = Desk::new();
    let ids = "-i sphinx-doc__sphinx-8595 -i sphinx-doc__sphinx-9711 -i django__django-16877 -i django__django-7530";
    let results =
        json_lines(&finish(desk.command(&format!("run --gold --backend wasm --json {ids}")).arg(dataset), 0).stdout);
    assert_eq!(verdicts(&results), ["resolved true"; 4]);
    let needing_no_fix = results.iter().filter(|result| result["flags"].to_string().contains("passes_without_fix"));
    assert_eq!(Vec::from_iter(needing_no_fix.map(|result| &result["instance_id"])), ["django__django-7530"]);
}
