use serde_json::json;

use super::*;
use crate::report::score::{Group, percent};

fn names_and_counts(groups: &[Group]) -> Vec<(&str, usize, usize)> {
    groups.iter().map(|group| (group.name.as_str(), group.score.resolved, group.score.all)).collect()
}

#[test]
fn only_our_trouble_and_the_providers_leave_the_graded_denominator() {
    let scratch = Scratch::new();
    let report = read(scratch.results("run", &mixed_answers()));
    let entry = &report.runs[0];
    assert_eq!((entry.score.resolved, entry.score.graded, entry.score.answers), (3, 6, 8));
    let headlines: Vec<_> = entry.headlines().iter().map(|line| percent(&line.estimate)).collect();
    // Repositories weighted equally: (1/6 + 2/2) / 2 over all, and (1/4 + 2/2) / 2 over graded.
    assert_eq!(headlines, ["37.5%", "50.0%", "58.3%", "62.5%"]);
    assert_eq!(
        as_json(&report)["runs"][0]["failure_counts"],
        json!({
            "NO_ANSWER": { "count": 1, "reasons": { "empty_patch": 1 } },
            "WRONG_ANSWER": { "count": 1, "reasons": { "not_fixed": 1 } },
            "HARNESS_ERROR": { "count": 2, "reasons": { "needs_container": 1, "patch_needs_container": 1 } },
            "ADAPTER_ERROR": { "count": 1, "reasons": { "provider_failed": 1 } },
        })
    );
}

#[test]
fn breakdowns_cover_every_answer_in_a_natural_order() {
    let scratch = Scratch::new();
    let report = read(scratch.results("run", &mixed_answers()));
    let entry = &report.runs[0];
    assert_eq!(names_and_counts(&entry.by_repository), [("big", 1, 6), ("small", 2, 2)]);
    assert_eq!(names_and_counts(&entry.by_difficulty), [("<15 min fix", 1, 3), (">4 hours", 2, 3), ("unknown", 0, 2)]);
    assert_eq!(names_and_counts(&entry.by_year), [("2020", 1, 6), ("2021", 2, 2)]);
}

#[test]
fn a_task_with_many_answers_weighs_as_one() {
    let attempt = |id, number: usize, reason| Outcome { answer_id: number.to_string(), ..answer(id, reason) };
    let mut answers: Vec<_> = (1..=6).map(|number| attempt("a-1", number, None)).collect();
    answers.extend((1..=4).map(|number| attempt("a-2", number, (number > 1).then_some(Reason::NotFixed))));
    answers.extend((1..=4).map(|number| attempt("a-3", number, Some(Reason::NotFixed))));
    let scratch = Scratch::new();
    let report = read(scratch.results("run", &answers));
    let headlines: Vec<_> =
        report.runs[0].headlines().iter().map(|line| format!("{} {}", line.title, percent(&line.estimate))).collect();
    assert_eq!(
        headlines,
        ["Average pass@1 41.7%", "Unbiased pass@2 50.0%", "Unbiased pass@4 66.7%", "Any attempt passed 66.7%"]
    );
    assert!(report.runs[0].notes.iter().any(|note| note.contains("from 4 to 6 attempts")));
    assert!(Format::Junit.render(&report).unwrap().contains("name=\"a-2 [3]\""));
}

#[test]
fn models_and_runs_are_never_pooled() {
    let scratch = Scratch::new();
    let other = Outcome { model: "n".into(), ..answer("a-1", Some(Reason::NotFixed)) };
    let runs = [scratch.results("one", &[answer("a-1", None), other]), scratch.results("two", &[answer("a-1", None)])];
    let report = Report::read(&runs).unwrap();
    let scores: Vec<_> = report.runs.iter().map(|entry| (entry.label.as_str(), entry.score.resolved)).collect();
    assert_eq!(scores, [("m (one)", 1), ("n", 0), ("m (two)", 1)]);
}

#[test]
fn nothing_graded_gives_no_rate_rather_than_zero() {
    let scratch = Scratch::new();
    let report = read(scratch.results("run", &[answer("a-1", Some(Reason::NeedsContainer))]));
    assert_eq!(as_json(&report)["runs"][0]["score"]["over_graded"], json!(null));
    assert!(Format::Html.render(&report).unwrap().contains("95% interval -<"));
}

#[test]
fn empty_missing_and_contradictory_results_are_refused() {
    let scratch = Scratch::new();
    let error = |path| Report::read(&[path]).unwrap_err().to_string();
    assert!(error(scratch.results("empty", &[])).contains("holds no results"));
    assert!(error(scratch.path("absent")).contains("absent"));
    let both = Outcome { resolved: true, ..answer("a-1", Some(Reason::NeedsContainer)) };
    assert!(error(scratch.results("both", &[both])).contains("task a-1"));
}

#[test]
fn the_order_of_the_lines_changes_no_format() {
    let scratch = Scratch::new();
    let mut answers = mixed_answers();
    let forwards = read(scratch.run("run", &answers));
    answers.reverse();
    let backwards = read(scratch.results("run", &answers));
    for format in Format::ALL {
        assert_eq!(format.render(&forwards).unwrap(), format.render(&backwards).unwrap());
    }
}

#[test]
fn a_task_with_no_prediction_counts_against_its_repository_and_is_left_out_of_a_comparison() {
    let scratch = Scratch::new();
    let run = scratch.results("run", &[Outcome { repo: "o/a-b".into(), ..answer("o__a-b-1", None) }]);
    let inputs =
        json!({ "dataset": { "name": "lite", "tasks": 4 }, "unanswered_ids": ["o__a-b-2", "o__c-1", "o__c-2"] });
    scratch.write("run/inputs.json", inputs.to_string());
    let entry = &read(run.clone()).runs[0];
    let headlines: Vec<_> = entry.headlines().iter().map(|line| percent(&line.estimate)).collect();
    assert_eq!(headlines, ["25.0%", "100.0%", "25.0%", "100.0%"]);
    assert_eq!(names_and_counts(&entry.by_repository), [("o/a-b", 1, 2), ("o/c", 0, 2)]);
    assert_eq!(entry.subset, None);
    let rival = scratch.write("rival.json", r#"{"resolved": ["o__c-1"]}"#);
    let comparison = crate::report::compare::Comparison::read(&[run, rival], None).unwrap();
    let pair = &serde_json::to_value(comparison).unwrap()["pairs"][0];
    assert_eq!([&pair["won"], &pair["lost"]], [&json!(["o__a-b-1"]), &json!([])]);
}

#[test]
fn a_subset_is_labelled_in_every_format() {
    let scratch = Scratch::new();
    let run = scratch.run("run", &mixed_answers());
    scratch
        .write("run/inputs.json", r#"{"dataset": {"name": "/data/verified.parquet", "tasks": 500}, "only": "wasm"}"#);
    let report = read(run);
    assert_eq!(report.runs[0].dataset.as_deref(), Some("verified.parquet"));
    for format in Format::ALL {
        let text = format.render(&report).unwrap();
        assert!(text.contains("8 of the dataset") && text.contains("500 tasks, with --only wasm"), "{text}");
    }
}
