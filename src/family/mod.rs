//! The benchmarks. Each is a [`Family`] that reads records, and [`Rules`] for each of its tasks.

mod breakdown;
mod dataset;
mod lancer;
pub mod predictions;
mod pro;
mod rebench;
mod rules;
mod sample;
mod script;
mod smith;
mod swe_bench;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::breakdown::{Breakdown, Count};
pub use self::dataset::{Dataset, LoadOptions, load, read_record};
pub use self::rules::{InstallStep, Patched, Rules, TaskKey, TestRun, Trail, Venue};
pub use self::sample::answers as sample_answers;
#[cfg(test)]
pub use self::{dataset::load_among, swe_bench::rules as of_swe_bench};
use crate::base::Result;
use crate::env::PythonVersion;
use crate::records::json::{Fields, Node};
use crate::results::official::Submission;
use crate::results::{Catalogue, RunFolder, file_name};
use crate::task::{Outcome, StatedEnvironment, Task};

/// In the order in which they are offered a record. SWE-bench takes whatever is left.
pub const FAMILIES: [&dyn Family; 5] =
    [&lancer::Lancer, &pro::Pro, &rebench::Rebench, &smith::Smith, &swe_bench::SweBench];

pub trait Family: Sync {
    /// The columns that it reads. Hints are never among them, so that no prompt can hold them.
    fn columns(&self) -> &'static [&'static str];

    /// Whether a record's columns are this family's.
    fn owns(&self, record: &Fields) -> bool;

    /// `key` is what the record stood under, in a file that is keyed by id.
    fn read_task(&self, key: Option<String>, record: &mut Fields, with: &LoadOptions)
    -> Result<Arc<dyn Rules>, String>;

    /// Refuses options that do not fit the dataset, of which `own` are this family's tasks.
    fn check_dataset(&self, _name: &str, _own: &[&Task], _with: &LoadOptions) -> Result<()> {
        Ok(())
    }

    /// The keys that its own predictions have besides SWE-bench's.
    fn answer_columns(&self) -> &'static [&'static str] {
        &[]
    }

    /// Puts a prediction's keys as SWE-bench has them.
    fn adapt_answer(&self, _members: &mut [(String, Node)]) {}

    /// Writes what its own harness writes for a whole run. Gives each file's path and closing lines.
    fn summaries(&self, _run: &WholeRun<'_>) -> Result<Vec<(PathBuf, String)>> {
        Ok(Vec::new())
    }

    /// Its headline figures with their denominators, in our own words only.
    fn headlines(&self, _breakdown: &Breakdown) -> Vec<String> {
        Vec::new()
    }
}

/// A finished run, as the official summaries count it.
pub struct WholeRun<'a> {
    pub folder: &'a RunFolder,
    pub run_id: &'a str,
    /// Where summaries go that do not belong in the run's folder.
    pub dir: &'a Path,
    pub selected: &'a [&'a str],
    pub submissions: &'a [Submission<'a>],
    pub outcomes: &'a [Outcome],
    pub catalogue: &'a Catalogue,
}

impl WholeRun<'_> {
    pub fn write_summaries(&self) -> Result<Vec<(PathBuf, String)>> {
        Ok(FAMILIES.iter().map(|family| family.summaries(self)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Writes the file `name` if `content` gives one. Where models meet on a task, each has it in its own folder.
    fn write_for_each_model(
        &self,
        name: &str,
        content: fn(&[&Outcome]) -> Result<Option<String>>,
    ) -> Result<Vec<(PathBuf, String)>> {
        let mut models = HashMap::new();
        let meet = self.outcomes.iter().any(|it| *models.entry(&it.instance_id).or_insert(&it.model) != &it.model);
        let mut by_path = BTreeMap::<_, Vec<_>>::new();
        for outcome in self.outcomes {
            let path = if meet { format!("{}/{name}", file_name(&outcome.model)) } else { name.to_owned() };
            by_path.entry(path).or_default().push(outcome);
        }
        let mut written = Vec::new();
        for (path, outcomes) in by_path {
            let Some(content) = content(&outcomes)? else { continue };
            self.folder.write(&path, content)?;
            written.push((self.folder.path().join(path), String::new()));
        }
        Ok(written)
    }
}

/// A task with nothing but a Python, for running programs of our own.
pub fn bare(python: PythonVersion) -> Arc<dyn Rules> {
    let stated = StatedEnvironment { python: python.to_string(), test_command: "true".into(), ..Default::default() };
    swe_bench::rules(Task { environment: Some(stated), ..Task::default() })
}
