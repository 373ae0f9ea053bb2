//! One answer to grade, and its result before anything has been found out.

use std::sync::Arc;

use bstr::BString;

use super::LoadedTask;
use super::baseline::Key;
use crate::backend::About;
use crate::base::Error;
use crate::base::hash::{sha256, short_hash};
use crate::env::Environment;
use crate::model::Generator;
use crate::results::RunFolder;
use crate::task::Timeout;
use crate::task::{Answer, BackendKind, Options, Outcome, SCHEMA, Tally};

pub struct Job {
    pub loaded: Arc<LoadedTask>,
    pub model: String,
    pub answer_id: String,
    pub patch: AnswerSource,
}

pub enum AnswerSource {
    Given(BString),
    /// With what is wrong with its record.
    Unreadable(String),
    Asked {
        generator: Arc<Generator>,
        sample: usize,
    },
}

impl From<Answer> for AnswerSource {
    fn from(answer: Answer) -> Self {
        answer.flaw.map_or(Self::Given(answer.patch), Self::Unreadable)
    }
}

impl Job {
    pub fn given(&self) -> Option<&[u8]> {
        match &self.patch {
            AnswerSource::Given(patch) => Some(patch),
            AnswerSource::Unreadable(_) => Some(&[]),
            AnswerSource::Asked { .. } => None,
        }
    }

    pub fn has_no_patch(&self) -> bool {
        self.given().is_some_and(<[u8]>::is_empty)
    }

    pub fn instance_id(&self) -> &str {
        &self.loaded.task.instance_id
    }

    /// Where its files go, below the run's folder.
    pub fn log_dir(&self) -> String {
        RunFolder::log_dir(&self.model, self.instance_id(), &self.answer_id)
    }

    /// Whether its tests will run in the sandbox, as far as is known yet.
    pub fn runs_in_sandbox(&self, options: &Options) -> bool {
        !self.has_no_patch() && options.backend != Some(BackendKind::Oci) && self.loaded.uses_sandbox()
    }

    /// The result of an answer that was lost to our own trouble.
    pub fn lost(&self, options: &Options, error: Error) -> Outcome {
        let mut outcome = self.blank_outcome(options);
        outcome.conclude(Some(error.into()));
        outcome
    }

    /// Stored runs resume by this, so it must stay as it is.
    fn setup_key(&self, options: &Options) -> String {
        let LoadedTask { task, key, .. } = &*self.loaded;
        let known = self.loaded.environment().map(|_| Key::new(&self.loaded, &About::default()).name());
        let (known, listing) = (known.as_ref().unwrap_or(&key.content), key.listing.as_deref().unwrap_or_default());
        let mut setup = format!("{known}{listing} {}", options.key());
        // A task's key leaves these out, and only a container's result or a repaired script's depends on them.
        let own = (&task.image, &task.eval_script);
        let may_matter = |it: &Environment| it.spec.needs_native.is_some() || it.repairs.digest().is_some();
        let may_matter = self.loaded.environment().is_some_and(may_matter);
        if (options.backend == Some(BackendKind::Oci) || may_matter || self.loaded.runtime().is_none())
            && own != (&None, &None)
        {
            setup += &format!(" {own:?}");
        }
        short_hash(setup)
    }

    /// Whether an earlier result was made as `options` would make it. Before the witness, the official
    /// limit was the default.
    pub fn was_set_up_alike(&self, earlier: &Outcome, options: &Options) -> bool {
        let official = Options { timeout: Timeout::OFFICIAL, ..options.clone() };
        earlier.setup_key == self.setup_key(options)
            || (earlier.witnessed.is_none()
                && options.timeout == Timeout::Auto
                && earlier.setup_key == self.setup_key(&official))
    }

    pub fn blank_outcome(&self, options: &Options) -> Outcome {
        let (task, environment) = (&self.loaded.task, self.loaded.environment());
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
            log_parser: self.loaded.log_parser().and_then(|it| serde_json::json!(it).as_str().map(Into::into)),
            facts: self.loaded.rules.facts(),
            setup_key: self.setup_key(options),
            witnessed: Some(self.loaded.rules.parser().is_some()),
            ..Outcome::default()
        }
    }
}
