//! The flags for the limits on a run other than time.

use clap::value_parser;

use crate::base::limits::{Limits, size};

const HEADING: &str = "Limits";

#[derive(Clone, Copy, clap::Args)]
pub struct LimitFlags {
    /// The memory of all of a run's processes together, with their pipes and sockets [default: 4GiB, and 30GiB in Pro's containers]
    #[arg(id = "max-memory", long, value_name = "SIZE", value_parser = size, help_heading = HEADING)]
    pub memory: Option<u64>,
    /// How much a run may write to files. One file may take half
    #[arg(id = "max-disk", long, value_name = "SIZE", value_parser = size, help_heading = HEADING)]
    #[arg(default_value = "2GiB")]
    disk: u64,
    /// How much a run may print
    #[arg(id = "max-output", long, value_name = "SIZE", value_parser = size, help_heading = HEADING)]
    #[arg(default_value = "64MiB")]
    output: u64,
    /// How many processes a run may have at once
    #[arg(id = "max-processes", long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    #[arg(default_value = "128", help_heading = HEADING)]
    processes: u32,
    /// How many threads a run may have at once
    #[arg(id = "max-threads", long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    #[arg(default_value = "1024", help_heading = HEADING)]
    threads: u32,
    /// How many descriptors all of a run's processes may hold at once
    #[arg(id = "max-descriptors", long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    #[arg(default_value = "16384", help_heading = HEADING)]
    descriptors: u32,
    /// The size of a patch, with all that applying it reads and unpacks
    #[arg(id = "max-patch", long, value_name = "SIZE", value_parser = size, help_heading = HEADING)]
    #[arg(default_value = "512MiB")]
    patch: u64,
}

impl From<LimitFlags> for Limits {
    fn from(LimitFlags { memory, disk, output, processes, threads, descriptors, patch }: LimitFlags) -> Self {
        Self { memory: memory.unwrap_or(Self::default().memory), disk, output, processes, threads, descriptors, patch }
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    #[test]
    fn the_flags_default_to_the_default_limits() {
        let matches = LimitFlags::augment_args(Command::new("test")).get_matches_from(["test"]);
        assert_eq!(Limits::from(LimitFlags::from_arg_matches(&matches).unwrap()), Limits::default());
    }
}
