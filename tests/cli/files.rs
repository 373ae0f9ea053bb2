//! Answers as people bring them.

use super::limits::grade_all;
use super::*;

#[test]
fn a_bare_diff_is_graded_and_kept_byte_for_byte() {
    let desk = Desk::new();
    let diff = [(desk.gold() + creation("names.txt", "caf").trim_end()).as_bytes(), b"\xe9\n"].concat();
    fs_err::write(desk.path("fix.diff"), &diff).unwrap();
    assert_has(&desk.run("run sample -p fix.diff", 2).stderr, "with one -i");
    desk.run(&format!("run sample -p fix.diff -i {TASK} --run-id r"), 0);
    assert_eq!(verdicts(&desk.results("r")), ["resolved true"]);
    assert_eq!(fs_err::read(desk.path(&format!("logs/run_evaluation/r/fix/{TASK}/patch.diff"))).unwrap(), diff);
    desk.run("verify r", 0);
}

#[test]
fn a_record_that_cannot_be_read_is_an_error_of_its_own_task() {
    let desk = Desk::new();
    desk.predict("m", &desk.gold());
    desk.write("p.jsonl", &(desk.read("p.jsonl") + r#"{"instance_id": "durations-zero", "model_patch": 5}"#));
    desk.run(&format!("run sample -p p.jsonl -i '{TASK}, durations-zero' --run-id r"), 1);
    assert_eq!(verdicts(&desk.results("r")), ["resolved true", "ADAPTER_ERROR unreadable_answer"]);
    assert_eq!(serde_json::from_str::<Value>(&desk.read("m.r.json")).unwrap()["error_ids"], json!(["durations-zero"]));
    desk.run(&format!("run sample -p p.jsonl -i {TASK} --run-id one"), 0);
}

#[test]
fn a_patch_that_does_not_apply_is_told_what_is_wrong_with_it() {
    let desk = Desk::new();
    let coloured: String = desk.gold().lines().map(|line| format!("\x1b[1m{line}\x1b[m\n")).collect();
    let binary = "diff --git a/my logo.png b/my logo.png\nnew file mode 100644\nindex 0000000..1234567\n\
                  Binary files /dev/null and b/my logo.png differ\n";
    let patches = [json!({"patch": desk.gold()}).to_string(), coloured, desk.gold() + binary];
    let results = grade_all(&desk, &patches, "");
    assert_eq!(verdicts(&results), ["WRONG_ANSWER patch_did_not_apply"; 3]);
    for (result, cause) in results.iter().zip(["JSON", "colour", "git diff --binary"]) {
        assert_has(result["message"].as_str().unwrap(), cause);
    }
    assert_eq!(verdicts(&grade_all(&Desk::new(), &patches[..2], "--repair")), ["resolved true"; 2]);
}

#[test]
fn datasets_that_would_be_misgraded_are_refused() {
    let desk = Desk::new();
    assert_has(&desk.run("list multilingual --offline", 2).stderr, "not in Python");
    let record = json!({"instance_id": "a", "repo": "o/a", "repo_language": "go", "docker_image": "o/pro-v2:a"});
    desk.write("v2.jsonl", &record.to_string());
    assert_has(&desk.run("list v2.jsonl", 2).stderr, "Pro V2");
}
