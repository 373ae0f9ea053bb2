//! What is known of the tasks of a family that has facts, answered or not.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::Result;
use crate::task::{Facts, Task};

/// The dataset's tasks by id, so that one with no answer is counted in the right place. A run keeps it in
/// `inputs.json`, under `catalogue`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Catalogue(BTreeMap<String, Listed>);

#[derive(Debug, Serialize, Deserialize)]
struct Listed {
    repo: String,
    #[serde(flatten)]
    facts: Facts,
}

impl Catalogue {
    /// Leaves out the tasks with no facts, which are SWE-bench's.
    pub fn of<'a>(tasks: impl Iterator<Item = (&'a Task, Facts)>) -> Self {
        let with_facts = tasks.filter(|(_, facts)| *facts != Facts::default());
        Self(
            with_facts
                .map(|(task, facts)| (task.instance_id.clone(), Listed { repo: task.repo.clone(), facts }))
                .collect(),
        )
    }

    /// Empty if the folder has none.
    pub fn of_run(folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Inputs {
            #[serde(default)]
            catalogue: Catalogue,
        }

        Ok(super::inputs::read(folder)?.map(|Inputs { catalogue }| catalogue).unwrap_or_default())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The task's repository and facts.
    pub fn get(&self, id: &str) -> Option<(&str, &Facts)> {
        self.0.get(id).map(|listed| (listed.repo.as_str(), &listed.facts))
    }
}
