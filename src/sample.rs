//! The bundled sample: a few tasks, each with an answer, that need neither GitHub nor Docker.

use serde::Deserialize;

use crate::answer::Answer;
use crate::dataset::{StatedEnvironment, Task};
use crate::error::{Context, Result};
use crate::store::{Bucket, Source, Store, archive};
use crate::tree::File;

const MODEL: &str = "sample-model";
const TOY_PROJECT: [(&str, &str); 2] = [
    ("durations.py", include_str!("../sample/project/durations.py")),
    ("tests/test_durations.py", include_str!("../sample/project/tests/test_durations.py")),
];

#[derive(Deserialize)]
struct Sample {
    project: Vec<Project>,
}

#[derive(Deserialize)]
struct Project {
    repo: String,
    version: String,
    log_parser: String,
    environment: StatedEnvironment,
    task: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    instance_id: String,
    problem_statement: String,
    fail_to_pass: Vec<String>,
    pass_to_pass: Vec<String>,
    patch: String,
    test_patch: String,
    answer: String,
}

pub fn tasks() -> Result<Vec<Task>> {
    let tasks_of = |project: Project| {
        project.task.into_iter().map(move |entry| Task {
            instance_id: entry.instance_id,
            repo: project.repo.clone(),
            version: project.version.clone(),
            base_commit: if project.environment.source_release.is_some() { String::new() } else { toy_commit() },
            patch: entry.patch,
            test_patch: entry.test_patch,
            problem_statement: entry.problem_statement,
            fail_to_pass: entry.fail_to_pass,
            pass_to_pass: entry.pass_to_pass,
            log_parser: Some(project.log_parser.clone()),
            environment: Some(project.environment.clone()),
            ..Task::default()
        })
    };
    Ok(projects()?.into_iter().flat_map(tasks_of).collect())
}

pub fn answers() -> Result<Vec<Answer>> {
    let entries = projects()?.into_iter().flat_map(|project| project.task);
    Ok(entries
        .map(|entry| Answer { instance_id: entry.instance_id, model: MODEL.into(), patch: entry.answer })
        .collect())
}

/// The toy project's tree, if that is what `task` is about.
pub fn project(store: &Store, task: &Task) -> Result<Option<Source>> {
    if task.base_commit != toy_commit() {
        return Ok(None);
    }
    let files = TOY_PROJECT.into_iter().map(|(path, text)| (path.into(), File::regular(text))).collect();
    let entry = format!("releases/sample-{}", task.base_commit);
    Ok(Some(Source::Archive(store.get_or_make(Bucket::Repositories, &entry, || archive::encode(&files))?)))
}

/// Stands for a commit id, so that a task's content key follows the project's files.
fn toy_commit() -> String {
    let content: Vec<_> = TOY_PROJECT.into_iter().flat_map(|(path, text)| [path, text]).collect();
    hex::encode(&blake3::hash(content.join("\0").as_bytes()).as_bytes()[..20])
}

fn projects() -> Result<Vec<Project>> {
    Ok(toml::from_str::<Sample>(include_str!("../sample/tasks.toml")).context("reading the sample")?.project)
}
