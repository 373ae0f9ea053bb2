//! `report`, `compare` and `completions`, on a run that the real command wrote.

use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    /// Holds the run `r`: of three tasks, two were selected and one answered. An empty patch needs no runtime.
    fn with_a_run() -> Self {
        let folder = Self(TempDir::new().unwrap());
        let task = |id| {
            json!({
                "instance_id": id, "repo": "o/a", "version": "1", "base_commit": "0".repeat(40), "patch": "",
                "test_patch": "", "problem_statement": "", "FAIL_TO_PASS": ["t"], "PASS_TO_PASS": [],
            })
        };
        folder.write("tasks.json", &json!([task("o__a-1"), task("o__a-2"), task("o__a-3")]));
        folder.write("preds.json", &json!([{ "instance_id": "o__a-1", "model_name_or_path": "m", "model_patch": "" }]));
        folder.stdout("run tasks.json -p preds.json -i o__a-1 -i o__a-2 --run-id r");
        folder
    }

    fn write(&self, name: &str, value: &Value) {
        fs_err::write(self.0.path().join(name), value.to_string()).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs_err::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn swegrade(&self, arguments: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_swegrade"));
        command.current_dir(self.0.path()).args(["--offline", "--cache-dir", "cache"]);
        command.args(arguments.split(' ')).output().unwrap()
    }

    fn stdout(&self, arguments: &str) -> String {
        let output = self.swegrade(arguments);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.stdout(arguments)).unwrap()
    }
}

#[test]
fn a_run_is_found_by_any_name_and_knows_what_it_left_out() {
    let folder = Folder::with_a_run();
    for name in ["r", ".", "logs/run_evaluation/r", "logs/run_evaluation/r/results.jsonl"] {
        let entry = &folder.json(&format!("report {name} --json"))["runs"][0];
        assert_eq!(entry["subset"], "2 of the dataset's 3 tasks");
        assert_eq!((&entry["score"]["all"], &entry["unanswered_ids"]), (&json!(2), &json!(["o__a-2"])));
    }
}

#[test]
fn files_take_their_format_from_their_name() {
    let folder = Folder::with_a_run();
    assert!(folder.stdout("report r -o site/r.html -o r.xml --submission entry").contains("Resolved over all"));
    assert!(folder.read("site/r.html").starts_with("<!doctype html>"));
    assert!(folder.read("r.xml").starts_with("<?xml"));
    assert!(folder.read("entry/all_preds.jsonl").contains("o__a-1"));
    folder.stdout("report r --format md -o summary");
    assert!(folder.read("summary").starts_with("## `m` on a subset of `tasks.json`"));
}

#[test]
fn bad_usage_is_refused_and_the_results_survive() {
    let folder = Folder::with_a_run();
    for (arguments, cause) in [
        ("report typo", "(here: r)"),
        ("report r -o r.pdf", "r.pdf says no format"),
        ("report r --json --format csv", "--json and --format"),
        ("report r --format csv -o logs/run_evaluation/r/results.jsonl", "write to another file"),
        ("compare r", "only one run"),
    ] {
        let output = folder.swegrade(arguments);
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && error.contains(cause), "{arguments}: {error}");
    }
    folder.stdout("report r");
}

#[test]
fn a_run_agrees_with_its_own_official_summary() {
    let folder = Folder::with_a_run();
    let comparison = folder.json("compare r m.r.json --dataset tasks.json --json");
    assert_eq!((&comparison["pairs"][0]["same"], &comparison["pairs"][0]["left_out"]), (&json!(1), &json!(0)));
}

#[test]
fn completions_know_the_commands_and_their_options() {
    let folder = Folder(TempDir::new().unwrap());
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = folder.stdout(&format!("completions {shell}"));
        assert!(script.contains("compare") && script.contains("submission"), "{shell}");
    }
}
