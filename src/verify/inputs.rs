//! The part of `inputs.json` that says what a run's results were made from.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::backend::wasm::BEHAVIOUR_VERSION;
use crate::error::Result;
use crate::family;
use crate::run::{Case, Job, Options, RunFolder};

pub const FILE: &str = "inputs.json";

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

/// Works out each distinct environment once, since naming a runtime hashes its sources.
#[derive(Default)]
pub struct Setups(BTreeMap<String, Setup>);

impl Setups {
    pub fn of(&mut self, case: &Case) -> Option<&Setup> {
        let environment = case.environment()?;
        let runtime = environment.python.stand_in().filter(|_| environment.needs_native.is_none());
        Some(self.0.entry(environment.fingerprint()).or_insert_with_key(|fingerprint| Setup {
            fingerprint: fingerprint.clone(),
            python: environment.python.to_string(),
            packages: environment.pins(),
            runtime: runtime.map(|it| format!("{} behaviour-{BEHAVIOUR_VERSION}", crate::runtime::identity(it))),
        }))
    }
}

pub fn record_key(case: &Case) -> String {
    let key = if case.task.family.is_some() { family::setup_key(&case.task) } else { case.task.content_key() };
    key[..16].to_owned()
}

pub fn sha256(content: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(content))
}

/// Writes `head` with the inputs of `jobs`. What earlier commands recorded stays, as their results do.
pub fn write(folder: &RunFolder, mut head: Value, jobs: &[Job], options: &Options) -> Result<()> {
    let earlier = folder.read(FILE)?.and_then(|content| serde_json::from_slice(&content).ok());
    let mut made_from: MadeFrom = earlier.unwrap_or_default();
    made_from.add(jobs, options);
    if let (Some(head), Value::Object(more)) = (head.as_object_mut(), json!(made_from)) {
        head.extend(more);
    }
    folder.replace(FILE, &format!("{head:#}\n"))
}

impl MadeFrom {
    fn add(&mut self, jobs: &[Job], options: &Options) {
        self.earlier_options.extend(self.options.replace(options.clone()));
        self.earlier_options.retain(|earlier| json!(earlier) != json!(options));

        let (mut setups, mut tasks) = (Setups::default(), BTreeMap::new());
        for job in jobs {
            let task = tasks.entry(job.case.task.instance_id.clone()).or_insert_with(|| {
                let environment = setups.of(&job.case).map(|setup| {
                    let name = sha256(json!(setup).to_string())[..16].to_owned();
                    self.environments.insert(name.clone(), setup.clone());
                    name
                });
                TaskInputs { record: record_key(&job.case), environment, patches: BTreeMap::new() }
            });
            task.patches.entry(job.model.clone()).or_default().extend(job.given().map(sha256));
        }
        for (id, mut task) in tasks {
            for (model, patches) in self.tasks.remove(&id).into_iter().flat_map(|earlier| earlier.patches) {
                task.patches.entry(model).or_insert(patches);
            }
            self.tasks.insert(id, task);
        }
        let used: BTreeSet<_> = self.tasks.values().filter_map(|task| task.environment.as_ref()).collect();
        self.environments.retain(|name, _| used.contains(name));
    }
}
