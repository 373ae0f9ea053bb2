//! The files and closing lines of swebench 5.0.2, with its keys in its order.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::RunFolder;
use crate::judge;
use crate::task::{TestResults, Tests};

pub const INSTANCE_LOG: &str = "run_instance.log";
pub const PATCH: &str = "patch.diff";
/// Ours: what `--repair` applied in place of `patch.diff`.
pub const REPAIRED_PATCH: &str = "repaired.diff";
pub const EVAL_SCRIPT: &str = "eval.sh";
pub const TEST_OUTPUT: &str = "test_output.txt";
pub const REPORT: &str = "report.json";
/// All that an answer's folder can hold.
pub const FILES: [&str; 6] = [REPORT, TEST_OUTPUT, EVAL_SCRIPT, REPAIRED_PATCH, PATCH, INSTANCE_LOG];

/// Scripts search `run_instance.log` for these.
pub const PATCH_APPLIED: &str = ">>>>> Applied Patch";
pub const PATCH_FAILED: &str = ">>>>> Patch Apply Failed";

/// The text of `report.json`.
pub fn report(instance_id: &str, results: &TestResults, log: &str) -> String {
    let mut report = json!({
        "patch_is_None": false,
        "patch_exists": true,
        "patch_successfully_applied": results.valid_log,
        "resolved": results.resolved,
        "infra_failure": false,
    });
    if results.valid_log {
        report["tests_status"] = json!({
            "FAIL_TO_PASS": results.fail_to_pass,
            "PASS_TO_PASS": results.pass_to_pass,
            "FAIL_TO_FAIL": Tests::default(),
            "PASS_TO_FAIL": Tests::default(),
        });
    } else if let Some(label) = judge::classify_failure(log) {
        report["infra_failure"] = label.infrastructure.into();
        report["infra_failure_reason"] = label.reason.into();
    }
    as_python_writes(&json!({ instance_id: report }), "    ")
}

pub fn summary_name(model: &str, run_id: &str) -> String {
    format!("{}.{run_id}.json", super::file_name(model))
}

/// The text of `run.json`.
pub fn run_metadata(dataset: &str, split: &str, now: jiff::Timestamp) -> String {
    let created_at = now.strftime("%Y-%m-%dT%H:%M:%S+00:00").to_string();
    let metadata = json!({ "dataset": dataset, "split": split, "task_repo": null, "created_at": created_at });
    as_python_writes(&metadata, "  ") + "\n"
}

/// What the summary needs to know of one prediction.
pub struct Submission<'a> {
    pub instance_id: &'a str,
    pub model: &'a str,
    pub empty: bool,
}

#[derive(Default)]
pub struct Summary<'a> {
    total: usize,
    submitted: BTreeSet<&'a str>,
    completed: BTreeSet<&'a str>,
    incomplete: BTreeSet<&'a str>,
    empty: BTreeSet<&'a str>,
    resolved: BTreeSet<&'a str>,
    unresolved: BTreeSet<&'a str>,
    errors: BTreeSet<&'a str>,
    infrastructure: BTreeSet<&'a str>,
    ambiguous: BTreeSet<&'a str>,
    reasons: BTreeMap<&'a str, &'static str>,
}

impl<'a> Summary<'a> {
    /// Reads the folder, as the official harness does, so that the summary never disagrees with the files.
    pub fn of(folder: &RunFolder, selected: &[&'a str], submissions: &[&Submission<'a>]) -> Self {
        let by_id: BTreeMap<_, _> = submissions.iter().map(|it| (it.instance_id, it)).collect();
        let mut summary = Self { total: selected.len(), submitted: by_id.keys().copied().collect(), ..Self::default() };
        for &id in selected {
            match by_id.get(id) {
                None => summary.incomplete.extend([id]),
                Some(submission) if submission.empty => summary.empty.extend([id]),
                Some(submission) => summary.add(folder, id, &RunFolder::log_dir(submission.model, id, "1")),
            }
        }
        summary
    }

    fn add(&mut self, folder: &RunFolder, id: &'a str, dir: &str) {
        let read = |name: &str| folder.read_text(&format!("{dir}/{name}")).ok().flatten();
        let report = read(REPORT);
        self.completed.extend(report.is_some().then_some(id));
        let report: Option<Value> = report.and_then(|text| serde_json::from_str(&text).ok());
        match report.and_then(|report| report.get(id)?.get("resolved")?.as_bool()) {
            Some(true) => return self.resolved.extend([id]),
            Some(false) => self.unresolved.insert(id),
            None => self.errors.insert(id),
        };
        let logs = [TEST_OUTPUT, INSTANCE_LOG].map(|name| read(name).unwrap_or_default()).join("\n");
        if let Some(label) = judge::classify_failure(&logs) {
            self.reasons.insert(id, label.reason);
            if label.infrastructure { &mut self.infrastructure } else { &mut self.ambiguous }.insert(id);
        }
    }

    /// The text of `<model>.<run-id>.json`.
    pub fn json(&self) -> String {
        let summary = json!({
            "total_instances": self.total,
            "submitted_instances": self.submitted.len(),
            "completed_instances": self.completed.len(),
            "resolved_instances": self.resolved.len(),
            "unresolved_instances": self.unresolved.len(),
            "infra_failure_instances": self.infrastructure.len(),
            "ambiguous_failure_instances": self.ambiguous.len(),
            "empty_patch_instances": self.empty.len(),
            "error_instances": self.errors.len(),
            "completed_ids": self.completed,
            "incomplete_ids": self.incomplete,
            "empty_patch_ids": self.empty,
            "submitted_ids": self.submitted,
            "resolved_ids": self.resolved,
            "unresolved_ids": self.unresolved,
            "infra_failure_ids": self.infrastructure,
            "ambiguous_failure_ids": self.ambiguous,
            "failure_reasons": self.reasons,
            "error_ids": self.errors,
            "schema_version": 2,
            "unstopped_instances": 0,
            "unstopped_containers": [],
            "unremoved_images": [],
        });
        as_python_writes(&summary, "    ") + "\n"
    }

    /// What the official command prints last, up to the line that names the summary's file.
    pub fn closing_lines(&self) -> String {
        let counts = [
            ("Total instances", self.total),
            ("Instances submitted", self.total - self.incomplete.len()),
            ("Instances completed", self.completed.len()),
            ("Instances incomplete", self.incomplete.len()),
            ("Instances resolved", self.resolved.len()),
            ("Instances unresolved", self.unresolved.len()),
            ("Instances with likely infrastructure failures", self.infrastructure.len()),
            ("Instances with ambiguous failures", self.ambiguous.len()),
            ("Instances with empty patches", self.empty.len()),
            ("Instances with errors", self.errors.len()),
            ("Unstopped containers", 0),
            ("Unremoved images", 0),
        ];
        counts.iter().map(|(label, count)| format!("{label}: {count}\n")).collect()
    }
}

/// As `json.dumps` does with this indent, which also escapes all that is not ASCII.
fn as_python_writes(value: &Value, indent: &str) -> String {
    let mut bytes = Vec::new();
    let formatter = serde_json::ser::PrettyFormatter::with_indent(indent.as_bytes());
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, formatter)).expect("a value is JSON");
    let mut text = String::with_capacity(bytes.len());
    for character in String::from_utf8_lossy(&bytes).chars() {
        match character {
            '\0'..='~' => text.push(character),
            _ => text.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}"))),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(value: &Value) -> String {
        value.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_report_has_the_official_keys_in_order() {
        let fail_to_pass = Tests { success: vec!["é😀".into()], failure: Vec::new() };
        let text =
            report("t", &TestResults { valid_log: true, resolved: true, fail_to_pass, ..TestResults::default() }, "");
        assert!(text.starts_with("{\n    \"t\": {\n        \"patch_is_None\": false,") && text.ends_with('}'));
        assert!(text.contains(r#""\u00e9\ud83d\ude00""#));
        let report = &serde_json::from_str::<Value>(&text).unwrap()["t"];
        assert_eq!(
            keys(report),
            "patch_is_None patch_exists patch_successfully_applied resolved infra_failure tests_status"
        );
        assert_eq!(keys(&report["tests_status"]), "FAIL_TO_PASS PASS_TO_PASS FAIL_TO_FAIL PASS_TO_FAIL");
        assert_eq!(keys(&report["tests_status"]["FAIL_TO_PASS"]), "success failure");
    }

    #[test]
    fn an_invalid_log_has_a_label_and_no_tests() {
        let report: Value = serde_json::from_str(&report("t", &TestResults::default(), "Killed")).unwrap();
        let expected = json!({
            "patch_is_None": false, "patch_exists": true, "patch_successfully_applied": false, "resolved": false,
            "infra_failure": true, "infra_failure_reason": "out_of_memory",
        });
        assert_eq!(report["t"].to_string(), expected.to_string());
    }

    #[test]
    fn the_run_is_dated_as_python_would() {
        let text = run_metadata("d", "test", jiff::Timestamp::new(86_400, 5).unwrap());
        assert!(
            text.ends_with("  \"task_repo\": null,\n  \"created_at\": \"1970-01-02T00:00:00+00:00\"\n}\n"),
            "{text}"
        );
    }
}
