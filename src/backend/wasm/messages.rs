//! A plan in the form that a worker receives, and what the worker sends back.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::engine::Compiled;
use super::kernel::FileQuery;
use super::toolchain::Loan;
use crate::backend::{CommandRun, Ending, Execution, Service};
use crate::base::limits::Limits;
use crate::env::PythonVersion;
use crate::judge::witness::{Report, Watch};
use crate::task::{Conditions, Terms, TimeLimit};
use crate::tree::{Edits, File, Source};

/// An empty loop, the fastest thing that ticks, does about this many a second natively.
const MOST_TICKS_PER_NATIVE_SECOND: f64 = 50e6;
/// Far fewer than any real test does in the sandbox, so that the backstop fires only for loops inside C.
const FEWEST_TICKS_PER_SECOND: u64 = 250_000;
const SLOWEST_BESIDE_NATIVE: u32 = 4;
const OFFICIAL_DEFAULT_LIMIT: Duration = Duration::from_secs(1800);

/// One Python, built and compiled: its module, and the files that are mounted at `/`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Runtime {
    pub python: PythonVersion,
    pub compiled: Compiled,
    pub root: Source,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budget {
    pub ticks: u64,
    /// Virtual time in which every thread sleeps. It costs nothing here, but officially it counts.
    pub idle: Duration,
    /// The backstop, for work that counts no ticks. It is whichever of these two comes first.
    pub processor_time: Duration,
    pub wall_clock: Duration,
}

impl From<TimeLimit> for Budget {
    fn from(limit: TimeLimit) -> Self {
        let slack = Duration::from_secs(60);
        match limit {
            TimeLimit::Official(time) => Self {
                ticks: (time.as_secs_f64() * MOST_TICKS_PER_NATIVE_SECOND) as u64,
                idle: time,
                processor_time: Duration::MAX,
                wall_clock: time.saturating_mul(SLOWEST_BESIDE_NATIVE),
            },
            TimeLimit::Ticks(ticks) => Self {
                ticks,
                idle: OFFICIAL_DEFAULT_LIMIT,
                processor_time: Duration::from_secs(ticks / FEWEST_TICKS_PER_SECOND) + slack,
                wall_clock: OFFICIAL_DEFAULT_LIMIT * SLOWEST_BESIDE_NATIVE,
            },
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WorkerRequest {
    pub runtime: Runtime,
    pub tree: Source,
    pub edits: Edits,
    pub packages: Vec<Source>,
    pub overlays: Vec<Source>,
    /// Set for a build, which is never stored as a run.
    pub toolchain: Option<Loan>,
    pub setup: Setup,
    pub budget: Budget,
}

/// The parts of a request that name nothing on the host.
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
    pub watch: Option<Watch>,
    pub seed: u64,
    pub limits: Limits,
}

impl WorkerRequest {
    pub fn new(runtime: Runtime, run: CommandRun, collect: Vec<String>, terms: Terms) -> Self {
        let CommandRun {
            python,
            tree,
            packages,
            overlays,
            installed,
            missing_modules,
            variables,
            services,
            command,
            watch,
        } = run;
        let (Conditions { seed, limits, .. }, budget) = (terms.conditions, Budget::from(terms.limit));
        Self {
            runtime,
            tree: tree.source().clone(),
            edits: tree.edits().clone(),
            packages,
            overlays,
            toolchain: None,
            setup: Setup {
                python,
                installed,
                missing_modules,
                variables,
                services,
                command,
                collect,
                watch,
                seed,
                limits,
            },
            budget: Budget { processor_time: terms.backstop.unwrap_or(budget.processor_time), ..budget },
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WorkerReply {
    pub output: BString,
    pub ending: Ending,
    pub ticks: u64,
    pub idle: Duration,
    pub processor_time: Duration,
    pub gaps: BTreeSet<String>,
    pub witness: Option<Report>,
    pub files: BTreeMap<String, BString>,
    /// All that the run asked about `/testbed`.
    pub questions: Vec<FileQuery>,
}

impl WorkerReply {
    /// A run of which only the log could be saved.
    pub fn stopped(output: BString, ending: Ending) -> Self {
        let (idle, processor_time, gaps, files, questions) = Default::default();
        Self { output, ending, ticks: 0, idle, processor_time, gaps, witness: None, files, questions }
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
        let Self { output, ending, ticks, processor_time, gaps, witness, files, .. } = self;
        Execution {
            output,
            ending,
            ticks,
            gaps,
            digest,
            cached,
            files,
            elapsed: Duration::ZERO,
            processor_time,
            witness,
        }
    }
}
