//! Reports on finished runs.

pub mod terminal;
