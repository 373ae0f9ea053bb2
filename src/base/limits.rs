//! The limits on a run other than time. `docs/reference/limits.md` says what each one counts.

use indicatif::HumanCount;
use serde::{Deserialize, Serialize};

use super::Result;

const UNITS: [&str; 5] = ["bytes", "KiB", "MiB", "GiB", "TiB"];

/// Sizes are in bytes. `cli/limits.rs` says what each one counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    pub memory: u64,
    pub disk: u64,
    pub output: u64,
    pub processes: u32,
    pub threads: u32,
    pub descriptors: u32,
    pub patch: u64,
}

impl Default for Limits {
    fn default() -> Self {
        let (memory, disk, output, patch) = (4 << 30, 2 << 30, 64 << 20, 512 << 20);
        Self { memory, disk, output, processes: 128, threads: 1024, descriptors: 16_384, patch }
    }
}

/// One of the [`Limits`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    Memory,
    Disk,
    Output,
    Processes,
    Threads,
    Descriptors,
}

impl Limits {
    /// The limit as a verdict names it, such as `64 MiB of output`.
    pub(crate) fn name(&self, limit: Limit) -> String {
        match limit {
            Limit::Memory => format!("{} of memory", shown_size(self.memory)),
            Limit::Disk => format!("{} of files", shown_size(self.disk)),
            Limit::Output => format!("{} of output", shown_size(self.output)),
            Limit::Processes => format!("{} processes", HumanCount(self.processes.into())),
            Limit::Threads => format!("{} threads", HumanCount(self.threads.into())),
            Limit::Descriptors => format!("{} descriptors", HumanCount(self.descriptors.into())),
        }
    }
}

/// What the sandbox records, among a run's gaps, when a process is refused something and the run goes on.
pub mod refusal {
    pub const ADDRESS_SPACE: &str = "limit 2 GiB of address space";
    pub const FILE_SIZE: &str = "limit size of one file";
    pub const DESCRIPTORS: &str = "limit descriptors of one process";

    /// The name of the stated limit that caused `gap`, if one did. Such a gap is the patch's fault and not ours.
    pub fn stated_limit(gap: &str) -> Option<&'static str> {
        match gap {
            // The guest's allocator refuses the largest requests without asking the kernel.
            ADDRESS_SPACE | "limit memory" => Some("2 GiB of memory in one process"),
            FILE_SIZE => Some("the size of one file, which is half of --max-disk"),
            DESCRIPTORS => Some("the descriptors of one process"),
            "trap stack overflow" => Some("the size of a thread's stack"),
            _ => None,
        }
    }
}

/// Reads `4GiB`, `1.5G`, `64 MB` or a number of bytes. Every unit is a power of 1,024.
pub fn size(text: &str) -> Result<u64, String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let spells = |name: &&str| {
        let letter = &name[..1];
        [*name, letter, format!("{letter}B").as_str()]
            .iter()
            .any(|spelling| unit.trim_end().eq_ignore_ascii_case(spelling))
    };
    let power = if unit.is_empty() { Some(0) } else { UNITS.iter().position(spells) };
    let bytes = number.trim().parse::<f64>().ok().zip(power).map(|(number, power)| number * 1024f64.powi(power as i32));
    let bytes = bytes.filter(|bytes| (1.0..1e18).contains(bytes));
    bytes.map(|bytes| bytes as u64).ok_or_else(|| "expected a size such as 512MiB or 4GiB".to_owned())
}

/// In the largest unit that leaves no remainder.
pub fn shown_size(bytes: u64) -> String {
    let power = (bytes.trailing_zeros() as usize / 10).min(UNITS.len() - 1);
    format!("{} {}", HumanCount(bytes >> (10 * power)), UNITS[power])
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn sizes_are_read_as_people_write_them_and_shown_exactly() {
        let shown = |text| size(text).map(shown_size).ok();
        for text in ["1.5G", "1.5 gib", "1536MB", "1610612736", "1610612736 bytes"] {
            assert_eq!(shown(text).as_deref(), Some("1,536 MiB"), "{text}");
        }
        assert_eq!(shown("1000b").as_deref(), Some("1,000 bytes"));
        for text in ["", "0", "-1G", "G", "4 gigs", "1e9", "inf", "4é", "99999999T"] {
            assert_eq!(shown(text), None, "{text}");
        }
    }
}
