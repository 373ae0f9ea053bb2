//! The limits on a run other than time, and their flags. `docs/sandbox.md` says what each one counts.

use std::num::NonZeroUsize;

use clap::value_parser;
use indicatif::HumanCount;
use serde::{Deserialize, Serialize};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

const HEADING: &str = "Limits";
const UNITS: [&str; 5] = ["bytes", "KiB", "MiB", "GiB", "TiB"];
/// Far more than the usual task needs, so that a few large ones at once still fit.
const MEMORY_PER_WORKER: u64 = 1 << 30;

// Sizes are in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct Limits {
    /// The memory of all of a run's processes together, with their pipes and sockets
    #[arg(id = "max-memory", long, value_name = "SIZE", value_parser = size, help_heading = HEADING)]
    #[arg(default_value = "4GiB")]
    pub memory: u64,
    /// How much a run may write to files. One file may take half
    #[arg(id = "max-disk", long, value_name = "SIZE", value_parser = size, help_heading = HEADING)]
    #[arg(default_value = "2GiB")]
    pub disk: u64,
    /// How much a run may print
    #[arg(id = "max-output", long, value_name = "SIZE", value_parser = size, help_heading = HEADING)]
    #[arg(default_value = "64MiB")]
    pub output: u64,
    /// How many processes a run may have at once
    #[arg(id = "max-processes", long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    #[arg(default_value = "128", help_heading = HEADING)]
    pub processes: u32,
    /// How many threads a run may have at once
    #[arg(id = "max-threads", long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    #[arg(default_value = "1024", help_heading = HEADING)]
    pub threads: u32,
    /// How many descriptors all of a run's processes may hold at once
    #[arg(id = "max-descriptors", long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    #[arg(default_value = "16384", help_heading = HEADING)]
    pub descriptors: u32,
    /// The size of a patch, with all that applying it reads and unpacks
    #[arg(id = "max-patch", long, value_name = "SIZE", value_parser = size, help_heading = HEADING)]
    #[arg(default_value = "512MiB")]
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

/// One worker for each core, or fewer if the machine or this process's control group is short of memory.
pub fn default_workers() -> usize {
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let Ok(mut system) = System::new() else { return cores };
    system.refresh_memory();
    let own_group = sysinfo::get_current_pid().ok().and_then(|pid| {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
        system.process(pid)?.cgroup_limits()
    });
    // A group's free memory leaves out cached files, which give way when memory is needed.
    let in_group = own_group.map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
    // Zero means that the platform does not say.
    let on_machine = Some(system.available_memory()).filter(|bytes| *bytes > 0).unwrap_or(u64::MAX);
    workers_within(cores, on_machine.min(in_group))
}

fn workers_within(cores: usize, memory: u64) -> usize {
    (memory / MEMORY_PER_WORKER).clamp(1, cores as u64) as usize
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    #[test]
    fn the_flags_default_to_the_default_limits() {
        let matches = Limits::augment_args(Command::new("test")).get_matches_from(["test"]);
        assert_eq!(Limits::from_arg_matches(&matches).unwrap(), Limits::default());
    }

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

    #[test]
    fn workers_are_held_down_to_what_memory_allows() {
        let workers = [0, 3 << 30, 64 << 30, u64::MAX].map(|memory| workers_within(16, memory));
        assert_eq!(workers, [1, 3, 16, 16]);
    }
}
