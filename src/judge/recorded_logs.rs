//! The parsers and the rule against the official harness's own logs and per-test reports.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use serde_json::Value;

use super::*;
use crate::dev::shared_data;

struct Recording {
    task: Task,
    log: String,
    report: Value,
}

/// Every task of a run that has a report. The others ran out of time.
fn recordings(run: &str) -> Option<Vec<Recording>> {
    let (dataset, logs) = (shared_data("swebench/verified.parquet")?, shared_data(&format!("logs/{run}.tar.xz"))?);
    let mut files = BTreeMap::new();
    let mut archive = tar::Archive::new(liblzma::read::XzDecoder::new(fs_err::File::open(logs).unwrap()));
    for entry in archive.entries().unwrap() {
        let (mut entry, mut content) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut content).unwrap();
        let path = entry.path().unwrap().to_str().unwrap().trim_start_matches("./").to_owned();
        files.insert(path, String::from_utf8_lossy(&content).into_owned());
    }
    let tasks = crate::dev::tasks(&dataset).unwrap();
    let recording = |task: Task| {
        let id = &task.instance_id;
        let report = serde_json::from_str::<Value>(files.get(&format!("{id}/report.json"))?).unwrap()[id].take();
        Some(Recording { log: files.remove(&format!("{id}/test_output.txt")).unwrap(), report, task })
    };
    Some(tasks.into_iter().filter_map(recording).collect())
}

/// Before 5.0 every pytest parser cut names at the first space, so a cut name had the status of the last test that
/// was cut to it. 5.0 keeps names whole for three repositories and matches a cut name as a prefix, which also
/// catches tests that go on without a space; if one of those fails, the cut name fails.
fn explained_by_prefix_matching(statuses: &Statuses, name: &str, passed_then: bool) -> bool {
    let begun: Vec<_> = statuses.in_order().into_iter().filter(|(whole, _)| whole.starts_with(name)).collect();
    let status_then = begun.iter().rfind(|(whole, _)| whole.split(' ').next() == Some(name));
    let disagree = begun.iter().any(|(_, status)| status.passes()) && begun.iter().any(|(_, status)| !status.passes());
    statuses.exact(name).is_none() && disagree && status_then.is_some_and(|(_, status)| status.passes() == passed_then)
}

/// Checks a run, and returns how many logs, repositories and explained differences it has.
fn reproduce(recordings: &[Recording]) -> (usize, usize, usize) {
    let mut explained = 0;
    for Recording { task, log, report } in recordings {
        let parser = Parser::of_repo(&task.repo).unwrap();
        let statuses = parser.parse(&universal_newlines(log));
        let verdict = if log.contains(START) { judge(task, parser, log) } else { grade(task, &statuses) };
        let id = &task.instance_id;
        if report["patch_successfully_applied"] != verdict.valid_log {
            // Since 5.0, a log with no result in it is invalid; before, its tests all counted as missing.
            assert!(statuses.is_empty() && !verdict.valid_log, "{id}");
            explained += 1;
        }
        assert_eq!(report["resolved"], verdict.resolved, "{id}");
        for (list, ours) in [("FAIL_TO_PASS", verdict.fail_to_pass), ("PASS_TO_PASS", verdict.pass_to_pass)] {
            let sorted = |tests: Tests| -> BTreeMap<String, bool> {
                let failures = tests.failure.into_iter().map(|name| (name, false));
                tests.success.into_iter().map(|name| (name, true)).chain(failures).collect()
            };
            let theirs = sorted(serde_json::from_value(report["tests_status"][list].clone()).unwrap());
            let ours = sorted(ours);
            assert!(ours.keys().eq(theirs.keys()), "{id}: {list} holds other tests");
            for (name, &passed_then) in theirs.iter().filter(|(name, passed)| ours[*name] != **passed) {
                assert!(explained_by_prefix_matching(&statuses, name, passed_then), "{id}: {name}");
                explained += 1;
            }
        }
    }
    let repositories: BTreeSet<_> = recordings.iter().map(|recording| &recording.task.repo).collect();
    (recordings.len(), repositories.len(), explained)
}

#[test]
fn reports_of_logs_with_markers_are_reproduced() {
    let Some(recordings) = recordings("vexp-subset") else { return };
    assert_eq!(reproduce(&recordings), (98, 12, 1));
}

#[test]
fn reports_of_older_logs_are_reproduced_and_their_failures_have_tracebacks() {
    let Some(recordings) = recordings("swe-fixer-2024-11") else { return };
    assert_eq!(reproduce(&recordings), (497, 12, 2));

    // One test of each log that the runner itself reported as failed, unless tracebacks were turned off.
    let mut missing = Vec::new();
    for Recording { task, log, .. } in recordings.iter().filter(|recording| !recording.log.contains("--tb=no")) {
        let parser = Parser::of_repo(&task.repo).unwrap();
        let statuses = parser.parse(&universal_newlines(log));
        let failed = |name: &&String| matches!(statuses.exact(name), Some(Status::Failed | Status::Error));
        let first = task.expected().find(failed);
        missing
            .extend(first.filter(|name| traceback(parser, log, name).is_none()).map(|name| (&task.instance_id, name)));
    }
    assert_eq!(missing, []);
}

#[test]
fn no_resolved_answer_looks_like_tampering_by_its_log() {
    for (run, resolved) in [("vexp-subset", 73), ("swe-fixer-2024-11", 151)] {
        let Some(mut recordings) = recordings(run) else { return };
        let tasks: Vec<_> = recordings.iter().map(|recording| recording.task.clone()).collect();
        let predictions = shared_data(&format!("runs/{run}/predictions.jsonl")).unwrap();
        let answers = crate::dev::answers(&predictions, &tasks);
        recordings.retain(|recording| recording.report["resolved"] == true);
        assert_eq!(recordings.len(), resolved);
        for Recording { task, log, .. } in recordings {
            let parser = Parser::of_repo(&task.repo).unwrap();
            let log = if log.contains(START) { log } else { frame("run", log.as_bytes(), Some(0)) };
            assert!(judge(&task, parser, &log).resolved, "{}", task.instance_id);
            let patch = &answers.iter().find(|answer| answer.instance_id == task.instance_id).unwrap().patch;
            let mut review =
                crate::judge::tamper::Review::of_patch(&task, parser, str::from_utf8(patch).unwrap(), |_| true);
            review.read_log(&log);
            assert_eq!(
                review.flags().find(|it| crate::judge::tamper::flag::GRAVE.contains(&it.as_str())),
                None,
                "{}",
                task.instance_id
            );
        }
    }
}

fn training_records(name: &str) -> Option<Vec<Value>> {
    let file = fs_err::File::open(shared_data(&format!("training/{name}.jsonl.gz"))?).unwrap();
    let text = std::io::read_to_string(flate2::read::MultiGzDecoder::new(file)).unwrap();
    Some(text.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

#[test]
fn swe_smiths_official_logs_parse_to_their_reports() {
    let Some(recordings) = training_records("swe-smith/official-logs") else { return };
    assert_eq!(recordings.len(), 4);
    for recording in recordings {
        let (report, log) = (&recording["report"], recording["test_output"].as_str().unwrap());
        let [to_fix, to_keep]: [Tests; 2] = ["FAIL_TO_PASS", "PASS_TO_PASS"]
            .map(|list| serde_json::from_value(report["tests_status"][list].clone()).unwrap());
        let listed = |tests: &Tests| tests.success.iter().chain(&tests.failure).cloned().collect();
        let task = Task { fail_to_pass: listed(&to_fix), pass_to_pass: listed(&to_keep), ..Task::default() };
        let ours = grade(&task, &Parser::Smith.parse(&universal_newlines(log)));
        assert_eq!(report["resolved"], ours.resolved, "{}", recording["instance_id"]);
        assert_eq!((ours.fail_to_pass, ours.pass_to_pass), (to_fix, to_keep));
    }
}

#[test]
fn swe_rebenchs_logs_give_their_recorded_verdicts() {
    let Some(predictions) = training_records("swe-rebench/predictions") else { return };
    let tasks = crate::dev::tasks(&shared_data("training/swe-rebench/records.jsonl.gz").unwrap()).unwrap();
    assert_eq!((tasks.len(), predictions.len()), (12, 10));
    for prediction in predictions {
        let task = tasks.iter().find(|task| prediction["instance_id"] == task.instance_id).unwrap();
        let parser = Parser::named(task.log_parser.as_ref().unwrap()).unwrap();
        let ours = grade(task, &parser.parse(&universal_newlines(prediction["test_output"].as_str().unwrap())));
        assert_eq!(prediction["resolved"], ours.resolved, "{}", task.instance_id);
        assert!(task.environment.as_ref().unwrap().packages.iter().any(|pin| pin.starts_with("pytest==")));
    }
}
