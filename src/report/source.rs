//! Finds a run on disk, and splits its results by model.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::run::{self, LOGS, Outcome, RESULTS_FILE};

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
    pub folder: PathBuf,
    pub file: PathBuf,
}

/// One item for each model, by name.
pub fn read(path: &Path) -> Result<Vec<ModelRun>> {
    let file = locate(path)?;
    let mut by_model = BTreeMap::<String, Vec<Outcome>>::new();
    for outcome in run::read_results(&file)? {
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
    let inputs = if file.ends_with(RESULTS_FILE) { Inputs::read(&folder)? } else { Inputs::default() };
    let answered = by_model.values().flatten().map(|outcome| &outcome.instance_id);
    let tasks: BTreeSet<String> = answered.chain(&inputs.unanswered_ids).cloned().collect();
    let model_run = |(model, mut outcomes): (String, Vec<Outcome>)| {
        // By length first, so that answer 10 follows answer 9.
        outcomes.sort_by_cached_key(|it| (it.instance_id.clone(), it.answer_id.len(), it.answer_id.clone()));
        let answered: BTreeSet<_> = outcomes.iter().map(|outcome| &outcome.instance_id).collect();
        ModelRun {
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
}

#[derive(Default, Deserialize)]
struct DatasetRecord {
    name: Option<String>,
    tasks: Option<usize>,
}

impl Inputs {
    fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("inputs.json");
        if !path.is_file() {
            return Ok(Self::default());
        }
        serde_json::from_slice(&fs_err::read(&path)?).map_err(|error| {
            Error::input(format!("{}: {error}; repeat the run's command to write it again", path.display()))
        })
    }

    /// Without the folders of a local file, which mean nothing to the report's readers.
    fn dataset_name(&self) -> Option<String> {
        let name = self.dataset.name.as_ref()?;
        let is_local = Path::new(name).is_absolute() || name.starts_with('.');
        Some(if is_local { name_of(Path::new(name)) } else { name.clone() })
    }

    /// Counting catches every cause alike: a filter, a shard, or a run that was stopped.
    fn subset(&self, tasks: usize) -> Option<String> {
        let only = self.only.as_ref().map(|backend| format!("--only {backend}"));
        let Some(total) = self.dataset.tasks else { return only };
        let cause = only.map(|only| format!(", with {only}")).unwrap_or_default();
        (tasks < total).then(|| format!("{tasks} of the dataset's {total} tasks{cause}"))
    }
}

/// The results file of a run that is named by that file, its folder, its `--out` folder or its id.
pub fn locate(path: &Path) -> Result<PathBuf> {
    if path.exists() && !path.is_dir() {
        return Ok(path.to_owned());
    }
    let ids =
        |files: &[PathBuf]| files.iter().filter_map(|file| file.parent()).map(name_of).collect::<Vec<_>>().join(", ");
    match runs_in(path).as_slice() {
        [file] => Ok(file.clone()),
        [] => {
            let here = runs_below(Path::new(LOGS));
            let hint = if here.is_empty() { String::new() } else { format!(" (here: {})", ids(&here)) };
            Err(Error::input(format!(
                "{} is not a swegrade run; name a run's id{hint}, its folder in {LOGS}, or its {RESULTS_FILE}",
                path.display()
            )))
        }
        files => {
            Err(Error::input(format!("{} holds several runs ({}); name the folder of one", path.display(), ids(files))))
        }
    }
}

/// The results files that a folder or a run's id could mean.
pub fn runs_in(path: &Path) -> Vec<PathBuf> {
    let named = [path.join(RESULTS_FILE), Path::new(LOGS).join(path).join(RESULTS_FILE)];
    match named.into_iter().find(|file| file.is_file()) {
        Some(file) => vec![file],
        None => runs_below(&path.join(LOGS)),
    }
}

fn runs_below(folder: &Path) -> Vec<PathBuf> {
    let entries = fs_err::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> =
        entries.map(|entry| entry.path().join(RESULTS_FILE)).filter(|file| file.is_file()).collect();
    files.sort();
    files
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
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
