//! What a run records in `inputs.json` so that it can be joined with others, and reading such a run back.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Shard;
use crate::base::decode::decode;
use crate::base::{Error, Result};
pub(super) use crate::results::inputs::FILE as INPUTS;
use crate::results::{RunFolder, read_results};
use crate::task::Outcome;

/// The value of the key `part`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Part {
    /// That of the whole run.
    pub run_id: String,
    pub shard: Option<Shard>,
    /// A hash of which shard has which task.
    pub split: Option<String>,
    /// A hash of all the given answers, whether or not this part has their tasks, or of what a model is asked for.
    pub answers_hash: String,
    /// This part's tasks, with an answer or without.
    pub task_ids: Vec<String>,
    /// With `--only` and no `--limit`: the tasks that would be selected without it, on all shards together.
    pub eligible_ids: Option<Vec<String>>,
    /// This part's answers, each named by its folder.
    pub answers: Vec<String>,
    /// All that the predictions file answers, which the official summary lists.
    pub submitted: Vec<Submitted>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Submitted {
    pub model: String,
    pub ids: Vec<String>,
}

/// A run on disk.
pub(super) struct Stored {
    pub path: PathBuf,
    /// Its files may have come from anywhere, so they are read through a handle that cannot leave the folder.
    pub dir: Dir,
    pub inputs: Map<String, Value>,
    pub part: Part,
    /// Without what earlier commands left in the folder.
    pub outcomes: Vec<Outcome>,
}

impl Stored {
    pub fn read(path: &Path) -> Result<Self> {
        let refuse = |why: &dyn std::fmt::Display| {
            let file = path.join(INPUTS);
            Error::input(format!("{}: {why}; repeat the command of that run, which keeps its results", file.display()))
        };
        let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority()).map_err(|error| refuse(&error))?;
        let content = dir.read(INPUTS).map_err(|error| refuse(&error))?;
        let text = decode(content).map_err(|cause| refuse(&cause))?;
        let inputs: Map<_, _> = serde_json::from_str(&text).map_err(|error| refuse(&error))?;
        if inputs.get("schema").is_some_and(|schema| schema != 1) {
            return Err(Error::input(format!("{} is from a newer swegrade; upgrade this one", path.display())));
        }
        let part = inputs.get("part").ok_or_else(|| refuse(&"it does not say which part of a run this is"))?;
        let part = Part::deserialize(part).map_err(|error| refuse(&error))?;
        let own: HashSet<_> = part.answers.iter().collect();
        let mut outcomes = read_results(path)?;
        outcomes.retain(|outcome| own.contains(&folder_of(outcome)));
        Ok(Self { path: path.to_owned(), dir, inputs, part, outcomes })
    }

    pub fn shard(&self) -> Shard {
        self.part.shard.unwrap_or(Shard::WHOLE)
    }

    pub fn only(&self) -> Option<&str> {
        self.inputs.get("only")?.as_str()
    }

    /// What all parts of one run have in common, each under its name for people.
    pub fn common_inputs(&self) -> Vec<(String, &Value)> {
        // Where and whether tests ran again changes no result.
        const MAY_DIFFER: [&str; 3] = ["only", "backend", "no_cache"];
        let field = |name: &str| self.inputs.get(name).unwrap_or(&Value::Null);
        let fields = [
            ("version of swegrade", field("swegrade")),
            ("dataset", &field("dataset")["sha256"]),
            ("answers", &field("part")["answers_hash"]),
            ("--timeout", field("timeout")),
            ("--repair", field("repair")),
            ("--strict", field("strict")),
            ("--fast", field("fast")),
        ];
        let options = field("options").as_object().into_iter().flatten();
        let options = options.filter(|(name, _)| !MAY_DIFFER.contains(&name.as_str()));
        let options = options.map(|(name, value)| (format!("option `{name}`"), value));
        fields.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(options).collect()
    }
}

pub(super) fn folder_of(outcome: &Outcome) -> String {
    RunFolder::log_dir(&outcome.model, &outcome.instance_id, &outcome.answer_id)
}
