//! Reports on finished runs.

pub mod compare;
pub mod computed;
mod document;
mod evidence;
mod excerpt;
pub mod format;
pub mod official;
mod score;
mod source;
mod statistics;
pub mod submission;
pub mod terminal;
#[cfg(test)]
mod tests;
