//! A task, with what is known about where it can run.

use std::sync::Arc;

use tokio::sync::OnceCell;

use super::calibration::Key;
use super::{Calibration, Calibrations, Fault};
use crate::backend::wasm::TICKS_PER_SECOND;
use crate::dataset::Task;
use crate::env::Environment;
use crate::error::{Error, Result};
use crate::family::Family;

/// Rough figures for ordering work and telling the time left.
const STARTUP_SECONDS: f64 = 0.5;
const UNMEASURED_SECONDS: f64 = 3.0;
const UNMEASURED_SECONDS_PER_TEST: f64 = 0.05;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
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

pub enum Route<'a> {
    Wasm(&'a Calibration),
    /// With the reason, as a clause.
    Container(String),
    /// Only calibration can tell.
    Unmeasured,
    /// The record's own description of its environment is at fault.
    Invalid(&'a str),
    /// An answer is only compared with the right one. This counts as wasm, since it needs no container.
    Nowhere,
}

impl Route<'_> {
    /// Why the task does not run on wasm, if that is known.
    pub fn lacks(&self) -> Option<&str> {
        match self {
            Self::Container(why) => Some(why),
            Self::Invalid(why) => Some(why),
            Self::Wasm(_) | Self::Unmeasured | Self::Nowhere => None,
        }
    }

    pub fn backend(&self) -> Option<BackendKind> {
        match self {
            Self::Wasm(_) | Self::Nowhere => Some(BackendKind::Wasm),
            Self::Container(_) => Some(BackendKind::Oci),
            Self::Unmeasured | Self::Invalid(_) => None,
        }
    }
}

/// A task's environment and the key of its calibration.
pub(crate) struct Setting {
    pub environment: Environment,
    pub key: Key,
}

/// Shared by all answers to one task, so that it is calibrated once.
pub struct Case {
    pub task: Task,
    /// An error if no environment is known for the task.
    pub(crate) setting: Result<Arc<Setting>>,
    pub(crate) calibration: OnceCell<Result<Calibration, Fault>>,
    former_ticks: Option<u64>,
    /// For the benchmarks of `family`.
    pub(super) container_gold: OnceCell<super::benchmark::Gold>,
}

impl Case {
    pub fn new(task: Task, calibrations: &Calibrations) -> Self {
        let setting = Environment::of(&task)
            .map(|environment| Arc::new(Setting { key: Key::new(&task, &environment), environment }));
        let key = setting.as_ref().ok().map(|setting| &setting.key);
        let calibration = OnceCell::new_with(key.and_then(|key| calibrations.get(key)).map(Ok));
        let former_ticks = key.and_then(|key| calibrations.former_ticks(key));
        Self { task, setting, calibration, former_ticks, container_gold: OnceCell::new() }
    }

    /// The same task with `calibration` in place of what was known.
    pub(crate) fn knowing(&self, calibration: Option<Calibration>) -> Self {
        Self {
            task: self.task.clone(),
            setting: self.setting.clone(),
            calibration: OnceCell::new_with(calibration.map(Ok)),
            former_ticks: self.ticks(),
            container_gold: OnceCell::new(),
        }
    }

    pub fn environment(&self) -> Option<&Environment> {
        self.setting.as_ref().ok().map(|setting| &setting.environment)
    }

    pub fn calibration(&self) -> Option<&Calibration> {
        self.calibration.get()?.as_ref().ok()
    }

    /// The setting, unless it is plain without running anything that the sandbox cannot serve it.
    pub(crate) fn sandbox_setting(&self) -> Result<&Arc<Setting>, String> {
        let setting = self.setting.as_ref().map_err(ToString::to_string)?;
        setting
            .environment
            .needs_native
            .as_ref()
            .map_or(Ok(setting), |native| Err(format!("the sandbox lacks {native}")))
    }

    pub fn route(&self) -> Route<'_> {
        if let Some(route) = self.task.family.as_ref().and_then(Family::route) {
            return route;
        }
        if let Err(Error::Input(why)) = &self.setting {
            return Route::Invalid(why);
        }
        match (self.sandbox_setting(), self.calibration()) {
            (Err(why), _) => Route::Container(why),
            (Ok(_), Some(calibration)) if calibration.gold_resolves => Route::Wasm(calibration),
            (Ok(_), Some(calibration)) => Route::Container(calibration.lacks.clone()),
            (Ok(_), None) => Route::Unmeasured,
        }
    }

    /// False only once it is known that the task goes to another backend than `wanted`.
    pub fn may_be_routed_to(&self, wanted: Option<BackendKind>) -> bool {
        wanted.zip(self.route().backend()).is_none_or(|(wanted, routed)| wanted == routed)
    }

    /// Whether grading an answer would run anything in the sandbox.
    pub fn uses_sandbox(&self) -> bool {
        matches!(self.route(), Route::Wasm(_) | Route::Unmeasured)
    }

    /// The expected seconds of one run of the tests.
    pub fn cost(&self) -> f64 {
        match self.ticks() {
            Some(ticks) => STARTUP_SECONDS + ticks as f64 / TICKS_PER_SECOND as f64,
            None => {
                let tests = self.task.fail_to_pass.len() + self.task.pass_to_pass.len();
                UNMEASURED_SECONDS + UNMEASURED_SECONDS_PER_TEST * tests as f64
            }
        }
    }

    fn ticks(&self) -> Option<u64> {
        self.calibration().map(|calibration| calibration.gold_ticks).or(self.former_ticks)
    }
}
