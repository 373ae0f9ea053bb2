//! From a task's repository and version to its interpreter, packages and test command.

use serde::{Deserialize, Serialize};

/// The minor version of Python 3 that a task officially runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PythonVersion(pub u8);

impl PythonVersion {
    /// The version that serves this one in the sandbox, if any does.
    pub fn stand_in(self) -> Option<Self> {
        match self.0 {
            5..=9 => Some(Self(9)),
            10..=11 => Some(Self(11)),
            _ => None,
        }
    }
}

impl std::fmt::Display for PythonVersion {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "3.{}", self.0)
    }
}
