//! The limits on a run other than time.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// In bytes, for all of a run's processes together.
    pub memory: u64,
    /// In bytes.
    pub output: u64,
    pub processes: u32,
    pub threads: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: 4 << 30, output: 64 << 20, processes: 128, threads: 1024 }
    }
}
