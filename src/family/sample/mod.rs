//! The bundled sample: a few tasks, each with an answer, that need neither GitHub nor Docker.

use serde::Deserialize;

use super::{Dataset, swe_bench};
use crate::base::hash::sha256;
use crate::base::{Context, Result};
use crate::env::sample_project;
use crate::task::{Answer, StatedEnvironment, Task};

const MODEL: &str = "sample-model";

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

pub fn dataset() -> Result<Dataset> {
    let tasks_of = |project: Project| {
        project.task.into_iter().map(move |entry| Task {
            instance_id: entry.instance_id,
            repo: project.repo.clone(),
            version: project.version.clone(),
            base_commit: if project.environment.source_release.is_some() {
                String::new()
            } else {
                sample_project::commit()
            },
            patch: entry.patch,
            test_patch: entry.test_patch,
            problem_statement: entry.problem_statement,
            fail_to_pass: entry.fail_to_pass.into(),
            pass_to_pass: entry.pass_to_pass.into(),
            log_parser: Some(project.log_parser.clone()),
            environment: Some(project.environment.clone()),
            ..Task::default()
        })
    };
    let tasks: Vec<_> = projects()?.into_iter().flat_map(tasks_of).collect();
    let sha256 = sha256(serde_json::to_vec(&tasks).context("hashing the sample")?);
    Ok(Dataset {
        name: "sample".into(),
        revision: None,
        sha256,
        rules: tasks.into_iter().map(swe_bench::rules).collect(),
    })
}

pub fn answers() -> Result<Vec<Answer>> {
    let entries = projects()?.into_iter().flat_map(|project| project.task);
    Ok(entries.map(|entry| Answer::new(entry.instance_id, MODEL, entry.answer)).collect())
}

fn projects() -> Result<Vec<Project>> {
    Ok(toml::from_str::<Sample>(include_str!("tasks.toml")).context("reading the sample")?.project)
}
