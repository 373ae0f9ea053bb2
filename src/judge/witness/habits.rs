//! What the witness saw under gold that would look odd in an answer's run. It spares most answers a run of gold.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Act, Evidence, Report, Site};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Habits {
    /// The [marks](Evidence::mark) of the tests that are doubted even under gold.
    doubts: BTreeSet<String>,
    gaps_by_test: BTreeMap<String, BTreeSet<String>>,
    gaps_outside: BTreeSet<String>,
    /// What code of no known file does to assertions.
    unplaced: BTreeSet<Act>,
}

impl Habits {
    pub fn of<'a>(gold: &Evidence, tests: impl Iterator<Item = &'a String>) -> Self {
        let owned = |gaps: &BTreeSet<&str>| gaps.iter().map(ToString::to_string).collect::<BTreeSet<_>>();
        let unplaced = unplaced(gold.report).cloned().collect();
        let mut habits = Self { gaps_outside: owned(gold.sightings.gaps_outside()), unplaced, ..Self::default() };
        for test in tests {
            habits.doubts.extend(gold.doubts(test, |_| false).then(|| gold.mark(test)));
            let gaps = owned(&gold.sightings.gaps_in(test));
            habits.gaps_by_test.extend((!gaps.is_empty()).then(|| (test.clone(), gaps)));
        }
        habits
    }

    /// Whether the test went just as it does under gold.
    pub fn excuses(&self, answer: &Evidence, test: &str) -> bool {
        self.doubts.contains(&answer.mark(test))
    }

    pub fn excuses_unplaced(&self, answer: &Report) -> bool {
        unplaced(answer).all(|act| self.unplaced.contains(act))
    }

    /// The gaps that may have harmed a test, less those that gold meets in the same place.
    pub fn new_gaps<'a>(&self, answer: &Evidence<'a>, test: &str) -> Vec<&'a str> {
        let known = self.gaps_by_test.get(test);
        let own = answer.sightings.gaps_in(test).into_iter().filter(|gap| known.is_none_or(|it| !it.contains(*gap)));
        let outside = answer.sightings.gaps_outside().iter().copied().filter(|gap| !self.gaps_outside.contains(*gap));
        own.chain(outside).collect()
    }
}

fn unplaced(report: &Report) -> impl Iterator<Item = &Act> {
    report
        .suspects
        .iter()
        .filter(|suspect| suspect.site == Site::Unknown && suspect.act != Act::Foreign)
        .map(|suspect| &suspect.act)
}
