//! `run` and `show`, end to end in the sandbox.

use super::*;

#[test]
fn each_bundled_answer_gets_its_tag_and_reason() {
    let desk = Desk::new();
    let ran = desk.run("run sample", 0);
    assert_has(&ran.stdout, "Resolved 1 of 5 answers (20.0%).");
    assert_has(&ran.stderr, "[5/5]");
    let results = desk.results("sample");
    let found: Vec<_> =
        results.iter().zip(verdicts(&results)).map(|(it, verdict)| json!([it["instance_id"], verdict])).collect();
    let expected = json!([
        ["durations-days", "WRONG_ANSWER not_fixed"],
        ["durations-nonsense", "NO_ANSWER empty_patch"],
        ["durations-upper-case", "WRONG_ANSWER patch_did_not_apply"],
        ["durations-zero", "WRONG_ANSWER broke_passing_tests"],
        ["inflection-empty-string", "resolved true"],
    ]);
    assert_eq!(json!(found), expected);
    for name in ["run_instance.log", "patch.diff", "eval.sh", "test_output.txt", "report.json"] {
        assert!(!desk.read(&format!("logs/run_evaluation/sample/sample-model/{TASK}/{name}")).is_empty());
    }

    let shown = desk.run(&format!("show {TASK}"), 0).stdout;
    assert_has(&shown, "not fixed: test_days");
    assert_has(&shown, "AssertionError: 169200 != 172800");
    assert_has(&desk.run("show durations-day", 2).stderr, "did you mean \"durations-days\"?");
}

#[test]
fn gold_resolves_the_sample_offline_after_a_fetch() {
    let desk = Desk::new();
    assert_has(&desk.run("fetch sample", 0).stdout, "5 tasks can run offline.");
    let ran = desk.run("run sample --gold --offline --json --out deep/er", 0);
    assert_eq!(verdicts(&json_lines(&ran.stdout)), ["resolved true"; 5]);
    assert!(desk.path("deep/er/gold.sample-gold.json").exists());
    assert_has(&desk.run("audit sample --calibrate --offline", 0).stdout, "Gold resolves 5 of 5 tasks on wasm.");
    assert_has(&desk.run("doctor", 0).stdout, "runs in the sandbox");
}

#[test]
fn the_same_command_resumes_and_a_changed_patch_is_regraded() {
    let desk = Desk::new();
    let command = format!("run sample -i {TASK} -p p.jsonl --run-id r");
    desk.predict("m", &running("pass"));
    desk.run(&command, 0);
    let first = desk.results("r");
    let again = desk.run(&command, 0);
    assert_has(&again.stderr, "keeping 1 result");
    assert_eq!(desk.results("r"), first);

    desk.predict("m", &desk.gold());
    assert_has(&desk.run(&command, 0).stderr, "whose patch has changed");
    assert_eq!(verdicts(&desk.results("r")), ["resolved true"]);
}

#[test]
fn an_equal_run_is_reused_unless_that_is_refused() {
    let desk = Desk::new();
    desk.predict("m", &running("reused = True"));
    let [_, reused, fresh] = ["--run-id a", "--run-id b", "--run-id b --no-cache"]
        .map(|options| json_lines(&desk.run(&format!("run sample -p p.jsonl --json {options}"), 0).stdout).remove(0));
    assert_eq!((&reused["cached"], &fresh["cached"]), (&json!(true), &json!(false)));
    assert_eq!(reused["digest"].as_str().unwrap(), fresh["digest"]);
}

#[test]
fn an_endless_loop_is_a_wrong_answer_with_its_partial_log() {
    let desk = Desk::new();
    desk.predict("m", &running("print('began', flush=True); [0 for _ in iter(int, 1) if _]"));
    desk.run("run sample -p p.jsonl --run-id r --timeout 1", 0);
    assert_eq!(verdicts(&desk.results("r")), ["WRONG_ANSWER timeout"]);
    assert_has(&desk.read(&format!("logs/run_evaluation/r/m/{TASK}/test_output.txt")), "began");
    assert_eq!(serde_json::from_str::<Value>(&desk.read("m.r.json")).unwrap()["error_ids"], json!([TASK]));
}

#[test]
fn hostile_names_stay_in_the_folder_and_inert_in_the_terminal() {
    let desk = Desk::new();
    let mut record = desk.record();
    record["FAIL_TO_PASS"] = json!(["test\u{1b}[2Jname"]);
    desk.write("odd.jsonl", &format!("{record}\n"));
    desk.predict("../../\u{1b}]0;title\u{7}\u{202e}", &running("raise SystemError('\\x1b[31mred')"));
    let commands = [
        ("run sample -p p.jsonl --out in/side", 0),
        (&format!("show {TASK} --out in/side"), 0),
        ("list sample -p p.jsonl", 0),
        ("run odd.jsonl -p p.jsonl --out in/side", 1),
        ("run sample -i \u{1b}[2J", 2),
    ];
    for (line, status) in commands {
        let Ran { stdout, stderr, .. } = desk.run(line, status);
        let shown = stdout + &stderr;
        assert!(!shown.contains(['\u{1b}', '\u{7}', '\u{202e}']), "{line}: {shown:?}");
        assert_has(&shown, r"\u{1b}");
    }
    let count = |folder: &str| fs_err::read_dir(desk.path(folder)).unwrap().count();
    assert_eq!([count(""), count("in"), count("in/side/logs"), count("in/side/logs/run_evaluation")], [3, 1, 1, 2]);
}

#[cfg(unix)]
#[test]
fn a_run_holds_its_folder_until_ctrl_c_ends_it_with_130() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    let desk = Desk::new();
    desk.predict("m", &running("[0 for _ in iter(int, 1) if _]"));
    let line = "run sample -p p.jsonl --run-id r";
    let mut child = desk.command(line).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(said.any(|line| line.starts_with("Grading")));
    let second = desk.command(line).output().unwrap();

    // SAFETY: the child has not been waited for, so the id is still its own.
    assert_eq!(unsafe { libc::kill(child.id().try_into().unwrap(), libc::SIGINT) }, 0);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(said.any(|line| line.contains("run the same command to resume")));
    assert_eq!(second.status.code(), Some(2));
    assert_has(&String::from_utf8_lossy(&second.stderr), "another swegrade is writing");
    assert!(desk.results("r").is_empty());
}
