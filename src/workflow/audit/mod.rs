//! Examining the benchmark itself: its tasks, and what its verdicts miss.

pub mod calibrate;
pub mod tasks;
pub mod wider;
