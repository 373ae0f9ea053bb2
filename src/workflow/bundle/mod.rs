//! Bundles, which carry what some tasks need from one cache to another, and keeping a cache within a size.
//!
//! A bundle is a zip file. `bundle.json` lists every other member with its size and hash.

mod bytecode;
mod export;
mod import;
mod manifest;
pub mod prune;
#[cfg(test)]
mod tests;

pub use self::export::{Extras, export};
pub use self::import::import;
