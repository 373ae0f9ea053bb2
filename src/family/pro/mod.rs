//! SWE-bench Pro: its records, and the scripts that come apart from them.

mod container;
pub mod sandbox;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[cfg(test)]
pub(super) use self::container::rule;
pub use self::container::without_binary_files;
use self::sandbox::Recipe;
use super::Family;
use crate::dataset::json::Fields;
use crate::dataset::record::{check_name, label, structure};
use crate::dataset::{Dataset, Task, file};
use crate::error::{Error, Result};
use crate::run::Route;

pub const COLUMNS: [&str; 6] = [
    "repo_language",
    "requirements",
    "interface",
    "before_repo_set_cmd",
    "selected_test_files_to_run",
    "dockerhub_tag",
];
pub const NO_SCRIPTS: &str = "SWE-bench Pro's tasks are graded by scripts that are not in its records; clone \
    scaleapi/SWE-bench_Pro-os, and pass its run_scripts folder as --scripts-dir";
const IMAGES: &str = "jefzda/sweap-images";
const LONGEST_TAG: usize = 128;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pro {
    pub language: String,
    /// What the run script is given: files, or for Go the names of tests.
    selection: Vec<String>,
    /// The shell line that puts the hidden tests in place.
    checkout_tests: String,
    /// `None` until a folder is named; an error if the task's are not in it.
    pub scripts: Option<Result<Scripts, String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scripts {
    run: String,
    parser: String,
    /// The `ENV` lines of the build files, less that word.
    exports: Vec<String>,
    /// The same run as the sandbox does it, or else why it cannot.
    recipe: Result<Recipe, String>,
}

pub fn read(key: Option<String>, fields: &mut Fields) -> Result<Task, String> {
    let instance_id = fields.instance_id(key)?;
    check_name("instance_id", &instance_id, false)?;
    let mut required = |name: &str| label(fields, name)?.ok_or_else(|| fields.lacks(name));
    let (repo, base_commit, setup) = (required("repo")?, required("base_commit")?, required("before_repo_set_cmd")?);
    check_name("repo", &repo, true)?;
    check_name("base_commit", &base_commit, true)?;
    let mut list = |name: &str| {
        structure::<Vec<String>>(fields, name)?.ok_or_else(|| format!("{}. Write [] for none.", fields.lacks(name)))
    };
    let (fail_to_pass, pass_to_pass) = (list("fail_to_pass")?, list("pass_to_pass")?);
    let pro = Pro {
        selection: list("selected_test_files_to_run")?,
        language: label(fields, "repo_language")?.unwrap_or_else(|| "unknown".to_owned()),
        checkout_tests: setup.lines().next_back().unwrap_or_default().to_owned(),
        scripts: None,
    };
    let tag = label(fields, "dockerhub_tag")?.unwrap_or_else(|| image_tag(&repo, &instance_id));
    Ok(Task {
        image: label(fields, "image")?.or_else(|| Some(format!("{IMAGES}:{tag}"))),
        patch: fields.text("patch")?.unwrap_or_default(),
        test_patch: fields.text("test_patch")?.unwrap_or_default(),
        problem_statement: statement(fields)?,
        family: Some(Family::Pro(Box::new(pro))),
        instance_id,
        repo,
        base_commit,
        fail_to_pass,
        pass_to_pass,
        ..Task::default()
    })
}

/// The rule for records from before they had a `dockerhub_tag`.
pub(super) fn image_tag(repo: &str, id: &str) -> String {
    let project = repo.to_lowercase().replace('/', ".").replace("element-hq.element-web", "element-hq.element");
    let id = id.strip_prefix("instance_").unwrap_or(id);
    format!("{project}-{}", id.strip_suffix("-vnan").unwrap_or(id)).chars().take(LONGEST_TAG).collect()
}

/// All the prose that a model is meant to see. Some of it is published with a second layer of JSON quoting.
fn statement(fields: &mut Fields) -> Result<String, String> {
    let mut parts = Vec::new();
    for (heading, name) in
        [("", "problem_statement"), ("Requirements:\n", "requirements"), ("Interface:\n", "interface")]
    {
        let text = label(fields, name)?.map(|text| serde_json::from_str::<String>(&text).unwrap_or(text));
        parts.extend(text.map(|text| format!("{heading}{}", text.trim())));
    }
    Ok(parts.join("\n\n"))
}

impl Pro {
    pub(super) fn route(&self) -> Option<Route<'_>> {
        match &self.scripts {
            None => Some(Route::Invalid(NO_SCRIPTS)),
            Some(Err(why)) => Some(Route::Invalid(why)),
            Some(Ok(scripts)) => scripts.recipe.as_ref().err().cloned().map(Route::Container),
        }
    }

    pub(super) fn content(&self) -> Value {
        json!([self.selection, self.checkout_tests, self.scripts])
    }

    pub(super) fn record(&self, task: &Task) -> Value {
        json!({
            "instance_id": task.instance_id,
            "repo": task.repo,
            "repo_language": self.language,
            "base_commit": task.base_commit,
            "patch": task.patch,
            "test_patch": task.test_patch,
            "problem_statement": task.problem_statement,
            "fail_to_pass": task.fail_to_pass,
            "pass_to_pass": task.pass_to_pass,
            "selected_test_files_to_run": self.selection,
            "before_repo_set_cmd": self.checkout_tests,
            "image": task.image,
        })
    }

    fn scripts(&self) -> Result<&Scripts> {
        self.scripts.as_ref().ok_or_else(|| Error::input(NO_SCRIPTS))?.as_ref().map_err(Error::input)
    }
}

/// Gives each of Pro's tasks its scripts from `folder`, which is upstream's `run_scripts` or the folder above it.
pub fn attach_scripts(mut dataset: Dataset, folder: Option<&Path>) -> Result<Dataset> {
    let Some(named) = folder else { return Ok(dataset) };
    let folder = Some(named.join("run_scripts")).filter(|inner| inner.is_dir()).unwrap_or_else(|| named.to_owned());
    let is_pro = |task: &&Task| matches!(task.family, Some(Family::Pro(_)));
    let Some(first) = dataset.tasks.iter().find(is_pro) else {
        return Err(Error::input(format!(
            "--scripts-dir is for SWE-bench Pro, which {} is not; drop it",
            dataset.name
        )));
    };
    if !dataset.tasks.iter().any(|task| folder.join(&task.instance_id).is_dir()) {
        return Err(Error::input(format!(
            "{} has a folder for none of the tasks, such as {}; pass the run_scripts folder of \
             scaleapi/SWE-bench_Pro-os as --scripts-dir",
            named.display(),
            first.instance_id
        )));
    }
    for task in &mut dataset.tasks {
        let Some(Family::Pro(pro)) = &task.family else { continue };
        let scripts = Scripts::read(&folder, task, &pro.selection);
        task.environment = scripts.as_ref().ok().and_then(|it| it.recipe.as_ref().ok()).map(Recipe::environment);
        if let Some(Family::Pro(pro)) = &mut task.family {
            pro.scripts = Some(scripts);
        }
    }
    Ok(dataset)
}

impl Scripts {
    fn read(folder: &Path, task: &Task, selection: &[String]) -> Result<Self, String> {
        let id = &task.instance_id;
        let (run, parser) = (text(folder.join(id).join("run_script.sh"))?, text(folder.join(id).join("parser.py"))?);
        let build_file = |kind: &str| text(folder.join(format!("../dockerfiles/{kind}_dockerfile/{id}/Dockerfile")));
        let build = format!("{}\n{}", build_file("base")?, build_file("instance")?);
        let exports = build.lines().filter_map(|line| line.trim().strip_prefix("ENV")).map(str::to_owned).collect();
        Ok(Self { recipe: Recipe::find(task, selection, &run, &build), run, parser, exports })
    }
}

/// Upstream reads these in Python's text mode, so a checkout with CRLF endings works there.
fn text(path: PathBuf) -> Result<String, String> {
    let content = fs_err::read(&path).map_err(|error| {
        format!("{error}; --scripts-dir must have the task's scripts, and the `dockerfiles` folder beside it")
    })?;
    let text = file::decode(content).map_err(|cause| format!("{}: {cause}", path.display()))?;
    Ok(text.replace("\r\n", "\n"))
}
