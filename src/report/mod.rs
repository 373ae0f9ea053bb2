//! Reports on finished runs.

pub mod attempts;
pub mod compare;
pub mod computed;
mod family;
pub mod format;
mod score;
pub mod source;
mod statistics;
pub mod submission;
#[cfg(test)]
mod tests;
