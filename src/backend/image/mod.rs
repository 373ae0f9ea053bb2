//! The names of tasks' images, and the recipes for those that are built here, laid out as the official ones are.
//!
//! Packages are gathered on the host and unpacked by the scripts in `images/`, so a build needs no network inside.

mod conda;
pub mod context;
pub mod layer;
#[cfg(test)]
mod tests;

use super::{About, Form, Needs};
use crate::env::Environment;
use crate::task::Task;

pub const DEFAULT_BASE: &str = "docker.io/library/ubuntu:22.04";
/// Raise this when images that an earlier version built must no longer be used.
const FORMAT: u32 = 1;
/// No registry can be mistaken for the source of these.
pub const NAMESPACE: &str = "localhost/swegrade/";

impl Needs {
    /// The image that would be pulled: the record's, or else the official one.
    pub fn published_image(&self) -> Option<String> {
        self.task.image.clone().or_else(|| self.official_image())
    }

    /// An image has the task's official Python, unless it is one of the family's own.
    pub fn about_image(&self) -> About {
        let environment = self.environment.as_ref().ok().filter(|_| self.may_build_image);
        About { form: Form::Script, python: environment.map(|it| it.python), runtime: None }
    }

    pub fn official_image(&self) -> Option<String> {
        official_name(&self.task, self.environment.as_ref().ok()?)
    }

    pub fn local_image(&self) -> Option<String> {
        Some(local_name(&self.task, self.environment.as_ref().ok().filter(|_| self.may_build_image)?))
    }
}

/// The name under which the SWE-bench project publishes the task's image.
pub fn official_name(task: &Task, environment: &Environment) -> Option<String> {
    let id = task.instance_id.to_lowercase().replace("__", "_1776_");
    (!environment.stated).then(|| format!("swebench/sweb.eval.x86_64.{id}:latest"))
}

/// The tag of the task's locally built image. It changes with the tree and with the packages.
pub fn local_name(task: &Task, environment: &Environment) -> String {
    let contents = environment.image_contents(task).ok();
    let facts = (FORMAT, &task.instance_id, &task.repo, &task.version, &task.base_commit, environment.fingerprint());
    let lower_case = task.instance_id.to_ascii_lowercase();
    let words: Vec<_> = lower_case.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
    let readable: String = format!("task-{}", words.join("-")).chars().take(128).collect();
    let hash = short_hash(&(facts, contents.as_ref().map(layer::inputs_of)));
    format!("{NAMESPACE}{}:{hash}", readable.trim_end_matches('-'))
}

fn short_hash(facts: &impl serde::Serialize) -> String {
    blake3::hash(&serde_json::to_vec(facts).unwrap_or_default()).to_hex()[..16].to_owned()
}
