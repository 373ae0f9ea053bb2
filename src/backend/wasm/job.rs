//! A plan in the form that a worker receives, and what the worker sends back.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::engine::Compiled;
use super::kernel::Question;
use crate::backend::{Conditions, Ending, Execution, Guest, Limits, Plan, Service, TimeLimit};
use crate::env::PythonVersion;
use crate::store::Source;
use crate::tree::{Edits, File};

/// An empty loop, the fastest thing that ticks, does about this many a second natively.
const MOST_TICKS_PER_NATIVE_SECOND: f64 = 50e6;
/// Far fewer than any real test does in the sandbox, so that the backstop fires only for loops inside C.
const FEWEST_TICKS_PER_SECOND: u64 = 250_000;
const OFFICIAL_DEFAULT_LIMIT: Duration = Duration::from_secs(1800);

/// A runtime that is built and compiled.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Prepared {
    pub python: PythonVersion,
    pub compiled: Compiled,
    pub root: Source,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budget {
    pub ticks: u64,
    /// Virtual time in which every thread sleeps. It costs nothing here, but officially it counts.
    pub idle: Duration,
    pub wall_clock: Duration,
}

impl From<TimeLimit> for Budget {
    fn from(limit: TimeLimit) -> Self {
        let slack = Duration::from_secs(60);
        match limit {
            TimeLimit::Official(time) => Self {
                ticks: (time.as_secs_f64() * MOST_TICKS_PER_NATIVE_SECOND) as u64,
                idle: time,
                wall_clock: time.saturating_mul(4),
            },
            TimeLimit::Ticks(ticks) => Self {
                ticks,
                idle: OFFICIAL_DEFAULT_LIMIT,
                wall_clock: Duration::from_secs(ticks / FEWEST_TICKS_PER_SECOND) + slack,
            },
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub runtime: Prepared,
    pub tree: Source,
    pub edits: Edits,
    pub packages: Vec<Source>,
    pub setup: Setup,
    pub budget: Budget,
}

/// The parts of a job that name nothing on the host.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Setup {
    pub python: PythonVersion,
    pub installed: BTreeMap<BString, File>,
    pub missing_modules: BTreeSet<String>,
    pub variables: BTreeMap<String, String>,
    pub services: Vec<Service>,
    pub command: Vec<String>,
    /// Absolute paths of files to bring back.
    pub collect: Vec<String>,
    pub seed: u64,
    pub limits: Limits,
}

impl Job {
    pub fn new(plan: &Plan, guest: &Guest, runtime: Prepared) -> Self {
        let Guest { python, tree, packages, installed, missing_modules, variables, services, command } = guest.clone();
        let (collect, Conditions { seed, limits, .. }) = (plan.script.collect.clone(), plan.conditions);
        Self {
            runtime,
            tree: tree.source().clone(),
            edits: tree.edits().clone(),
            packages,
            setup: Setup { python, installed, missing_modules, variables, services, command, collect, seed, limits },
            budget: plan.limit.into(),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finished {
    pub output: BString,
    pub ending: Ending,
    pub ticks: u64,
    pub idle: Duration,
    pub gaps: BTreeSet<String>,
    pub files: BTreeMap<String, BString>,
    /// All that the run asked about `/testbed`.
    pub questions: Vec<Question>,
}

impl Finished {
    /// A run of which only the log could be saved.
    pub fn stopped(output: BString, ending: Ending) -> Self {
        let (idle, gaps, files, questions) = Default::default();
        Self { output, ending, ticks: 0, idle, gaps, files, questions }
    }

    pub fn into_execution(self, cached: bool) -> Execution {
        let ending = match &self.ending {
            Ending::Exited(status) => Some(format!("exited {status}")),
            Ending::OutOfTime => Some("out of time".into()),
            Ending::Deadlock => Some("deadlock".into()),
            Ending::Limit(limit) => Some(format!("limit {limit}")),
            Ending::WallClock => None,
        };
        let digest = ending.map(|ending| {
            blake3::Hasher::new().update(ending.as_bytes()).update(b"\n").update(&self.output).finalize().to_string()
        });
        let Self { output, ending, ticks, gaps, files, .. } = self;
        Execution { output, ending, ticks, gaps, digest, cached, files }
    }
}
