//! Scheduling, routing and the journal.

mod outcome;

pub use outcome::{Failure, Outcome, RESULTS_FILE, Reason, SCHEMA, Tally, read_results, results_file};
