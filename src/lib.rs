//! A grader for SWE-bench that runs each task's tests in a deterministic WebAssembly sandbox.
//!
//! Start from [`Grader`]; `examples/grade.rs` is a whole program. To run tests elsewhere, implement [`Backend`].

mod api;
mod backend;
mod base;
mod cli;
#[cfg(any(test, feature = "benchmarks"))]
mod dev;
mod env;
mod family;
mod grade;
mod judge;
mod model;
mod patch;
mod records;
mod report;
mod results;
mod serve;
mod store;
mod task;
mod tree;
mod workflow;

pub use api::{Backend, Builder, Change, Grader, Task, Verdict, serve_if_worker};
pub use async_trait::async_trait;
pub use backend::{Ending, Execution, Plan};
pub use base::{Error, Result};
pub use cli::main;
#[cfg(feature = "benchmarks")]
#[doc(hidden)]
pub use dev::steps::steps;
