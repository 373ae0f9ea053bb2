//! A task, with what is known about where it can run.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Baseline;
use super::baseline::{Baselines, Key};
use crate::backend::{About, Executor, Needs, Role};
use crate::base::{Result, locked};
use crate::env::Environment;
use crate::family::TestRun;
use crate::family::{Rules, TaskKey};
use crate::judge::Parser;
use crate::task::{BackendKind, Fault, Reason, TICKS_PER_SECOND, Task};

/// Rough figures for ordering work and telling the time left.
const STARTUP_SECONDS: f64 = 0.5;
const UNMEASURED_SECONDS: f64 = 3.0;
const UNMEASURED_SECONDS_PER_TEST: f64 = 0.05;

const EXPECTS_NOTHING: &str =
    "the record expects no test to pass, so any patch would resolve it; fill in FAIL_TO_PASS or PASS_TO_PASS";

pub enum Route {
    /// Gold resolves the task on a stand-in.
    Sandbox(Arc<Baseline>),
    /// With the reason, as a clause.
    Container(String),
    /// Only calibration can tell.
    Unmeasured,
    /// The record itself is at fault.
    Invalid(String),
    /// An answer is only compared with the right one. This counts as wasm, since it needs no container.
    Nowhere,
}

impl Route {
    /// Why the task does not run on wasm, if that is known.
    pub fn lacks(&self) -> Option<&str> {
        match self {
            Self::Container(why) | Self::Invalid(why) => Some(why),
            Self::Sandbox(_) | Self::Unmeasured | Self::Nowhere => None,
        }
    }

    pub fn backend(&self) -> Option<BackendKind> {
        match self {
            Self::Sandbox(_) | Self::Nowhere => Some(BackendKind::Wasm),
            Self::Container(_) => Some(BackendKind::Oci),
            Self::Unmeasured | Self::Invalid(_) => None,
        }
    }
}

type Known = Result<Arc<Baseline>, Fault>;

/// One executor, as it concerns one task.
pub(super) struct Place {
    pub executor: Arc<dyn Executor>,
    /// Or else what it lacks for the task.
    pub about: Result<About, String>,
    /// The last baseline that was asked for here, and its name.
    pub known: Mutex<Option<(String, Known)>>,
    /// Held while gold runs, so that the task's answers share that run.
    pub turn: tokio::sync::Mutex<()>,
    /// The processor time of gold's run, once this process has measured it.
    pub gold_time: Mutex<Option<Duration>>,
}

impl Place {
    pub fn is_stand_in(&self) -> bool {
        self.executor.role() == Role::StandIn
    }

    pub fn note_time_of(&self, gold: &TestRun) {
        if !gold.execution.cached {
            *locked(&self.gold_time) = Some(gold.execution.processor_time);
        }
    }

    pub fn baseline(&self) -> Option<Arc<Baseline>> {
        locked(&self.known).as_ref()?.1.clone().ok()
    }
}

/// Shared by all answers to one task, so that gold is run once.
pub struct LoadedTask {
    pub task: Arc<Task>,
    pub rules: Arc<dyn Rules>,
    pub key: TaskKey,
    pub(super) needs: Result<Option<Needs>, String>,
    pub(super) places: Vec<Place>,
    /// Gold's cost by the shipped table, even if that row is out of date. Good enough to order work by.
    former_ticks: Option<u64>,
}

impl LoadedTask {
    pub(super) fn new(rules: Arc<dyn Rules>, executors: &[Arc<dyn Executor>], baselines: &Baselines) -> Self {
        let (task, key, needs) = (rules.task().clone(), rules.key(), rules.needs());
        let place = |executor: &Arc<dyn Executor>| {
            let about = executor.serves(needs.as_ref().ok()?.as_ref()?);
            let (known, turn, gold_time) = Default::default();
            Some(Place { executor: executor.clone(), about, known, turn, gold_time })
        };
        let (places, former_ticks) = (executors.iter().filter_map(place).collect(), baselines.former_ticks(&key));
        let loaded = Self { task, rules, key, needs, places, former_ticks };
        loaded.recall(|key| baselines.recall(key));
        loaded
    }

    /// Replaces what is known of the task on each stand-in.
    pub fn recall(&self, find: impl Fn(&Key) -> Option<Baseline>) {
        for (place, key) in self.stand_ins() {
            *locked(&place.known) = find(&key).map(|baseline| (key.entry(), Ok(Arc::new(baseline))));
        }
    }

    /// A download that failed once must not spoil the task for the rest of the day.
    pub fn forget_trouble(&self) {
        for place in &self.places {
            locked(&place.known).take_if(|(_, known)| known.as_ref().is_err_and(|it| it.reason != Reason::InvalidTask));
        }
    }

    /// The stand-ins that serve the task, each with the key of its baseline there.
    pub(super) fn stand_ins(&self) -> impl Iterator<Item = (&Place, Key)> {
        let serving = self.places.iter().filter(|place| place.is_stand_in());
        serving.filter_map(|place| Some((place, Key::new(self, place.about.as_ref().ok()?))))
    }

    /// The key of its calibration, unless it is plain without running anything that no stand-in serves it.
    pub fn calibration_key(&self) -> Option<Key> {
        self.stand_ins().next().map(|(_, key)| key)
    }

    pub fn calibration(&self) -> Option<Arc<Baseline>> {
        self.places.iter().filter(|place| place.is_stand_in()).find_map(Place::baseline)
    }

    pub fn needs(&self) -> Option<&Needs> {
        self.needs.as_ref().ok()?.as_ref()
    }

    pub fn environment(&self) -> Option<&Environment> {
        self.needs()?.environment.as_ref().ok()
    }

    /// The parser that can find a test's traceback in the log.
    pub fn log_parser(&self) -> Option<Parser> {
        self.rules.parser().or_else(|| Some(self.environment()?.parser))
    }

    /// What the first stand-in would run it on.
    pub fn runtime(&self) -> Option<&str> {
        self.places.iter().find_map(|place| place.about.as_ref().ok()?.runtime.as_deref())
    }

    pub fn route(&self) -> Route {
        let mut why = match &self.needs {
            Ok(Some(_)) if self.task.expected().next().is_none() => return Route::Invalid(EXPECTS_NOTHING.to_owned()),
            Ok(Some(_)) => String::new(),
            Ok(None) => return Route::Nowhere,
            Err(why) => return Route::Invalid(why.clone()),
        };
        for place in self.places.iter().filter(|place| place.is_stand_in()) {
            why = match (&place.about, place.baseline()) {
                (Err(lack), _) => lack.clone(),
                (Ok(_), Some(baseline)) if baseline.gold_resolves => return Route::Sandbox(baseline),
                (Ok(_), Some(baseline)) => baseline.lacks.clone(),
                (Ok(_), None) => return Route::Unmeasured,
            };
        }
        Route::Container(why)
    }

    /// False only once it is known that the task goes to another backend than `wanted`.
    pub fn may_be_routed_to(&self, wanted: Option<BackendKind>) -> bool {
        wanted.zip(self.route().backend()).is_none_or(|(wanted, routed)| wanted == routed)
    }

    /// Whether grading an answer would run anything in the sandbox.
    pub fn uses_sandbox(&self) -> bool {
        matches!(self.route(), Route::Sandbox(_) | Route::Unmeasured)
    }

    /// Whether `cost` comes from a run of gold, however old.
    pub fn has_measured_cost(&self) -> bool {
        self.calibration().is_some() || self.former_ticks.is_some()
    }

    /// The expected seconds of one run of the tests.
    pub fn cost(&self) -> f64 {
        match self.calibration().map(|baseline| baseline.gold_ticks).or(self.former_ticks) {
            Some(ticks) => STARTUP_SECONDS + ticks as f64 / TICKS_PER_SECOND as f64,
            None => UNMEASURED_SECONDS + UNMEASURED_SECONDS_PER_TEST * self.task.expected().count() as f64,
        }
    }
}
