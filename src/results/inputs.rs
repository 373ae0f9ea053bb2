//! The part of `inputs.json` that says what a run's results were made from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::RunFolder;
use crate::base::decode::{decode, read_text};
use crate::base::hash::sha256;
use crate::base::{Error, Result};
use crate::task::Options;

pub const FILE: &str = "inputs.json";
pub const REMEDY: &str = "repeat the run's command to write it again";

/// Everything is optional, since the first release recorded none of it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MadeFrom {
    pub options: Option<Options>,
    /// Those of earlier commands, whose results may still be in the folder.
    pub earlier_options: Vec<Options>,
    /// By a hash of their content.
    pub environments: BTreeMap<String, Setup>,
    /// By id.
    pub tasks: BTreeMap<String, TaskInputs>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskInputs {
    /// A hash of all in the record that a verdict depends on.
    pub record: String,
    pub environment: Option<String>,
    /// The SHA-256 of each model's given answers, in order.
    pub patches: BTreeMap<String, Vec<String>>,
}

/// What a task's tests run in.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    /// A hash of the environment's whole description, which covers its command and variables.
    pub fingerprint: String,
    pub python: String,
    pub packages: Vec<String>,
    /// `None` if the sandbox cannot serve the task.
    pub runtime: Option<String>,
}

/// What one command was given for one task.
pub struct Given {
    pub record: String,
    pub setup: Option<Setup>,
    pub patches: BTreeMap<String, Vec<String>>,
}

/// Writes `head` with the inputs of `tasks`, by id. What earlier commands recorded stays, as their results do.
pub fn write(folder: &RunFolder, mut head: Value, tasks: BTreeMap<String, Given>, options: &Options) -> Result<()> {
    let earlier = folder.read(FILE)?.and_then(|content| serde_json::from_str(&decode(content).ok()?).ok());
    let mut made_from: MadeFrom = earlier.unwrap_or_default();
    made_from.add(tasks, options);
    if let (Some(head), Value::Object(more)) = (head.as_object_mut(), json!(made_from)) {
        head.extend(more);
    }
    folder.replace(FILE, &format!("{head:#}\n"))
}

impl MadeFrom {
    fn add(&mut self, tasks: BTreeMap<String, Given>, options: &Options) {
        self.earlier_options.extend(self.options.replace(options.clone()));
        self.earlier_options.retain(|earlier| json!(earlier) != json!(options));
        for (id, Given { record, setup, mut patches }) in tasks {
            let environment = setup.map(|setup| {
                let name = sha256(json!(setup).to_string())[..16].to_owned();
                self.environments.insert(name.clone(), setup);
                name
            });
            for (model, earlier) in self.tasks.remove(&id).into_iter().flat_map(|earlier| earlier.patches) {
                patches.entry(model).or_insert(earlier);
            }
            self.tasks.insert(id, TaskInputs { record, environment, patches });
        }
        let used: BTreeSet<_> = self.tasks.values().filter_map(|task| task.environment.as_ref()).collect();
        self.environments.retain(|name, _| used.contains(name));
    }
}

/// What `T` needs of the file in a run's folder, or `None` if there is no such file.
pub fn read<T: DeserializeOwned>(folder: &Path) -> Result<Option<T>> {
    let path = folder.join(FILE);
    let unusable = |error| Error::input(format!("{}: {error}; {REMEDY}", path.display()));
    path.is_file().then(|| serde_json::from_str(&read_text(&path)?).map_err(unusable)).transpose()
}
