//! A run's results, split by model.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::base::{Error, Result};
use crate::results::{RESULTS_FILE, RunFolder, file_name, locate, name_of, read_results};
use crate::task::Outcome;

/// One model's results in one run.
#[derive(Debug)]
pub struct ModelRun {
    pub run_id: String,
    pub model: String,
    pub dataset: Option<String>,
    /// What part of the dataset the run covers, if not all.
    pub subset: Option<String>,
    /// By task, then by answer.
    pub outcomes: Vec<Outcome>,
    /// The run's tasks to which this model has no answer.
    pub unanswered: Vec<String>,
    /// How many of its answers have no result yet.
    pub awaiting: usize,
    pub folder: PathBuf,
    pub file: PathBuf,
}

/// One item for each model, by name.
pub fn read(path: &Path) -> Result<Vec<ModelRun>> {
    let file = locate(path)?;
    let mut by_model = BTreeMap::<String, Vec<Outcome>>::new();
    for outcome in read_results(&file)? {
        if outcome.resolved == outcome.failure.is_some() {
            return Err(Error::input(format!(
                "{}, task {}: a result is either resolved or has a failure; mend or delete its line",
                file.display(),
                outcome.instance_id
            )));
        }
        by_model.entry(outcome.model.clone()).or_default().push(outcome);
    }
    if by_model.is_empty() {
        return Err(Error::input(format!("{} holds no results; finish the run first", file.display())));
    }
    let folder = fs_err::canonicalize(std::path::absolute(&file)?.parent().unwrap_or(Path::new(".")))?;
    let run_id = name_of(if file.ends_with(RESULTS_FILE) { &folder } else { &file });
    let inputs = if file.ends_with(RESULTS_FILE) {
        crate::results::inputs::read(&folder)?.unwrap_or_default()
    } else {
        Inputs::default()
    };
    let answered = by_model.values().flatten().map(|outcome| &outcome.instance_id);
    let tasks: BTreeSet<String> =
        answered.chain(&inputs.unanswered_ids).chain(&inputs.part.task_ids).cloned().collect();
    let model_run = |(model, mut outcomes): (String, Vec<Outcome>)| {
        // By length first, so that answer 10 follows answer 9.
        outcomes.sort_by_cached_key(|it| (it.instance_id.clone(), it.answer_id.len(), it.answer_id.clone()));
        let answered: BTreeSet<_> = outcomes.iter().map(|outcome| &outcome.instance_id).collect();
        let graded: BTreeSet<_> =
            outcomes.iter().map(|it| RunFolder::log_dir(&model, &it.instance_id, &it.answer_id)).collect();
        let own = format!("{}/", file_name(&model));
        ModelRun {
            awaiting: inputs.part.answers.iter().filter(|dir| dir.starts_with(&own) && !graded.contains(*dir)).count(),
            run_id: run_id.clone(),
            model,
            dataset: inputs.dataset_name(),
            subset: inputs.subset(tasks.len()),
            unanswered: tasks.iter().filter(|id| !answered.contains(id)).cloned().collect(),
            outcomes,
            folder: folder.clone(),
            file: file.clone(),
        }
    };
    Ok(by_model.into_iter().map(model_run).collect())
}

/// What a report needs of the `inputs.json` beside the results.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Inputs {
    dataset: DatasetRecord,
    only: Option<String>,
    unanswered_ids: Vec<String>,
    part: PartRecord,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PartRecord {
    task_ids: Vec<String>,
    /// Each by its folder.
    answers: Vec<String>,
}

#[derive(Default, Deserialize)]
struct DatasetRecord {
    name: Option<String>,
    tasks: Option<usize>,
}

impl Inputs {
    /// Without the folders of a local file, which mean nothing to the report's readers.
    fn dataset_name(&self) -> Option<String> {
        let name = self.dataset.name.as_ref()?;
        let is_local = Path::new(name).is_absolute() || name.starts_with('.');
        Some(if is_local { name_of(Path::new(name)) } else { name.clone() })
    }

    /// Counting catches every cause alike: a filter, a limit or a shard.
    fn subset(&self, tasks: usize) -> Option<String> {
        let only = self.only.as_ref().map(|backend| format!("--only {backend}"));
        let Some(total) = self.dataset.tasks else { return only };
        let cause = only.map(|only| format!(", with {only}")).unwrap_or_default();
        (tasks < total).then(|| format!("{tasks} of the dataset's {total} tasks{cause}"))
    }
}

/// A different label for each name and place: the name alone where that is enough.
pub fn labels(runs: &[(&str, &str)]) -> Vec<String> {
    let mut labels = Vec::new();
    for &(name, place) in runs {
        let is_shared = runs.iter().filter(|(other, _)| *other == name).count() > 1;
        let plain = if is_shared || name.is_empty() { format!("{name} ({place})") } else { name.to_owned() };
        let mut label = plain.clone();
        for number in 2.. {
            if !labels.contains(&label) {
                break;
            }
            label = format!("{plain} {number}");
        }
        labels.push(label);
    }
    labels
}
