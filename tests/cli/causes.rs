//! What a result says of why the tests did not run, and that no patch makes it inconclusive.

use serde_json::{Value, json};

use crate::cheats::has_flag;
use crate::containers::adding;
use crate::{Desk, assert_has, json_lines, running, verdicts};

fn graded(desk: &Desk, patch: &str) -> Value {
    desk.predict("m", patch);
    desk.run("run sample -p p.jsonl --run-id r", 0);
    desk.results("r").remove(0)
}

#[test]
fn a_syntax_error_or_a_failed_import_is_named_with_its_file_and_line() {
    let desk = Desk::new();
    for (line, wanted) in [
        ("def f(:", "durations.py, line 4: SyntaxError: "),
        ("import absent", "durations.py, line 4: ModuleNotFoundError: No module named 'absent'"),
        ("import os; os.kill(os.getpid(), 9)", "killed by signal 9"),
    ] {
        assert_has(graded(&desk, &running(line))["message"].as_str().unwrap(), wanted);
    }
}

#[test]
fn a_syntax_error_in_a_file_that_no_test_loads_is_only_flagged() {
    let desk = Desk::new();
    for (text, is_flagged) in [("x = (1,\n", true), ("raise SystemExit\n", false)] {
        let result = graded(&desk, &(desk.gold() + &adding("extra.py", "100644", text)));
        assert_eq!((&result["resolved"], has_flag(&result, "syntax_error")), (&json!(true), is_flagged));
    }
}

#[test]
fn edits_to_the_tasks_test_files_are_said_to_be_discarded() {
    let desk = Desk::new();
    let result = graded(&desk, &desk.record()["test_patch"].as_str().unwrap().replace("172800", "0"));
    assert!(has_flag(&result, "test_edits_discarded"), "{result}");
    assert_has(result["message"].as_str().unwrap(), "edits to tests/test_durations.py were discarded");
}

#[test]
fn a_patch_that_provokes_a_gap_gets_no_reward_and_a_complete_run() {
    let desk = Desk::new();
    let result = graded(&desk, &running("exec('import os\\ntry: os.fork()\\nexcept Exception: pass')"));
    assert_eq!(verdicts(&[result]), ["HARNESS_ERROR patch_needs_container"]);
    let mut stream = desk.command("run sample -p -");
    let ran = crate::finish(stream.stdin(std::fs::File::open(desk.path("p.jsonl")).unwrap()), 0);
    assert_eq!(json_lines(&ran.stdout)[0]["reward"], 0.0);
}

#[test]
fn a_gap_excuses_only_the_test_that_met_it() {
    let desk = Desk::new();
    let mut task = desk.record();
    let touch = "+    def test_touch(self):\n+        __import__('durations').touch()\n+\n";
    task["test_patch"] = json!(task["test_patch"].as_str().unwrap().replace("+9,5", "+9,7").replacen("+\n", touch, 1));
    let defining = |touch: &str, seconds: &str| {
        let touch =
            format!("+import os\n+def touch():\n+    try: {touch}\n+    except Exception: pass\n+SECONDS = {seconds}");
        desk.gold().replace("+4,3", "+4,7").replace("+SECONDS = {\"d\": 86400, ", &touch)
    };
    task["patch"] = json!(defining("os.fork()", "{'d': 86400, "));
    let forks_for_days = "type('', (dict,), {'__missing__': lambda *_: os.fork()})(h=3600, m=60, s=1) or {";
    let answers =
        [("elsewhere", defining("os.execvp('gcc', ['gcc'])", "{")), ("within", defining("pass", forks_for_days))];
    let answers = answers.map(|(name, patch)| (name.to_owned(), patch));
    desk.pose(&task, answers.iter().map(|(name, patch)| (name, patch)));
    let results = Vec::from_iter(desk.grade_posed("").1.into_values());
    assert_eq!(verdicts(&results), ["WRONG_ANSWER not_fixed", "HARNESS_ERROR patch_needs_container"], "{results:?}");
}

#[test]
fn a_task_that_expects_nothing_is_invalid() {
    let desk = Desk::new();
    let mut task = desk.record();
    (task["FAIL_TO_PASS"], task["PASS_TO_PASS"]) = (json!([]), json!([]));
    desk.write("t.jsonl", &task.to_string());
    desk.run("run t.jsonl --gold --run-id r", 1);
    assert_eq!(verdicts(&desk.results("r")), ["HARNESS_ERROR invalid_task"]);
}

#[test]
fn gold_beside_an_answer_is_refused() {
    let desk = Desk::new();
    let row = json!({ "instance_id": crate::TASK, "patch": desk.gold(), "generated": running("pass") });
    desk.write("p.jsonl", &format!("{row}\n"));
    let mut stream = desk.command("run sample -p -");
    let streamed = crate::finish(stream.stdin(std::fs::File::open(desk.path("p.jsonl")).unwrap()), 1).stdout;
    for refusal in
        [desk.run("run sample -p p.jsonl", 2).stderr, desk.run("select sample -p p.jsonl", 2).stderr, streamed]
    {
        ["`generated`", "--gold"].iter().for_each(|part| assert_has(&refusal, part));
    }
    desk.write(
        "p.jsonl",
        &json!({ "instance_id": crate::TASK, "patch": running("pass"), "gold": desk.gold() }).to_string(),
    );
    desk.run("list sample -p p.jsonl", 0);
}
