//! What gold does on a testbed. It routes answers and tells whose fault a failure is, and never judges one.

mod measure;
mod table;
mod unpatched;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::measure::Measured;
pub(super) use self::measure::run_gold;
pub use self::table::Calibrated;
use super::LoadedTask;
use super::table::Table;
use crate::backend::About;
use crate::base::Result;
use crate::base::hash::short_hash;
use crate::env::Environment;
use crate::family::{InstallStep, TaskKey};
use crate::judge::witness::Habits;
use crate::store::{Bucket, Store};
use crate::task::Reason;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub gold_resolves: bool,
    /// Measured only on a stand-in.
    pub passes_without_fix: bool,
    /// Where work is not counted, gold's time in the same units.
    pub gold_ticks: u64,
    pub gold_gaps: BTreeSet<String>,
    /// Why gold fails, for people. Empty if it resolves.
    pub lacks: String,
    /// The reason that an answer gets for failing as gold does. On a stand-in none is run.
    pub excuse: Option<Reason>,
    /// If gold fails: the expected tests that it was seen to pass.
    pub passing: BTreeSet<String>,
    pub install: InstallStep,
    /// `None` until gold has been watched here, as for a row of a table.
    pub habits: Option<Habits>,
}

/// Everything that a baseline on a stand-in depends on.
pub struct Key {
    pub task: String,
    environment: String,
    runtime: String,
}

impl Key {
    pub(super) fn new(loaded: &LoadedTask, about: &About) -> Self {
        Self {
            task: short_hash(&loaded.key.content),
            environment: short_hash(loaded.environment().map(Environment::fingerprint).unwrap_or_default()),
            runtime: short_hash(about.runtime.as_deref().unwrap_or_default()),
        }
    }

    /// Without the runtime, as results have it. Stored runs resume by this, so its ending stays.
    pub fn name(&self) -> String {
        format!("{}-{}-1", self.task, self.environment)
    }

    /// The environment and the runtime together, as tables have them.
    pub fn setting(&self) -> String {
        short_hash(format!("{} {}", self.environment, self.runtime))
    }

    /// Its name in the cache.
    pub fn entry(&self) -> String {
        format!("{}-{}.json", self.name(), self.runtime)
    }
}

/// All that is known: what this machine measured, and behind it the table in the binary.
#[derive(Clone)]
pub struct Baselines {
    store: Option<Store>,
    shipped: Arc<Table<Calibrated>>,
}

impl Baselines {
    pub(super) fn open(store: &Store) -> Result<Self> {
        let shipped = Table::parse(table::SHIPPED, "the built-in calibration table")?;
        Ok(Self { store: Some(store.clone()), shipped: Arc::new(shipped) })
    }

    /// Only what every machine knows.
    pub(super) fn shipped(&self) -> Self {
        Self { store: None, ..self.clone() }
    }

    pub fn recall(&self, key: &Key) -> Option<Baseline> {
        self.measured_here(&key.entry()).or_else(|| self.shipped.baseline(key))
    }

    /// A damaged entry reads as none, and is measured again.
    pub fn measured_here(&self, entry: &str) -> Option<Baseline> {
        serde_json::from_slice(&self.store.as_ref()?.read(Bucket::Calibrations, entry)?).ok()
    }

    pub(super) fn former_ticks(&self, key: &TaskKey) -> Option<u64> {
        self.shipped.get(&short_hash(&key.content)).map(|row| row.baseline.gold_ticks)
    }
}
