//! Real tasks, answers and trees, for tests.

use std::path::{Path, PathBuf};

use super::shared_data;
use crate::base::Result;
use crate::env::Environment;
use crate::family::{self, Dataset, LoadOptions};
use crate::store::Store;
use crate::task::{Answer, Task};
use crate::tree::Tree;

/// The user's own cache, so that tests build each runtime once and share it with the command.
pub fn shared_store() -> Store {
    let mut store = Store::open(std::env::var_os("SWEGRADE_CACHE").map(PathBuf::from), false).unwrap();
    store.mirrors = std::env::var_os("SWEGRADE_MIRRORS").map(PathBuf::from);
    store
}

pub fn dataset(path: &Path) -> Result<Dataset> {
    family::load(&shared_store(), path.to_str().unwrap(), &LoadOptions::of_split("test"))
}

pub fn tasks(path: &Path) -> Result<Vec<Task>> {
    Ok(dataset(path)?.tasks().cloned().collect())
}

pub fn shared_tasks(path: &str) -> Option<Vec<Task>> {
    Some(tasks(&shared_data(path)?).unwrap())
}

/// The tasks of Verified and Lite, in the shape that carries the official script.
pub fn official_tasks() -> Option<Vec<Task>> {
    Some([shared_tasks("swebench/verified.v5.parquet")?, shared_tasks("swebench/lite.v5.parquet")?].concat())
}

pub fn answers(path: &Path, tasks: &[Task]) -> Vec<Answer> {
    family::predictions::load(path, &Vec::from_iter(tasks.iter().map(|task| task.instance_id.as_str())), &[])
        .unwrap()
        .answers
}

pub fn checkout(task: &Task) -> Tree {
    Environment::of(task).unwrap().checkout(&shared_store(), task).unwrap()
}
