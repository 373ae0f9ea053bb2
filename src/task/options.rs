//! What the user may vary about grading.

use serde::{Deserialize, Serialize};
use std::time::Duration;

use super::{TimeLimit, Timeout};
use crate::base::limits::Limits;

/// Stored in `inputs.json`, from which `verify` repeats a run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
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
    /// Whether more answers to the task are likely to follow. It changes no result.
    #[serde(skip)]
    pub expects_more: bool,
}

impl Options {
    /// All of the options that can change a result. Later options add to it only when set, so that older runs resume.
    pub fn key(&self) -> String {
        let Self { timeout, repair, no_cache, strict, fast, backend, conditions, only: _, expects_more: _ } = self;
        let mut key = format!("{timeout} {repair} {no_cache} {}", *backend == Some(BackendKind::Oci));
        if *conditions != Conditions::default() {
            key += &format!(" {}", serde_json::json!(conditions));
        }
        key.extend([(strict, " strict"), (fast, " fast")].iter().filter(|(set, _)| **set).map(|(_, name)| *name));
        key
    }

    /// The flag of the first mode that is set. Not every family allows them.
    pub fn mode(&self) -> Option<&'static str> {
        let modes = [("--repair", self.repair), ("--strict", self.strict), ("--fast", self.fast)];
        modes.into_iter().find_map(|(flag, is_set)| is_set.then_some(flag))
    }

    pub fn terms(&self, limit: TimeLimit) -> Terms {
        Terms {
            limit,
            conditions: self.conditions,
            may_reuse: !self.no_cache,
            expects_more: self.expects_more,
            backstop: None,
        }
    }
}

/// What the user may vary about a run, apart from its time limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    /// Varies the hash seed, randomness and the thread schedule.
    pub seed: u64,
    pub limits: Limits,
    /// Lets a container reach the network. The sandbox never does.
    pub allow_network: bool,
    /// The user named the usual limit on memory, so a benchmark's own must not take its place.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keeps_usual_memory: bool,
}

/// What one run is held to.
#[derive(Debug, Clone, Copy)]
pub struct Terms {
    pub limit: TimeLimit,
    pub conditions: Conditions,
    /// Whether an equal run in the cache will do.
    pub may_reuse: bool,
    /// Whether the start of the run is worth keeping for the task's later answers.
    pub expects_more: bool,
    /// The processor time at which the sandbox stops a run, if not what follows from `limit`.
    pub backstop: Option<Duration>,
}

/// The sandbox or a container, by the words of `--backend` and `--only`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BackendKind {
    Wasm,
    Oci,
}

impl BackendKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Wasm => "wasm",
            Self::Oci => "oci",
        }
    }
}
