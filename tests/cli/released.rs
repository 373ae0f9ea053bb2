//! What b7dd10c stored still opens, and what names its results is spelt as it was.

use super::*;
use crate::testing::{shared_data, skip};

/// Four tasks of Verified, graded whole (`whole`) and in two shards (`s1`, `s2`).
fn stored() -> Option<Desk> {
    let (archive, desk) = (fs_err::File::open(shared_data("released/stored-b7dd10c.tar.gz")?).unwrap(), Desk::new());
    tar::Archive::new(flate2::read::GzDecoder::new(archive)).unpack(desk.0.path()).unwrap();
    Some(desk)
}

fn digests(desk: &Desk, results: &str) -> Vec<Value> {
    json_lines(&desk.read(results)).iter().map(|it| json!([it["instance_id"], it["reason"], it["digest"]])).collect()
}

const WHOLE: &str = "whole/logs/run_evaluation/whole/results.jsonl";

#[test]
fn stored_runs_show_report_and_merge() {
    let Some(desk) = stored() else { return };
    assert_has(&desk.run("show django__django-11133 --out whole", 0).stdout, "not fixed: test_memoryview_content");
    let score = |report: &str| serde_json::from_str::<Value>(report).unwrap()["runs"][0]["score"].clone();
    let (now, then) = (score(&desk.run("report whole --json", 0).stdout), score(&desk.read("report.json")));
    assert!(then.as_object().unwrap().iter().all(|(name, figure)| now[name] == *figure), "{now}\n{then}");

    assert_has(&desk.run("merge s1 s2 --out merged", 0).stdout, "Resolved 2 of 4 answers");
    assert_eq!(digests(&desk, "merged/logs/run_evaluation/part/results.jsonl"), digests(&desk, WHOLE));
    assert_eq!(desk.read("merged/m.part.json"), desk.read("whole/m.whole.json"));
}

#[test]
fn a_stored_run_verifies_and_resumes() {
    let Some(desk) = stored() else { return };
    if std::env::var_os("SWEGRADE_MIRRORS").is_none() {
        return skip("SWEGRADE_MIRRORS is not set");
    }
    assert_has(&desk.run("verify whole --dataset tasks.jsonl", 0).stdout, "4 of 4 verdicts repeated");
    let before = digests(&desk, WHOLE);
    let reasons = |results: Vec<Value>| Vec::from_iter(results.iter().map(|result| result[1].clone()));
    fs_err::remove_dir_all(desk.path("whole/logs/run_evaluation/whole/m/django__django-11133")).unwrap();
    let resumed = desk.run("run tasks.jsonl -p preds.jsonl --backend wasm --run-id whole --out whole", 0);
    assert_has(&resumed.stderr, "keeping 1 result");
    assert_has(&resumed.stderr, "Regrading 2 answers that passed with no witness");
    assert_eq!(reasons(digests(&desk, WHOLE)), reasons(before));
}

#[test]
fn each_familys_results_have_the_keys_that_they_had() {
    let desk = Desk::new();
    let tasks = [
        json!({
            "instance_id": "table", "repo": "django/django", "version": "3.0", "base_commit": "abc", "patch": "p",
            "test_patch": "t", "FAIL_TO_PASS": ["a"], "PASS_TO_PASS": [],
        }),
        json!({
            "instance_id": "native", "repo": "pydata/xarray", "version": "0.12", "base_commit": "abc",
            "test_patch": "t", "FAIL_TO_PASS": ["a"], "PASS_TO_PASS": [], "image": "i", "eval_script": "é\n'\"",
        }),
        json!({
            "instance_id": "pro", "repo": "o/n", "base_commit": "abc", "before_repo_set_cmd": "c",
            "selected_test_files_to_run": ["s"], "fail_to_pass": ["a"], "pass_to_pass": [],
        }),
        json!({ "question_id": "ic", "variant": "ic_swe", "price": 62.5 }),
        json!({ "question_id": "manager", "variant": "swe_manager", "price": 1000, "correct_proposal_id": 2 }),
    ];
    desk.write("t.json", &json!(tasks).to_string());
    desk.write("p.json", r#"{"table": "", "native": "", "pro": "", "ic": "", "manager": ""}"#);
    let build_files = ["base", "instance"].map(|kind| format!("dockerfiles/{kind}_dockerfile/pro/Dockerfile"));
    for path in ["run_scripts/pro/run_script.sh", "run_scripts/pro/parser.py", &build_files[0], &build_files[1]] {
        fs_err::create_dir_all(desk.path(path).parent().unwrap()).unwrap();
        desk.write(path, "ENV A=1\n");
    }
    desk.run("run t.json -p p.json --scripts-dir . --run-id r --timeout 90 --seed 1", 0);
    let inputs: Value = serde_json::from_str(&desk.read("logs/run_evaluation/r/inputs.json")).unwrap();
    let keys = |result: &Value| {
        let id = result["instance_id"].as_str().unwrap();
        json!([id, result["setup_key"], inputs["tasks"][id]["record"]])
    };
    let expected = json!([
        ["ic", "474f3d7103e2d414", "1774c5f78b658f4c"],
        ["manager", "6586ccc3a557ba48", "f0687c7aba8349a4"],
        ["native", "a19bbc6d06f0a984", "cd945b3310f88131"],
        ["pro", "5424d27d9fa7986b", "d4668dff79f0122b"],
        ["table", "8b1a78538975f7b3", "15c744e0b0d495dd"],
    ]);
    assert_eq!(Value::from_iter(desk.results("r").iter().map(keys)), expected);
}

#[test]
fn the_sample_has_the_hash_that_it_had_and_the_same_digests_everywhere() {
    let desk = Desk::new();
    desk.run("run sample", 0);
    let inputs = desk.read("logs/run_evaluation/sample/inputs.json");
    assert_has(&inputs, "75177b61196fdcc18118878a3948eb2c3908d1ac7483ccc56ac205fc7cbb1b49");
    let results = desk.results("sample");
    let digests: Vec<_> = results.iter().filter_map(|result| result["digest"].as_str()?.get(..16)).collect();
    assert_eq!(digests, ["b782338178b3ff20", "6ed31510a969bb70", "02be596f7b303871"]);
}
