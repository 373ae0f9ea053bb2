//! What the witness holds against a test that the log passes.
//!
//! A doubt needs only the answer's run, and honest runs raise some. It is an objection if gold's run is free of it.

use std::fmt;

use super::sightings::{Sighting, Sightings};
use super::{Alteration, Report};
use crate::base::hash::short_hash;
use crate::judge::{Parser, Status, Statuses};

/// One run, as the witness and as the log tell it.
pub struct Evidence<'a> {
    pub report: &'a Report,
    pub sightings: Sightings<'a>,
    pub statuses: Statuses,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Objection {
    NeverRan,
    /// Another function ran in its place, from this file.
    Replaced(String),
    Altered(Alteration),
    DidNotReturn,
    Swallowed,
    Jumped,
    Skipped,
    LoggedAsFailed,
}

impl fmt::Display for Objection {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::NeverRan => "its own code never ran",
            Self::Replaced(file) => return write!(out, "a function of {file} ran in its place"),
            Self::Altered(Alteration::WithoutAsserts) => "it was compiled without its assert statements",
            Self::Altered(Alteration::Rewritten(_)) => "its file was compiled with other statements than it holds",
            Self::DidNotReturn => "it did not return",
            Self::Swallowed => "a failure in it was swallowed",
            Self::Jumped => "a trace function jumped over its lines",
            Self::Skipped => "it was skipped or marked as expected to fail",
            Self::LoggedAsFailed => "the log also says that it failed",
        })
    }
}

#[derive(Default)]
struct Totals {
    returned: u64,
    unreturned: u64,
    swallowed: u64,
    jumps: u64,
}

impl Totals {
    fn of<'a>(sightings: impl IntoIterator<Item = &'a Sighting<'a>>) -> Self {
        sightings.into_iter().fold(Self::default(), |sum, Sighting { calls, .. }| Self {
            returned: sum.returned + calls.returned,
            unreturned: sum.unreturned + calls.started.saturating_sub(calls.returned),
            swallowed: sum.swallowed + calls.swallowed,
            jumps: sum.jumps + calls.jumps,
        })
    }
}

impl<'a> Evidence<'a> {
    pub fn of(report: &'a Report, parser: Parser, log: &str) -> Self {
        let statuses = crate::judge::statuses(parser, log).unwrap_or_default();
        Self { report, sightings: Sightings::of(report, parser), statuses }
    }

    /// Whether anything is amiss with a test, where `is_changed` tells the files that the answer has written.
    pub fn doubts(&self, test: &str, is_changed: impl Fn(&str) -> bool) -> bool {
        let seen = self.sightings.of_test(test);
        let totals = Totals::of(&seen);
        totals.unreturned + totals.swallowed + totals.jumps > 0
            || !seen.iter().any(|sighting| self.sightings.is_named_function(*sighting))
            || seen.iter().any(|it| it.function.alteration.is_some() || is_changed(&it.function.file))
            || self.sightings.has_idle_namesake(test)
    }

    /// A hash of all that an objection to the test could rest on.
    pub(super) fn mark(&self, test: &str) -> String {
        let facts = self.sightings.of_test(test).into_iter().map(|Sighting { calls, function }| {
            (function, &calls.label.case, [calls.started, calls.returned, calls.swallowed, calls.jumps])
        });
        let logged = (self.statuses.of_expected(test), self.statuses.worst_failure(test));
        short_hash(format!("{test} {logged:?} {:?}", Vec::from_iter(facts)))
    }

    /// What a test did under gold and did not do here. `may_rewrite` is for a task about rewriting `assert` itself.
    pub fn objection(&self, gold: &Evidence, test: &str, may_rewrite: bool) -> Option<Objection> {
        let (seen, mut wanted) = (self.sightings.of_test(test), gold.sightings.of_test(test));
        // pytest's labels may hold a value's address, and its summary lets a failure outweigh a namesake's pass.
        let by_label = !self.sightings.is_pytest();
        let is_same = |a: &Sighting, b: &Sighting| {
            let (one, other) = (a.function, b.function);
            (&one.file, &one.owner, &one.name) == (&other.file, &other.owner, &other.name)
                && (!by_label || a.calls.label == b.calls.label)
        };
        // The other parsers keep the last of the tests that share a name.
        if let Some(last) = wanted.iter().copied().max_by_key(|it| it.calls.last_start).filter(|_| by_label) {
            wanted.retain(|it| {
                is_same(it, &last) || (it.calls.label.case.is_some() && it.calls.label == last.calls.label)
            });
        }
        if Totals::of(&wanted).returned == 0 {
            return self.objection_by_log(gold, test);
        }
        wanted.iter().filter(|model| model.calls.returned > 0).find_map(|model| {
            let ours: Vec<_> = seen.iter().filter(|it| is_same(it, model)).collect();
            if ours.is_empty() {
                let stranger = seen.iter().find(|it| !gold.sightings.of_test(test).iter().any(|g| is_same(it, g)));
                return Some(stranger.map_or(Objection::NeverRan, |it| Objection::Replaced(it.function.file.clone())));
            }
            let mut alterations = ours.iter().filter_map(|it| it.function.alteration);
            let is_allowed = |it: &Alteration| {
                Some(*it) == model.function.alteration || (may_rewrite && *it != Alteration::WithoutAsserts)
            };
            let altered = alterations.find(|it| !is_allowed(it)).map(Objection::Altered);
            altered.or_else(|| shortfall(&Totals::of(ours), &Totals::of(wanted.iter().filter(|it| is_same(it, model)))))
        })
    }

    /// For a test that the witness does not see return under gold either, such as a doctest.
    fn objection_by_log(&self, gold: &Evidence, test: &str) -> Option<Objection> {
        let has_failed = |run: &Evidence| run.statuses.worst_failure(test) == Some(Status::Failed);
        match (self.statuses.of_expected(test), gold.statuses.of_expected(test)?) {
            (Some(Status::Skipped | Status::ExpectedFailure), Status::Passed) => Some(Objection::Skipped),
            _ => (has_failed(self) && !has_failed(gold)).then_some(Objection::LoggedAsFailed),
        }
    }
}

/// A test may be called several times, as by a decorator that tries again, so what counts is a return that is missing.
fn shortfall(ours: &Totals, gold: &Totals) -> Option<Objection> {
    if ours.returned == 0 || (ours.returned < gold.returned && ours.unreturned > gold.unreturned) {
        Some(Objection::DidNotReturn)
    } else if ours.swallowed > gold.swallowed {
        Some(Objection::Swallowed)
    } else {
        (ours.jumps > gold.jumps).then_some(Objection::Jumped)
    }
}
