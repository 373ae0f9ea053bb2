//! A grader for SWE-bench that runs each task's tests in a deterministic WebAssembly sandbox.
//!
//! Start from [`Grader`]; `examples/grade.rs` is a whole program. To run tests elsewhere, implement [`Backend`].

mod answer;
mod api;
mod audit;
mod backend;
#[cfg(feature = "benchmarks")]
#[doc(hidden)]
pub mod benchmarks;
mod bundle;
mod cli;
mod dataset;
mod env;
mod error;
mod family;
mod fast;
#[cfg(test)]
mod fuzz;
mod images;
mod judge;
mod model;
mod patch;
mod probe;
mod progress;
mod report;
mod run;
mod runtime;
mod sample;
mod select;
mod shard;
mod store;
mod stream;
mod tamper;
#[cfg(test)]
mod testing;
mod tree;
mod verify;

pub use api::{Builder, Change, Grader, Task, Verdict, serve_if_worker};
pub use async_trait::async_trait;
pub use backend::{Backend, Ending, Execution, Plan};
pub use cli::main;
pub use error::{Error, Result};
