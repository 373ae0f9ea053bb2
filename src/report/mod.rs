//! Reports on finished runs.

pub mod official;
pub mod terminal;
