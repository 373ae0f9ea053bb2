//! Earlier runs, kept by a hash of everything that they could depend on.

use serde::{Deserialize, Serialize};

use super::job::{Budget, Finished, Job};
use super::{BEHAVIOUR_VERSION, sealed};
use crate::backend::Ending;
use crate::error::{Context, Result};
use crate::store::{Bucket, Store};
use crate::tree::Tree;

#[derive(Serialize, Deserialize)]
struct Record {
    budget: Budget,
    finished: Finished,
}

/// The budget is left out: a guest cannot see it, so it matters only to a run that spends it.
pub fn key(job: &Job, tree: &Tree) -> Result<String> {
    let mounts = [&job.runtime.root].into_iter().chain(&job.packages);
    let roots = mounts.map(|source| Ok(source.open()?.root())).collect::<Result<Vec<_>>>()?;
    let tree = *tree.fingerprint().as_bytes();
    let inputs = (BEHAVIOUR_VERSION, &job.runtime.compiled.wasm_hash, roots, tree, &job.setup);
    Ok(blake3::hash(&postcard::to_stdvec(&inputs).context("hashing a plan")?).to_string())
}

pub fn find(store: &Store, key: &str, budget: Budget) -> Option<Finished> {
    let record: Record = postcard::from_bytes(&sealed::read(store, Bucket::Executions, key)?).ok()?;
    record.would_repeat_under(budget).then_some(record.finished)
}

pub fn keep(store: &Store, key: &str, budget: Budget, finished: &Finished) -> Result<()> {
    if finished.ending == Ending::WallClock {
        return Ok(());
    }
    let record = postcard::to_stdvec(&Record { budget, finished: finished.clone() }).context("saving a run")?;
    sealed::write(store, Bucket::Executions, key, &record)
}

impl Record {
    fn would_repeat_under(&self, budget: Budget) -> bool {
        match self.finished.ending {
            Ending::OutOfTime => (self.budget.ticks, self.budget.idle) == (budget.ticks, budget.idle),
            _ => self.finished.ticks <= budget.ticks && self.finished.idle <= budget.idle,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::backend::TimeLimit;

    #[test]
    fn a_run_is_reused_only_under_a_budget_that_gives_the_same_ending() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(Some(folder.path().into()), true).unwrap();
        let budget = |ticks| Budget::from(TimeLimit::Ticks(ticks));
        let reused = |ending, under| {
            let key = format!("{ending:?}");
            let finished =
                Finished { output: "log".into(), ending, ticks: 100, idle: Duration::ZERO, gaps: Default::default() };
            keep(&store, &key, budget(100), &finished).unwrap();
            find(&store, &key, budget(under)).is_some()
        };
        assert!(reused(Ending::Exited(0), 100) && reused(Ending::Exited(0), 5000));
        assert!(!reused(Ending::Exited(0), 99));
        assert!(reused(Ending::OutOfTime, 100));
        assert!(!reused(Ending::OutOfTime, 5000));
        assert!(!reused(Ending::WallClock, 100));
    }
}
