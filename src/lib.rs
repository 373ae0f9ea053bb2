//! A grader for SWE-bench that runs each task's tests in a deterministic WebAssembly sandbox.
//!
//! The supported interface is the `swegrade` command and the files it writes; see the README.

mod answer;
mod backend;
mod cli;
mod dataset;
mod env;
mod error;
mod judge;
mod model;
mod patch;
mod progress;
mod report;
mod run;
mod runtime;
mod sample;
mod store;
#[cfg(test)]
mod testing;
mod tree;

pub use cli::main;
