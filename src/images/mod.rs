//! Container images built on this machine, laid out as the official ones are.
//!
//! Packages are gathered on the host and unpacked by the scripts in `images/`, so a build needs no network inside.

mod build;
mod catalog;
mod conda;
mod context;
mod layer;
mod pack;
#[cfg(test)]
mod tests;
mod workshop;

pub use self::build::{Builder, Options};
pub use self::catalog::{Image, list, remove, unused_layers};
use crate::dataset::Task;
use crate::env::Environment;

pub const DEFAULT_BASE: &str = "docker.io/library/ubuntu:22.04";
/// Raise this when images that an earlier version built must no longer be used.
const FORMAT: u32 = 1;
/// No registry can be mistaken for the source of these.
const NAMESPACE: &str = "localhost/swegrade/";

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
