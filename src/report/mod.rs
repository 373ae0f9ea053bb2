//! Reports on finished runs.

pub mod attempts;
pub mod compare;
pub mod computed;
pub mod document;
pub mod evidence;
mod excerpt;
mod family;
pub mod format;
pub mod official;
mod score;
pub mod source;
mod statistics;
pub mod submission;
pub mod terminal;
#[cfg(test)]
mod tests;
