//! What the interpreter saw of the tests, and whether that bears out the log.
//! `docs/how-it-works/threat-model.md` has the rules.

mod habits;
mod objections;
mod plain;
mod report;
mod sightings;
#[cfg(test)]
mod tests;
mod watch;

pub use habits::Habits;
pub use objections::{Evidence, Objection};
pub use plain::{PLAIN_DISTRUST, PLAIN_REPORT, PLAIN_WITNESS};
pub use report::{Act, Alteration, Calls, Function, Label, Report, Site, Suspect, TestCase, Watch};
