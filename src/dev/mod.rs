//! What tests and benchmarks share. It is outside the layers, so a test of any layer may load real data through it.

#[cfg(test)]
mod fixtures;
#[cfg(test)]
pub mod fuzz;
#[cfg(test)]
mod needs;
#[cfg(test)]
pub mod server;
#[cfg(feature = "benchmarks")]
pub mod steps;

#[cfg(test)]
pub use self::{fixtures::*, needs::*};
