//! `verify`, and what a run records for it.

use super::*;

const FOLDER: &str = "logs/run_evaluation/r";

impl Desk {
    /// Checks what `verify` says while a file has `new` in place of `old`.
    #[track_caller]
    fn assert_noticed(&self, name: &str, old: &str, new: &str, expected: &[&str]) {
        let content = self.read(name);
        assert_has(&content, old);
        self.write(name, &content.replace(old, new));
        let said = self.run("verify r", 1).stdout;
        expected.iter().chain(&["Not verified"]).for_each(|part| assert_has(&said, part));
        self.write(name, &content);
    }
}

#[test]
fn a_run_repeats_without_reuse_and_each_changed_input_or_output_is_named() {
    let desk = Desk::new();
    desk.write("task.jsonl", &desk.record().to_string());
    desk.predict("m", &running("print('a line of output')"));
    desk.run("run task.jsonl -p p.jsonl --run-id r", 0);
    fs_err::remove_file(desk.path("p.jsonl")).unwrap();
    assert_has(
        &desk.run("verify r --out kept", 0).stdout,
        "Verified: 1 of 1 verdict repeated.\n     1  with the same digest",
    );
    assert_eq!(json_lines(&desk.read("kept/logs/run_evaluation/r-again/results.jsonl"))[0]["cached"], false);

    let [log, patch] = ["test_output.txt", "patch.diff"].map(|name| format!("{FOLDER}/m/{TASK}/{name}"));
    let [results, inputs] = ["results.jsonl", "inputs.json"].map(|name| format!("{FOLDER}/{name}"));
    let number = 1 + desk.read(&log).lines().position(|line| line == "a line of output").unwrap();
    let line =
        [&format!("test_output.txt differs at line {number}\n"), r"stored: \u{1b}[2J", "now:    a line of output"];
    desk.assert_noticed(&log, "a line of output", "\u{1b}[2J", &line);
    desk.assert_noticed(&results, "\"digest\":\"", "\"digest\":\"0", &["the digest was 0"]);
    desk.assert_noticed(&results, "not_fixed", "timeout", &["was WRONG_ANSWER timeout and is WRONG_ANSWER not_fixed"]);
    desk.assert_noticed(&patch, "a line", "another line", &["its patch.diff has changed"]);
    desk.assert_noticed("task.jsonl", "172800", "1", &["the dataset task.jsonl", "its task's record has changed"]);
    let stored = desk.read(&inputs);
    desk.write(&inputs, &stored.replace("behaviour-", "behaviour-9"));
    assert_has(&desk.run("verify r", 0).stdout, "Digests were not compared, as the runtime has changed");
    desk.write(&inputs, &stored);
    desk.assert_noticed(
        &inputs,
        "\"packages\": []",
        "\"packages\": [\"six==1\"]",
        &["the packages: [six==1] became []"],
    );

    fs_err::rename(desk.path("task.jsonl"), desk.path("moved.jsonl")).unwrap();
    assert_has(&desk.run("verify r", 2).stderr, "say where it is with --dataset");
    let answer = json_lines(&desk.run(&format!("verify {FOLDER} --dataset moved.jsonl --json"), 0).stdout).remove(0);
    assert_eq!([&answer["finding"], &answer["compared_by"]], ["same", "digest"]);
}

#[test]
fn a_run_filled_in_parts_is_repeated_under_each_parts_options() {
    let desk = Desk::new();
    desk.predict("m", &running("import random; print(random.random())"));
    desk.run("run sample -p p.jsonl --run-id r --seed 7", 0);
    desk.run("run sample -i durations-nonsense -i durations-upper-case --run-id r", 0);
    let said = desk.run("verify r", 0).stdout;
    assert_has(&said, "3 of 3 verdicts repeated.\n     1  with the same digest\n     2  with the same verdict");
}

#[test]
fn a_run_of_the_first_release_is_verified_by_the_little_it_recorded() {
    let desk = Desk::new();
    desk.predict("m", &format!("Prose.\n```diff\n{}```", desk.gold().replace("@@ -4,3 +4,3 @@", "@@ @@")));
    desk.run("run sample -p p.jsonl --run-id r --repair --no-cache --timeout 5x", 0);
    let inputs = json!({
        "schema": 1, "swegrade": "0.1.0",
        "dataset": { "name": "sample", "split": "test", "revision": null, "sha256": "0", "tasks": 5 },
        "only": null, "timeout": "5x", "repair": true, "unanswered_ids": [],
    });
    desk.write(&format!("{FOLDER}/inputs.json"), &inputs.to_string());
    assert_eq!(desk.run("verify r", 0).stdout, "\nVerified: 1 of 1 verdict repeated.\n     1  with the same digest\n");
    desk.assert_noticed(&format!("{FOLDER}/inputs.json"), "true", "false", &["is WRONG_ANSWER patch_did_not_apply"]);

    desk.write(&format!("{FOLDER}/inputs.json"), "{");
    assert_has(&desk.run("verify r", 2).stderr, "repeat the run's command");
}

#[test]
fn a_run_with_no_verdict_is_not_verified() {
    let desk = Desk::new();
    let mut record = desk.record();
    record["patch"] = json!("");
    desk.write("task.jsonl", &record.to_string());
    desk.predict("m", &running("pass"));
    desk.run("run task.jsonl -p p.jsonl --run-id r", 1);
    assert_has(&desk.run("verify r", 1).stdout, "1  left out, as the run has no verdict for them");
}

#[test]
fn a_container_run_is_compared_by_test_status_and_labelled() {
    let Some(image) = containers::toy_image() else { return };
    let desk = Desk::new();
    desk.write("task.jsonl", &desk.toy_record(image).to_string());
    desk.predict("m", &running("print(__import__('time').time_ns())"));
    finish(&mut desk.with_engine("run task.jsonl -p p.jsonl --run-id r --backend oci --offline"), 0);
    let verify = |status| finish(&mut desk.with_engine("verify r --offline"), status).stdout;
    assert_has(&verify(0), "1  with the same test statuses; such runs are not deterministic");
    assert_has(&desk.run("verify r", 1).stdout, "1  could not be run again");

    let mut result = desk.results("r").remove(0);
    result["fail_to_pass"] = json!({ "passed": 1, "total": 1, "failed": [] });
    desk.write(&format!("{FOLDER}/results.jsonl"), &result.to_string());
    assert_has(
        &verify(1),
        "(not deterministic):\n  test_days (tests.test_durations.DurationTests.test_days) passed and now",
    );
}
