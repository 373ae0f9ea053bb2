//! A finished run, read back with what it was made from.

use std::io::Read;
use std::path::{Path, PathBuf};

use bstr::BString;
use serde::Deserialize;

use crate::base::hash::sha256;
use crate::base::{Error, Result};
use crate::family::{self, Dataset, LoadOptions};
use crate::grade::Job;
use crate::results::evidence::Evidence;
use crate::results::inputs::{self, MadeFrom};
use crate::results::official::{PATCH, REPAIRED_PATCH};
use crate::results::{LOGS, read_results};
use crate::store::Store;
use crate::task::{BackendKind, Failure, Options, Outcome, Timeout, flag};

pub struct StoredRun {
    pub folder: PathBuf,
    pub outcomes: Vec<Outcome>,
    pub inputs: Inputs,
    evidence: Evidence,
}

#[derive(Deserialize)]
pub struct Inputs {
    schema: u32,
    pub swegrade: String,
    pub dataset: DatasetInputs,
    timeout: Timeout,
    repair: bool,
    #[serde(flatten)]
    pub made_from: MadeFrom,
}

#[derive(Deserialize)]
pub struct DatasetInputs {
    pub name: String,
    pub split: String,
    pub revision: Option<String>,
    pub sha256: String,
}

impl StoredRun {
    /// `run` is a run's id, its folder or its results file.
    pub fn read(run: &Path) -> Result<Self> {
        let file = crate::results::locate(run)?;
        let folder = fs_err::canonicalize(std::path::absolute(&file)?.parent().unwrap_or(Path::new(".")))?;
        let outcomes = read_results(&file)?;
        if outcomes.is_empty() {
            return Err(Error::input(format!("{} holds no results; finish the run first", file.display())));
        }
        let path = folder.join(inputs::FILE);
        let missing = || Error::input(format!("{} is missing; {}", path.display(), inputs::REMEDY));
        let inputs: Inputs = inputs::read(&folder)?.ok_or_else(missing)?;
        if inputs.schema != 1 {
            let (path, schema) = (path.display(), inputs.schema);
            return Err(Error::input(format!("{path} is of format {schema}, and this swegrade reads 1; upgrade it")));
        }
        Ok(Self { evidence: Evidence::open(&folder)?, folder, outcomes, inputs })
    }

    /// The run's dataset as it was graded, or the one that the user names in its place.
    pub fn dataset(&self, store: &Store, instead: Option<&str>, scripts: Option<&Path>) -> Result<Dataset> {
        let DatasetInputs { name, split, revision, .. } = &self.inputs.dataset;
        let grades_gold = self.outcomes.iter().all(|outcome| outcome.model == "gold");
        let with = &LoadOptions { split: split.clone(), scripts_dir: scripts.map(Into::into), grades_gold };
        if instead.is_some() || revision.is_some() || name == "sample" {
            return family::load(store, instead.unwrap_or(name), with);
        }
        // The command was most likely given in the folder that holds its logs.
        let out = self.folder.parent().filter(|runs| runs.ends_with(LOGS)).and_then(|runs| runs.parent()?.parent());
        let mut places = [Some(PathBuf::from(name)), out.map(|out| out.join(name))].into_iter().flatten();
        let path = places.find(|path| path.exists()).ok_or_else(|| {
            Error::input(format!("the run was made from {name}, which is not here; say where it is with --dataset"))
        })?;
        family::load(store, &path.to_string_lossy(), with)
    }

    /// The options under which `job` gave `outcome`, and whether they are known for sure.
    pub fn options_of(&self, job: &Job, outcome: &Outcome) -> (Options, bool) {
        let Inputs { timeout, repair, made_from, .. } = &self.inputs;
        let last = made_from.options.clone();
        let last = last.unwrap_or_else(|| Options { timeout: *timeout, repair: *repair, ..Options::default() });
        // The first release did not record --no-cache and --backend.
        let unrecorded = [(true, None), (false, Some(BackendKind::Oci)), (true, Some(BackendKind::Oci))]
            .map(|(no_cache, backend)| Options { no_cache, backend, ..last.clone() });
        let mut candidates = [&last].into_iter().chain(&made_from.earlier_options).chain(&unrecorded);
        let found = candidates.find(|options| job.blank_outcome(options).setup_key == outcome.setup_key);
        (found.unwrap_or(&last).clone(), found.is_some())
    }

    /// The answer's patch as it was given. An error says why it is not the one that was graded.
    pub fn patch(&self, outcome: &Outcome) -> Result<BString, String> {
        let patch = match self.bytes(outcome, PATCH)? {
            Some(patch) => patch,
            None if outcome.failure == Some(Failure::NoAnswer) => BString::default(),
            None => return Err(format!("its {PATCH} is gone")),
        };
        let number = outcome.answer_id.parse::<usize>().unwrap_or_default();
        let task = self.inputs.made_from.tasks.get(&outcome.instance_id);
        let given = task.and_then(|task| task.patches.get(&outcome.model)?.get(number.checked_sub(1)?));
        let found = sha256(&patch);
        match [&outcome.patch_sha256].into_iter().chain(given).find(|recorded| **recorded != found) {
            Some(recorded) => Err(format!("its {PATCH} has changed: the SHA-256 was {recorded} and is {found}")),
            None => Ok(patch),
        }
    }

    /// As `patch`, but what `--repair` made of it, if anything.
    pub fn applied_patch(&self, outcome: &Outcome) -> Result<BString, String> {
        if !outcome.has_flag(flag::REPAIRED) {
            return self.patch(outcome);
        }
        self.bytes(outcome, REPAIRED_PATCH)?.ok_or_else(|| format!("its {REPAIRED_PATCH} is gone"))
    }

    pub fn file(&self, outcome: &Outcome, name: &str) -> Result<Option<String>, String> {
        Ok(self.bytes(outcome, name)?.map(|content| content.to_string()))
    }

    fn bytes(&self, outcome: &Outcome, name: &str) -> Result<Option<BString>, String> {
        let read = |mut file: cap_std::fs::File| {
            let mut content = Vec::new();
            file.read_to_end(&mut content).map(|_| content.into())
        };
        let content = self.evidence.file(outcome, name).and_then(|file| file.map(read).transpose());
        content.map_err(|error| format!("its {name} cannot be read: {error}"))
    }
}
