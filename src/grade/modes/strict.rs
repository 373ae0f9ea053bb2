//! Planted failures, which `--strict` adds, as does an answer that could have misled the witness.
//! One that goes unnoticed counts only if gold's same run notices it.

use std::collections::{BTreeMap, BTreeSet};

use super::instrument::{self, Instructions};
use crate::backend::Ending;
use crate::family::{Trail, Venue};
use crate::grade::LoadedTask;
use crate::judge::tamper::{Finding, flag};
use crate::judge::witness::Evidence;
use crate::task::{Fault, Reason};
use crate::tree::Tree;

/// Each failure costs a traceback, and the first few tell as much as all would.
const MOST_PLANTED: usize = 5;

/// `tree` has the answer applied, and `seen` is its passing run.
pub async fn plant(
    loaded: &LoadedTask,
    tree: &Tree,
    seen: &Evidence<'_>,
    at: Venue<'_>,
    trail: &mut Trail,
) -> Result<Option<Finding>, Fault> {
    let returned = loaded.task.expected().filter(|test| seen.sightings.saw_return(test));
    let only: Vec<_> = returned.take(MOST_PLANTED).cloned().collect();
    let files: BTreeSet<_> = only.iter().flat_map(|test| seen.sightings.files_of(test)).map(str::to_owned).collect();
    let gold = instrument::gold_tree(loaded, at).await?;
    if only.is_empty() || tree.fingerprint() == gold.fingerprint() {
        return Ok(None);
    }
    trail.notes.push(format!("Planted a failure in {} of the expected tests", only.len()));
    let orders = Instructions { only, plant_in: files, ..Instructions::default() };
    let mut found = unnoticed(loaded, tree.clone(), &orders, at, trail).await?;
    if !found.is_empty() {
        let excused = unnoticed(loaded, gold, &orders, at, trail).await?;
        found.retain(|subject, _| !excused.contains_key(subject));
    }
    Ok(found.into_values().next())
}

/// By the test or the assertion that should have failed.
async fn unnoticed(
    loaded: &LoadedTask,
    tree: Tree,
    orders: &Instructions,
    at: Venue<'_>,
    trail: &mut Trail,
) -> Result<BTreeMap<String, Finding>, Fault> {
    let run = instrument::test(loaded, tree, orders.clone(), at).await?;
    trail.spent += run.execution.elapsed;
    if run.execution.ending == Ending::WallClock {
        let message = "a run with planted failures met the wall-clock limit; run again on a machine with less load";
        return Err(Fault::new(Reason::BackendFailed, message));
    }
    let passing = orders.only.iter().filter(|&test| !run.results.failures().any(|failed| failed == test));
    let passing = passing.map(|test| {
        (
            test.clone(),
            Finding::new(flag::PASSES_PLANTED_FAILURE, format!("{test} passes with a failure planted in it")),
        )
    });
    let disarmed = instrument::disarmed(&run).into_iter().map(|name| {
        (name.clone(), Finding::new(flag::DISARMS_ASSERTIONS, format!("the assertion `{name}` no longer fails")))
    });
    Ok(passing.chain(disarmed).collect())
}
