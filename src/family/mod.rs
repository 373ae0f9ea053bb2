//! SWE-bench Pro and SWE-Lancer. Each is a reader of records, a plan and a judge; `run::benchmark` drives them.

mod breakdown;
pub mod lancer;
mod official;
mod predictions;
pub mod pro;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::breakdown::{Breakdown, Catalogue, Count, Facts};
use self::lancer::{Engineering, Management};
pub use self::official::write_official;
pub use self::predictions::predictions;
use self::pro::Pro;
use crate::backend::{Ending, Execution, Script};
use crate::dataset::json::Fields;
use crate::dataset::{Dataset, Task};
use crate::error::{Error, Result};
use crate::judge::{Tests, Verdict};
use crate::report::terminal::{shortened, some_of};
use crate::run::{Fault, Options, Reason, Route};

/// The statuses with which a container's script stops before the tests.
const SETUP_FAILED: i32 = 90;
const PATCH_REFUSED: i32 = 91;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Family {
    Pro(Box<Pro>),
    /// SWE-Lancer's `ic_swe`.
    Engineering(Engineering),
    /// SWE-Lancer's `swe_manager`.
    Management(Management),
}

/// A benchmark whose answers are tested in its own images.
pub trait Tested: Send + Sync {
    /// The script that tests `patch`, or with `None` the gold one, and the time that all of it may take.
    /// `timeout` is the user's, for the tests.
    fn plan(&self, task: &Task, patch: Option<&str>, timeout: Option<Duration>) -> Result<(Script, Duration)>;

    fn judge(&self, task: &Task, execution: &Execution) -> Judged;
}

pub struct Judged {
    /// The text of `test_output.txt`.
    pub log: String,
    /// An error if the run came to no test results for a reason that the benchmark names.
    pub verdict: Result<Verdict, Fault>,
}

impl Family {
    /// Where the task runs, unless calibration is to tell.
    pub fn route(&self) -> Option<Route<'_>> {
        match self {
            Self::Pro(pro) => pro.route(),
            Self::Engineering(_) => Some(Route::Container("its test drives a browser".to_owned())),
            Self::Management(_) => Some(Route::Nowhere),
        }
    }

    pub fn facts(&self, task: &Task) -> Facts {
        match self {
            Self::Pro(pro) => Facts { language: Some(pro.language.clone()), ..Facts::default() },
            Self::Engineering(Engineering { listing, .. }) | Self::Management(Management { listing, .. }) => {
                Facts { track: Some(task.version.clone()), price_usd: Some(listing.price), ..Facts::default() }
            }
        }
    }

    /// What a verdict in the sandbox depends on, beyond the fields that every task has.
    pub fn content(&self) -> Value {
        match self {
            Self::Pro(pro) => pro.content(),
            Self::Engineering(_) | Self::Management(_) => Value::Null,
        }
    }

    /// The task under its benchmark's column names, so that it can be read again.
    pub fn record(&self, task: &Task) -> Value {
        match self {
            Self::Pro(pro) => pro.record(task),
            Self::Engineering(Engineering { listing }) => listing.record(task),
            Self::Management(management) => management.record(task),
        }
    }
}

/// The columns that these benchmarks add.
pub fn columns() -> Vec<&'static str> {
    [&pro::COLUMNS[..], &lancer::COLUMNS].concat()
}

/// The task, if the record's columns are those of one of these benchmarks.
pub fn read(key: &Option<String>, fields: &mut Fields) -> Option<Result<Task, String>> {
    if fields.has("question_id") || (fields.has("variant") && fields.has("price")) {
        Some(lancer::read(fields))
    } else if fields.has("before_repo_set_cmd") || fields.has("selected_test_files_to_run") {
        Some(pro::read(key.clone(), fields))
    } else {
        None
    }
}

/// SWE-Lancer's later file has all splits in it, and a column that tells them apart.
pub fn keep_split(mut dataset: Dataset, split: &str) -> Result<Dataset> {
    let named: BTreeSet<_> = dataset.tasks.iter().filter_map(lancer::split_of).collect();
    if named.is_empty() || ["test", "all"].contains(&split) {
        return Ok(dataset);
    }
    if !named.contains(split) {
        let (name, known) = (&dataset.name, some_of(named, 5));
        return Err(Error::input(format!("{name} has no split `{split}`; give --split one of {known}, or drop it")));
    }
    dataset.tasks.retain(|task| lancer::split_of(task) == Some(split));
    Ok(dataset)
}

/// What a result depends on that a calibration does not, such as the image and the price. Empty for SWE-bench.
pub fn setup_key(task: &Task) -> String {
    task.family.as_ref().map_or_else(String::new, |family| {
        let listing = json!([task.content_key(), task.image, family.facts(task)]);
        blake3::hash(listing.to_string().as_bytes()).to_hex().to_string()
    })
}

/// Refuses, before any work, a run that could grade none of its tasks as asked.
pub fn check<'a>(tasks: impl IntoIterator<Item = &'a Task>, options: &Options) -> Result<()> {
    let for_swe_bench = [("--repair", options.repair), ("--strict", options.strict), ("--fast", options.fast)];
    for family in tasks.into_iter().filter_map(|task| task.family.as_ref()) {
        if let Some((option, _)) = for_swe_bench.iter().find(|(_, given)| *given) {
            return Err(Error::input(format!("{option} is for SWE-bench, not SWE-bench Pro or SWE-Lancer; drop it")));
        }
        if matches!(family, Family::Pro(pro) if pro.scripts.is_none()) {
            return Err(Error::input(pro::NO_SCRIPTS));
        }
    }
    Ok(())
}

/// Every expected test must be among those that passed. With `None` the run left no results.
fn verdict(task: &Task, passed: Option<&BTreeSet<String>>) -> Verdict {
    let sort = |names: &[String]| {
        let (success, failure) = names.iter().cloned().partition(|name| passed.is_some_and(|all| all.contains(name)));
        Tests { success, failure }
    };
    let (fail_to_pass, pass_to_pass) = (sort(&task.fail_to_pass), sort(&task.pass_to_pass));
    let resolved = passed.is_some() && fail_to_pass.failure.is_empty() && pass_to_pass.failure.is_empty();
    Verdict { valid_log: passed.is_some(), resolved, fail_to_pass, pass_to_pass }
}

/// Why a script stopped before the tests, if it did, with the last that it said.
fn stopped_early(execution: &Execution) -> Option<Fault> {
    let (reason, what) = match execution.ending {
        Ending::Exited(SETUP_FAILED) => (Reason::SetupFailed, "setting up the task in its image failed"),
        Ending::Exited(PATCH_REFUSED) => (Reason::PatchDidNotApply, "the patch does not apply"),
        _ => return None,
    };
    let output = execution.output.to_string();
    let last = output.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("no output");
    Some(Fault::new(reason, format!("{what}: {}", shortened(last, 300))))
}

/// A file that the script left, as text.
fn collected(execution: &Execution, path: &str) -> Option<String> {
    execution.files.get(path).map(ToString::to_string)
}
