//! Reports on run folders that the tests write.

mod browser;
mod comparing;
mod formats;
mod inert;
mod scores;
mod submitting;

use std::path::PathBuf;

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::computed::Report;
use super::format::Format;
use crate::results::RESULTS_FILE;
use crate::task::{Outcome, Reason, SCHEMA, Tally};

const PATCH: &str = "--- a/sum.py\n+++ b/sum.py\n@@ -1 +1 @@\n-a - b\n+a + b\n";

/// An answer of the model `m`, resolved unless there is a reason. Its repository is the id's part before `-`.
fn answer(id: &str, reason: Option<Reason>) -> Outcome {
    let failed = if reason == Some(Reason::NotFixed) { vec![format!("test_of_{id}")] } else { Vec::new() };
    Outcome {
        schema: SCHEMA,
        instance_id: id.into(),
        model: "m".into(),
        answer_id: "1".into(),
        patch_sha256: hex::encode(Sha256::digest(PATCH)),
        resolved: reason.is_none(),
        failure: reason.map(Reason::failure),
        reason: reason.map(|reason| reason.code().into()),
        fail_to_pass: Tally { passed: usize::from(reason.is_none()), total: 1, failed },
        repo: id.split('-').next().unwrap().into(),
        log_dir: Some(format!("m/{id}")),
        ..Outcome::default()
    }
}

/// One answer of each kind that the denominators treat differently.
fn mixed_answers() -> Vec<Outcome> {
    let mut answers = vec![
        answer("big-1", None),
        answer("big-2", Some(Reason::NotFixed)),
        answer("big-3", Some(Reason::EmptyPatch)),
        answer("big-4", Some(Reason::PatchNeedsContainer)),
        answer("big-5", Some(Reason::NeedsContainer)),
        answer("big-10", Some(Reason::ProviderFailed)),
        answer("small-1", None),
        answer("small-2", None),
    ];
    for (index, answer) in answers.iter_mut().enumerate() {
        answer.seconds = [9.0, 100.0, 20.0][index % 3];
        answer.difficulty = [Some(">4 hours"), Some("<15 min fix"), None][index % 3].map(String::from);
        answer.created_at = Some(format!("{}-03-01T00:00:00Z", 2020 + index / 6));
    }
    answers
}

struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(&path, content).unwrap();
        path
    }

    /// A run's folder with only its results.
    fn results(&self, run_id: &str, answers: &[Outcome]) -> PathBuf {
        let lines: String = answers.iter().map(|answer| serde_json::to_string(answer).unwrap() + "\n").collect();
        self.write(&format!("{run_id}/{RESULTS_FILE}"), lines);
        self.path(run_id)
    }

    /// A run's folder with each answer's files too.
    fn run(&self, run_id: &str, answers: &[Outcome]) -> PathBuf {
        for answer in answers {
            let (id, folder) = (&answer.instance_id, format!("{run_id}/{}", answer.log_dir.as_ref().unwrap()));
            self.write(&format!("{folder}/patch.diff"), PATCH);
            self.write(&format!("{folder}/test_output.txt"), format!("the log of {id}\n"));
            let report = serde_json::json!({ id: { "resolved": answer.resolved } });
            self.write(&format!("{folder}/report.json"), report.to_string());
        }
        self.results(run_id, answers)
    }
}

fn read(run: PathBuf) -> Report {
    Report::read(&[run]).unwrap()
}

fn as_json(report: &Report) -> serde_json::Value {
    serde_json::from_str(&Format::Json.render(report).unwrap()).unwrap()
}

/// The JSON that the HTML report's script reads, with each answer's texts in place.
fn page_data(html: &str) -> serde_json::Value {
    let (_, rest) = html.split_once("id=\"data\">").unwrap();
    let mut data: serde_json::Value = serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap();
    let texts = data["texts"].clone();
    for answer in data["answers"].as_array_mut().unwrap() {
        for field in ["patch", "log", "traceback"] {
            answer[field] = answer[field].as_u64().map(|place| texts[place as usize].clone()).into();
        }
    }
    data
}
