//! What happened in one run.

use crate::judge::witness::Report;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bstr::BString;
use serde::{Deserialize, Serialize};

/// How a run came to its end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Ending {
    /// The command's status, as a shell gives it.
    Exited(i32),
    /// The time limit was spent. This repeats exactly.
    OutOfTime,
    /// The wall-clock backstop fired first, so another run may end otherwise.
    WallClock,
    /// Every thread waits for something that cannot happen; officially the run would time out.
    Deadlock,
    /// The run passed the named limit, such as the one on output.
    Limit(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Execution {
    /// Standard output and standard error, merged.
    pub output: BString,
    pub ending: Ending,
    /// Work done, counted in Python calls, loop iterations and steps inside C. Equal on every machine.
    pub ticks: u64,
    /// What the run touched that this backend lacks, such as `module ctypes` or `program git`.
    pub gaps: BTreeSet<String>,
    /// A hash of the output and the ending, where the backend is deterministic.
    pub digest: Option<String>,
    /// Whether an earlier run on equal input was reused.
    pub cached: bool,
    /// Those of the files that the plan asked for which existed at the end, by absolute path.
    pub files: BTreeMap<String, BString>,
    /// Not counting the wait for a worker.
    #[serde(skip)]
    pub(crate) elapsed: Duration,
    /// Zero unless the sandbox made this very run.
    #[serde(skip)]
    pub(crate) processor_time: Duration,
    /// What the tests' own code did, and in which tests the gaps were met, if the run was watched.
    #[serde(skip)]
    pub(crate) witness: Option<Report>,
}

impl Execution {
    /// `output` is the script's standard output and standard error, merged in the order written.
    pub fn new(output: impl Into<Vec<u8>>, ending: Ending) -> Self {
        let (gaps, files) = Default::default();
        Self {
            output: output.into().into(),
            ending,
            ticks: 0,
            gaps,
            digest: None,
            cached: false,
            files,
            elapsed: Duration::ZERO,
            processor_time: Duration::ZERO,
            witness: None,
        }
    }

    /// Adds one of the [wanted files](super::Plan::wanted_files), as it was at the end.
    #[must_use]
    pub fn with_file(mut self, path: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        self.files.insert(path.into(), content.into().into());
        self
    }

    /// Makes this the account of itself and of a `later` run.
    pub(crate) fn append(&mut self, later: Self) {
        let digests = self.digest.take().zip(later.digest);
        self.digest = digests.map(|(first, second)| blake3::hash((first + &second).as_bytes()).to_string());
        self.output.extend_from_slice(&later.output);
        self.gaps.extend(later.gaps);
        self.files.extend(later.files);
        self.witness.iter_mut().zip(later.witness).for_each(|(report, later)| report.append(later));
        (self.ending, self.cached) = (later.ending, self.cached && later.cached);
        self.ticks += later.ticks;
        self.elapsed += later.elapsed;
        self.processor_time += later.processor_time;
    }

    pub(crate) fn finished(&self) -> bool {
        matches!(self.ending, Ending::Exited(_))
    }
}
