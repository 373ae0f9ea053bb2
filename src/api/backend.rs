//! What a backend outside this crate can read of a plan, and how it says what happened.

use std::time::Duration;

use crate::backend::wasm::TICKS_PER_SECOND;
use crate::backend::{Ending, Execution, Plan, TimeLimit};
use crate::tree::Kind;

/// A change to make at one path before the script starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change<'a> {
    /// Write a regular file with this content.
    File(&'a [u8]),
    /// Write an executable file with this content.
    Executable(&'a [u8]),
    /// Make a symbolic link to this target.
    Symlink(&'a [u8]),
    /// Remove what is there.
    Delete,
}

impl Plan {
    /// The container image that the script expects to run in.
    pub fn image(&self) -> &str {
        &self.script.image
    }

    /// What to change in the image first, by absolute path.
    pub fn changes(&self) -> impl Iterator<Item = (&[u8], Change<'_>)> {
        self.script.files.iter().map(|(path, file)| {
            let change = file.as_ref().map_or(Change::Delete, |file| match file.kind {
                Kind::Executable => Change::Executable(&file.content),
                Kind::Symlink => Change::Symlink(&file.content),
                Kind::File | Kind::Dir => Change::File(&file.content),
            });
            (path.as_slice(), change)
        })
    }

    /// Environment variables to set for the script.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.script.variables.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The script, for bash.
    pub fn script(&self) -> &str {
        &self.script.text
    }

    /// The absolute paths of the files to bring back, with [`Execution::with_file`].
    pub fn wanted_files(&self) -> &[String] {
        &self.script.collect
    }

    /// After this long, stop the script and report [`Ending::WallClock`].
    pub fn timeout(&self) -> Duration {
        match self.limit {
            TimeLimit::Official(time) => time,
            TimeLimit::Ticks(ticks) => Duration::from_secs(ticks.div_ceil(TICKS_PER_SECOND)),
        }
    }

    /// Whether the script may reach the network.
    pub fn allows_network(&self) -> bool {
        self.conditions.allow_network
    }
}

impl Execution {
    /// `output` is the script's standard output and standard error, merged in the order written.
    pub fn new(output: impl Into<Vec<u8>>, ending: Ending) -> Self {
        let (gaps, files) = Default::default();
        Self { output: output.into().into(), ending, ticks: 0, gaps, digest: None, cached: false, files }
    }

    /// Adds one of the [wanted files](Plan::wanted_files), as it was at the end.
    #[must_use]
    pub fn with_file(mut self, path: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        self.files.insert(path.into(), content.into().into());
        self
    }
}
