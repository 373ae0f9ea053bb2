//! The scripts that run and read a task's tests, which come apart from its record.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::sandbox::Recipe;
use crate::base::Result;
use crate::base::decode::read_text;
use crate::task::Task;

#[derive(Serialize)]
pub struct Scripts {
    pub run: String,
    pub parser: String,
    /// The `ENV` lines of the build files, less that word.
    pub exports: Vec<String>,
    /// The same run as the sandbox does it, or else why it cannot.
    pub recipe: Result<Recipe, String>,
}

impl Scripts {
    pub fn read(folder: &Path, task: &Task, selection: &[String]) -> Result<Self, String> {
        let id = &task.instance_id;
        let (run, parser) = (text(folder.join(id).join("run_script.sh"))?, text(folder.join(id).join("parser.py"))?);
        let build_file = |kind: &str| text(folder.join(format!("../dockerfiles/{kind}_dockerfile/{id}/Dockerfile")));
        let build = format!("{}\n{}", build_file("base")?, build_file("instance")?);
        let exports = build.lines().filter_map(|line| line.trim().strip_prefix("ENV")).map(str::to_owned).collect();
        Ok(Self { recipe: Recipe::find(task, selection, &run, &build), run, parser, exports })
    }
}

/// Upstream's `run_scripts`, which is `named` or lies in it.
pub fn folder(named: &Path) -> PathBuf {
    Some(named.join("run_scripts")).filter(|inner| inner.is_dir()).unwrap_or_else(|| named.to_owned())
}

/// Upstream reads these in Python's text mode, so a checkout with CRLF endings works there.
fn text(path: PathBuf) -> Result<String, String> {
    read_text(&path).map(|text| text.replace("\r\n", "\n")).map_err(|error| {
        format!("{error}; --scripts-dir must have the task's scripts, and the `dockerfiles` folder beside it")
    })
}
