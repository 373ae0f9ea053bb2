//! One answer to grade, and the options that it is graded under.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::{BackendKind, Case, Outcome, SCHEMA, Tally, Timeout, container};
use crate::backend::Conditions;
use crate::family;
use crate::model::Generator;

/// Stored in `inputs.json`, from which `verify` repeats a run.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Options {
    /// `None` lets calibration choose.
    pub backend: Option<BackendKind>,
    pub only: Option<BackendKind>,
    pub timeout: Timeout,
    pub repair: bool,
    pub no_cache: bool,
    pub strict: bool,
    pub fast: bool,
    pub conditions: Conditions,
}

impl Options {
    /// All of the options that can change a result. Later options add to it only when set, so that older runs resume.
    fn key(&self) -> String {
        let Self { timeout, repair, no_cache, strict, fast, backend, conditions, only: _ } = self;
        let mut key = format!("{timeout} {repair} {no_cache} {}", *backend == Some(BackendKind::Oci));
        if *conditions != Conditions::default() {
            key += &format!(" {}", serde_json::json!(conditions));
        }
        key.extend([(strict, " strict"), (fast, " fast")].iter().filter(|(set, _)| **set).map(|(_, name)| *name));
        key
    }
}

/// One answer to grade.
pub struct Job {
    pub case: Arc<Case>,
    pub model: String,
    pub answer_id: String,
    pub patch: Patch,
}

pub enum Patch {
    Given(String),
    Asked { generator: Arc<Generator>, sample: usize },
}

impl Job {
    pub(crate) fn given(&self) -> Option<&str> {
        match &self.patch {
            Patch::Given(patch) => Some(patch),
            Patch::Asked { .. } => None,
        }
    }

    /// The result before anything has been found out.
    pub(crate) fn blank_outcome(&self, options: &Options) -> Outcome {
        let (task, environment) = (&self.case.task, self.case.environment());
        let task_key = self.case.setting.as_ref().map_or_else(|_| task.content_key(), |setting| setting.key.name());
        let task_key = task_key + &family::setup_key(task);
        let setup = format!("{task_key} {}{}", options.key(), container::setup_key(&self.case, options));
        Outcome {
            schema: SCHEMA,
            instance_id: task.instance_id.clone(),
            model: self.model.clone(),
            answer_id: self.answer_id.clone(),
            patch_sha256: sha256(self.given().unwrap_or_default()),
            fail_to_pass: Tally { total: task.fail_to_pass.len(), ..Tally::default() },
            pass_to_pass: Tally { total: task.pass_to_pass.len(), ..Tally::default() },
            repo: task.repo.clone(),
            version: task.version.clone(),
            difficulty: task.difficulty.clone(),
            created_at: task.created_at.clone(),
            python: environment.map(|environment| environment.python.to_string()),
            log_parser: container::parser(&self.case)
                .ok()
                .and_then(|it| serde_json::json!(it).as_str().map(Into::into)),
            facts: family::Facts::of(task),
            setup_key: blake3::hash(setup.as_bytes()).to_hex()[..16].to_owned(),
            ..Outcome::default()
        }
    }
}

pub(super) fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}
