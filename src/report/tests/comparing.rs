use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::*;
use crate::dev::shared_data;
use crate::report::compare::Comparison;

fn compare(paths: &[PathBuf], dataset: Option<&BTreeSet<String>>) -> Value {
    serde_json::to_value(Comparison::read(paths, dataset).unwrap()).unwrap()
}

/// One task for each letter: `y` resolved, `n` not, `e` our error, `p` a provoked gap.
fn run_of(scratch: &Scratch, run_id: &str, verdicts: &str) -> PathBuf {
    let outcome = |(index, letter)| {
        let reason = match letter {
            'y' => None,
            'n' => Some(Reason::NotFixed),
            'e' => Some(Reason::NeedsContainer),
            _ => Some(Reason::PatchNeedsContainer),
        };
        Outcome { model: run_id.into(), ..answer(&format!("t-{index}"), reason) }
    };
    scratch.results(run_id, &verdicts.chars().enumerate().map(outcome).collect::<Vec<_>>())
}

fn column(comparison: &Value, table: &str, field: &str) -> Value {
    comparison[table].as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn our_gaps_lose_no_task_but_a_provoked_one_does() {
    let scratch = Scratch::new();
    let comparison = compare(&[run_of(&scratch, "a", "ynepnyee"), run_of(&scratch, "b", "yyyynnne")], None);
    let pair = &comparison["pairs"][0];
    assert_eq!((&pair["won"], &pair["lost"]), (&json!(["t-5"]), &json!(["t-1", "t-3"])));
    assert_eq!((&pair["same"], &pair["left_out"]), (&json!(2), &json!(2)));
    assert_eq!(comparison["shared_tasks"], 5);
    assert_eq!(column(&comparison, "leaderboard", "label"), json!(["b", "a"]));
    assert_eq!(comparison["leaderboard"][0]["shared_score"]["rate"], 0.6);
    assert_eq!(comparison["unsolved"], json!(["t-4", "t-6"]));
}

#[test]
fn ties_share_a_rank_and_several_tests_are_adjusted() {
    let scratch = Scratch::new();
    let runs = [run_of(&scratch, "a", "nnnnnnn"), run_of(&scratch, "b", "yyyyyyy"), run_of(&scratch, "c", "yyyyyyy")];
    let comparison = compare(&runs, None);
    assert_eq!(column(&comparison, "leaderboard", "rank"), json!([1, 1, 3]));
    let text = Comparison::read(&runs, None).unwrap().document().markdown();
    // Seven losses in seven have p = 2/128, and there are three pairs.
    assert!(text.contains("| `a` | `b` | 0 | 7 | 0 | 0.047 | worse |"), "{text}");
    assert!(text.contains("| `b` | `c` | 0 | 0 | 7 | 1.000 | same verdicts |"));
}

#[test]
fn every_official_form_gives_the_same_verdicts() {
    let scratch = Scratch::new();
    let ours = run_of(&scratch, "ours", "ynn");
    let summary = json!({
        "submitted_ids": ["t-0", "t-1", "t-2", "not-selected"], "completed_ids": ["t-0", "t-1"],
        "resolved_ids": ["t-0"], "unresolved_ids": ["t-1"], "error_ids": ["t-2"], "schema_version": 2,
    });
    for (id, resolved) in [("t-0", true), ("t-1", false), ("t-2", false)] {
        let report = json!({ id: { "patch_exists": true, "resolved": resolved } }).to_string();
        scratch.write(&format!("flat/reports/{id}.json"), &report);
        let file = if id == "t-2" { "run_instance.log" } else { "report.json" };
        scratch.write(&format!("work/logs/run_evaluation/r/model/{id}/{file}"), &report);
    }
    scratch.write("entry/results/results.json", r#"{"resolved": ["t-0"], "no_logs": ["t-2"]}"#);
    for (theirs, label) in [
        (scratch.write("model.r.json", format!("\u{feff}{summary:#}")), "model.r"),
        (scratch.write("team/official.json", r#"{"resolved": ["t-0"]}"#), "team"),
        (scratch.write("map.json", r#"{"t-0": true, "t-1": false, "t-2": false}"#), "map"),
        (scratch.path("work"), "model"),
        (scratch.path("work/logs/run_evaluation/r/model"), "model"),
        (scratch.path("flat"), "flat"),
        (scratch.path("entry"), "entry"),
    ] {
        let pair = &compare(&[ours.join(RESULTS_FILE), theirs], None)["pairs"][0];
        assert_eq!((&pair["against"], &pair["same"], &pair["left_out"]), (&json!(label), &json!(3), &json!(0)));
    }
}

#[test]
fn bare_lists_get_no_rate_without_their_dataset() {
    let scratch = Scratch::new();
    let lists =
        [scratch.write("a.json", r#"{"resolved": ["x", "y"]}"#), scratch.write("b.json", r#"{"resolved": ["y"]}"#)];
    let alone = compare(&lists, None);
    assert_eq!(column(&alone, "leaderboard", "shared_score"), json!([null, null]));
    assert_eq!((&alone["unsolved"], &alone["pairs"][0]["won"]), (&json!(null), &json!(["x"])));
    let with_dataset = compare(&lists, Some(&["w", "x", "y", "z"].map(String::from).into()));
    assert_eq!(with_dataset["leaderboard"][0]["shared_score"]["rate"], 0.5);
    assert_eq!(with_dataset["unsolved"], json!(["w", "z"]));
    let wrong_dataset = Comparison::read(&lists, Some(&["y".to_owned()].into())).unwrap_err();
    assert!(wrong_dataset.to_string().contains("a.json has the task x"));
}

#[test]
fn what_is_not_a_run_is_refused_by_name() {
    let scratch = Scratch::new();
    let ours = run_of(&scratch, "ours", "y");
    scratch.write("broken/m/t-0/report.json", "{");
    scratch.write("other/notes.txt", "");
    for (path, cause) in [
        (scratch.write("cut.json", r#"{"resolved": ["a""#), "cut.json: not one JSON object"),
        (scratch.write("count.json", r#"{"resolved": 3}"#), "count.json: \"resolved\" is not a list"),
        (scratch.write("preds.json", r#"{"t-0": {"model_patch": ""}}"#), "preds.json: it holds no verdicts"),
        (scratch.path("broken"), "report.json is not a task's report"),
        (scratch.path("other"), "other holds neither"),
    ] {
        let error = Comparison::read(&[ours.clone(), path], None).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(Comparison::read(&[ours], None).unwrap_err().to_string().contains("only one run"));
}

#[test]
fn published_results_are_ranked() {
    let Some(runs) = shared_data("runs") else { return };
    let comparison =
        compare(&["moatless-sonnet4", "openhands-gpt5"].map(|name| runs.join(name).join("official.json")), None);
    assert_eq!(column(&comparison, "leaderboard", "label"), json!(["openhands-gpt5", "moatless-sonnet4"]));
    assert_eq!(column(&comparison, "leaderboard", "resolved"), json!([359, 354]));
}
