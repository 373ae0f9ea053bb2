//! Examining the benchmark itself: its tasks, and what its verdicts miss.

pub mod tasks;
pub mod wider;
