//! Finding the tests of one file that a patch breaks.

use std::collections::BTreeSet;

use super::blind::{Problem, Runner};
use crate::backend::{Ending, Execution};
use crate::base::limits::refusal::stated_limit;
use crate::base::text::some_of;
use crate::base::{Error, Result};
use crate::judge::{Status, Statuses};
use crate::task::TICKS_PER_SECOND;
use crate::tree::Tree;

/// Runs each file by itself, so that one which is slow or cannot be imported hides no other.
pub struct Tester<'a> {
    pub runner: Runner<'a>,
    pub problem: &'a Problem,
    /// The work that one run may take.
    pub seconds: u32,
}

struct Run {
    execution: Execution,
    statuses: Statuses,
}

impl Run {
    fn finished(&self) -> bool {
        matches!(self.execution.ending, Ending::Exited(_))
    }

    fn passing(&self) -> impl Iterator<Item = &str> {
        self.statuses.in_order().into_iter().filter(|(_, status)| status.passes()).map(|(name, _)| name)
    }

    /// A container's exit status is that of its script, and so says nothing of a crash.
    fn is_clean(&self) -> bool {
        let exited_well = self.execution.ending == Ending::Exited(0) && self.execution.digest.is_some();
        exited_well && !self.statuses.any_failed() && self.passing().next().is_some()
    }
}

impl Tester<'_> {
    /// The tests of `file` that pass on every one of `references` and not on `patched`.
    ///
    /// If all pass on `patched`, as is usual, the references are not run.
    pub async fn broken(&self, file: &str, patched: &Tree, references: &[&Tree]) -> Result<Vec<String>> {
        let after = self.run(file, patched).await?;
        if after.is_clean() {
            return Ok(Vec::new());
        }
        let mut new_gaps: Vec<_> = after.execution.gaps.iter().filter(|gap| stated_limit(gap).is_none()).collect();
        let mut broken = None::<BTreeSet<String>>;
        for reference in references {
            let before = self.run(file, reference).await?;
            let lost = self.lost(&before, &after).filter(|name| broken.as_ref().is_none_or(|all| all.contains(name)));
            let lost: BTreeSet<_> = lost.collect();
            if lost.is_empty() {
                return Ok(Vec::new());
            }
            broken = Some(lost);
            new_gaps.retain(|gap| !before.execution.gaps.contains(*gap));
        }
        if !new_gaps.is_empty() {
            let gaps = some_of(new_gaps, 3);
            return Err(Error::harness(format!("{file} fails after the patch uses {gaps}, which the sandbox lacks")));
        }
        Ok(broken.into_iter().flatten().collect())
    }

    fn lost(&self, before: &Run, after: &Run) -> impl Iterator<Item = String> {
        // A file that nearly fills the limit anyway says nothing about the tests that were not reached.
        let had_room = before.finished() && before.execution.ticks <= u64::from(self.seconds) * TICKS_PER_SECOND / 2;
        let absence_counts = after.finished() || had_room;
        let is_lost = move |name: &&str| match after.statuses.exact(name) {
            Some(status) => matches!(status, Status::Failed | Status::Error),
            None => absence_counts,
        };
        before.passing().filter(is_lost).map(str::to_owned)
    }

    async fn run(&self, file: &str, tree: &Tree) -> Result<Run> {
        let execution = self.runner.run_tests(self.problem, tree, file, self.seconds).await?;
        let output = execution.output.to_string().replace("\r\n", "\n").replace('\r', "\n");
        Ok(Run { statuses: self.problem.environment()?.parser.parse(&output), execution })
    }
}
