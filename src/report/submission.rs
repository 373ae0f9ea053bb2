//! Writes the folder that a pull request to the SWE-bench leaderboard adds.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::path::Path;

use super::computed::{Entry, Report};
use super::format::summary_markdown;
use crate::base::document::{code_span, one_line};
use crate::base::hash::sha256;
use crate::base::text::{counted, json_line};
use crate::base::{Error, Result};
use crate::results::evidence::Evidence;
use crate::results::official::{PATCH, REPORT, TEST_OUTPUT};
use crate::task::{Answer, Failure, Outcome, flag};

/// Writes all of the folder or nothing. Returns what the submitter should know.
pub fn write(report: &Report, folder: &Path) -> Result<Vec<String>> {
    let entry = only_entry(report)?;
    if folder.exists() && fs_err::read_dir(folder).map_err(Error::input)?.next().is_some() {
        return Err(Error::input(format!("{} is not empty; name a new folder for the submission", folder.display())));
    }
    let absolute = std::path::absolute(folder)?;
    let parent = absolute.parent().unwrap_or(&absolute);
    fs_err::create_dir_all(parent).map_err(Error::input)?;
    let scratch = tempfile::Builder::new().prefix(".submission").tempdir_in(parent)?;
    // A folder of its own, because a temporary one is private to its user.
    let draft = scratch.path().join("draft");
    fs_err::create_dir_all(draft.join("trajs"))?;
    fs_err::create_dir(draft.join("logs"))?;
    let unsaved = write_answers(entry, &draft)?;
    fs_err::write(draft.join("metadata.yaml"), metadata(entry)?)?;
    fs_err::write(draft.join("README.md"), readme(entry))?;
    if folder.exists() {
        fs_err::remove_dir(&absolute)?;
    }
    fs_err::rename(&draft, &absolute)?;
    Ok(notices(entry, folder, unsaved))
}

fn only_entry(report: &Report) -> Result<&Entry> {
    let [entry] = report.runs.as_slice() else {
        return Err(Error::input(format!(
            "a submission is one model's run, and these results hold {}; grade each model under its own --run-id",
            report.runs.len()
        )));
    };
    if entry.score.has_several_answers() {
        return Err(Error::input(
            "a submission has one answer for each task, and this run has more; grade one of each",
        ));
    }
    Ok(entry)
}

/// Returns how many ungraded answers have no saved patch.
fn write_answers(entry: &Entry, draft: &Path) -> Result<usize> {
    let evidence = Evidence::open(&entry.folder)?;
    let mut predictions = std::io::BufWriter::new(fs_err::File::create(draft.join("all_preds.jsonl"))?);
    let mut folded_ids = BTreeSet::new();
    let mut unsaved = 0;
    for outcome in &entry.results {
        let id = &outcome.instance_id;
        let refuse = |why: String| Error::input(format!("{}, task {id}: {why}", entry.file.display()));
        if !is_folder_name(id) || !folded_ids.insert(id.to_lowercase()) {
            return Err(refuse("its id cannot name a folder of its own; rename the task".into()));
        }
        if outcome.resolved && outcome.has_flag(flag::REPAIRED) {
            return Err(refuse("the official harness would refuse its patch; grade again without --repair".into()));
        }
        let logs = draft.join("logs").join(id);
        let mut patch = Vec::new();
        for name in [PATCH, TEST_OUTPUT, REPORT] {
            let file = evidence.file(outcome, name).map_err(|error| refuse(format!("reading its {name}: {error}")))?;
            let Some(mut file) = file else {
                if is_required(outcome, name) {
                    return Err(refuse(format!("its {name} is gone from the run's folder; grade the run again")));
                }
                continue;
            };
            fs_err::create_dir_all(&logs)?;
            if name == PATCH {
                file.read_to_end(&mut patch)?;
                fs_err::write(logs.join(name), &patch)?;
            } else if std::io::copy(&mut file, &mut fs_err::File::create(logs.join(name))?)? == 0 && outcome.resolved {
                return Err(refuse(format!("its {name} is empty; repeat the run's command to grade it again")));
            }
        }
        let is_the_answer = sha256(&patch) == outcome.patch_sha256;
        if !is_the_answer && (!patch.is_empty() || is_required(outcome, PATCH)) {
            return Err(refuse(format!(
                "its {PATCH} is not the answer that was graded; repeat the run's command to grade it again"
            )));
        }
        unsaved += usize::from(!is_the_answer && outcome.failure == Some(Failure::HarnessError));
        predictions.write_all(Answer::new(id, &entry.model, patch).line().as_bytes())?;
    }
    predictions.flush()?;
    Ok(unsaved)
}

/// The leaderboard needs proof of every resolved task, and the patch of every judged one.
fn is_required(outcome: &Outcome, file: &str) -> bool {
    outcome.resolved || (file == PATCH && outcome.failure == Some(Failure::WrongAnswer))
}

fn is_folder_name(id: &str) -> bool {
    id.starts_with(|first: char| first != '.') && !id.contains(|c: char| c.is_control() || "/\\:".contains(c))
}

fn metadata(entry: &Entry) -> Result<String> {
    // A JSON string is also a YAML one.
    let model = json_line(&entry.model)?;
    let model = model.trim_end();
    Ok(format!(
        "# Fill in the empty fields, and check them against the leaderboard's current checklist.
info:
  name: {model}
  site:
  report:
  authors:
  logo:
tags:
  checked: false
  model:
    - {model}
  org:
  os_model:
  os_system:
  system:
    attempts:
"
    ))
}

fn readme(entry: &Entry) -> String {
    format!(
        "# {}\n\n<!-- Describe the system here. -->\n\nThe logs come from swegrade {}, not from the official harness.\n\n{}",
        code_span(&one_line(&entry.model)),
        env!("CARGO_PKG_VERSION"),
        summary_markdown(entry)
    )
}

fn notices(entry: &Entry, folder: &Path, unsaved: usize) -> Vec<String> {
    let mut notices = Vec::new();
    if let Some(subset) = &entry.subset {
        notices.push(format!("warning: this run is a subset ({subset}); the leaderboard scores the whole dataset"));
    }
    let without_verdict = entry.results.iter().filter(|outcome| !outcome.is_graded()).count();
    if without_verdict > 0 {
        notices.push(format!(
            "warning: {} got no verdict and will count as unresolved",
            counted(without_verdict, "answer")
        ));
    }
    if unsaved > 0 {
        notices.push(format!(
            "warning: the run saved no patch for {unsaved} of them, so all_preds.jsonl has an empty one"
        ));
    }
    notices.push(format!(
        "Wrote {}. Complete metadata.yaml and README.md, and put the reasoning traces in trajs/.",
        folder.display()
    ));
    notices.push(format!(
        "The leaderboard's newest layout keeps logs in a repository of your own. With the official harness's main \
         branch, `swebench submit package {}` writes that one.",
        entry.folder.display()
    ));
    notices
}
