//! From one of Pro's records to a task.

use std::sync::Arc;

use super::ProTask;
use super::sandbox::Recipe;
use super::scripts::{self, Scripts};
use crate::base::Result;
use crate::family::LoadOptions;
use crate::records::json::Fields;
use crate::records::{check_name, label, structure};
use crate::task::Task;

pub const COLUMNS: [&str; 7] = [
    "repo_language",
    "requirements",
    "interface",
    "before_repo_set_cmd",
    "selected_test_files_to_run",
    "dockerhub_tag",
    "docker_image",
];
const IMAGES: &str = "jefzda/sweap-images";
const LONGEST_TAG: usize = 128;

pub fn read(key: Option<String>, fields: &mut Fields, with: &LoadOptions) -> Result<ProTask, String> {
    let instance_id = fields.instance_id(key)?;
    check_name("instance_id", &instance_id, false)?;
    if let Some(image) = label(fields, "docker_image")?.filter(|image| !image.contains(IMAGES)) {
        return Err(format!(
            "its `docker_image` is {image:?}, so this is a task of SWE-bench Pro V2, which has other scripts and \
             is not supported. Use the 731 tasks of V1, as the dataset `pro` does."
        ));
    }
    let mut required = |name: &str| label(fields, name)?.ok_or_else(|| fields.lacks(name));
    let (repo, base_commit, setup) = (required("repo")?, required("base_commit")?, required("before_repo_set_cmd")?);
    check_name("repo", &repo, true)?;
    check_name("base_commit", &base_commit, true)?;
    let mut list = |name: &str| {
        structure::<Vec<String>>(fields, name)?.ok_or_else(|| format!("{}. Write [] for none.", fields.lacks(name)))
    };
    let (fail_to_pass, pass_to_pass) = (list("fail_to_pass")?, list("pass_to_pass")?);
    let selection = list("selected_test_files_to_run")?;
    let tag = label(fields, "dockerhub_tag")?.unwrap_or_else(|| image_tag(&repo, &instance_id));
    let mut task = Task {
        image: label(fields, "image")?.or_else(|| Some(format!("{IMAGES}:{tag}"))),
        patch: fields.text("patch")?.unwrap_or_default(),
        test_patch: fields.text("test_patch")?.unwrap_or_default(),
        problem_statement: statement(fields)?,
        instance_id,
        repo,
        base_commit,
        fail_to_pass: fail_to_pass.into(),
        pass_to_pass: pass_to_pass.into(),
        ..Task::default()
    };
    let scripts = with.scripts_dir.as_ref().map(|named| Scripts::read(&scripts::folder(named), &task, &selection));
    task.environment = scripts.iter().flatten().flat_map(|scripts| &scripts.recipe).map(Recipe::environment).next();
    Ok(ProTask {
        task: Arc::new(task),
        language: label(fields, "repo_language")?.unwrap_or_else(|| "unknown".to_owned()),
        selection,
        checkout_tests: setup.lines().next_back().unwrap_or_default().to_owned(),
        scripts,
    })
}

/// The rule for records from before they had a `dockerhub_tag`.
pub fn image_tag(repo: &str, id: &str) -> String {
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
