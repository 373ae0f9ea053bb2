//! Scheduling, routing and the journal.

pub mod audit;
pub mod batch;
mod bench;
mod benchmark;
mod blame;
mod calibration;
mod case;
pub(crate) mod container;
mod events;
mod folder;
mod grade;
mod job;
mod journal;
mod live;
mod mend;
mod outcome;
pub mod rewrite;
mod runtimes;
mod schedule;
pub mod sweep;
#[cfg(test)]
mod tests;
mod timeout;

pub(crate) use bench::Trial;
pub use bench::{Bench, Fault};
pub use calibration::{Calibration, Calibrations};
pub(crate) use case::Setting;
pub use case::{BackendKind, Case, Route};
pub use events::{Event, Events, Work};
pub use folder::{LOGS, RunFolder, file_name};
pub use grade::flag;
pub use job::{Job, Options, Patch};
pub use live::Live;
pub use outcome::{Failure, Outcome, RESULTS_FILE, Reason, SCHEMA, Tally, read_results, results_file};
pub use schedule::blocking;
pub use timeout::Timeout;
