//! Whether a task's tests pass with no patch, in which case they show nothing about one.

use crate::family::{Patched, TestRun, Venue};
use crate::grade::LoadedTask;
use crate::grade::modes::instrument::{self, Instructions};
use crate::task::{Fault, Timeout};
use crate::tree::Tree;

/// Some bugs are endless loops, which would otherwise cost the whole official limit.
const TIMEOUT: Timeout = Timeout::TimesGold(10.0);
/// With less work than this, two short runs cost as much as a whole one.
const LONG_TICKS: u64 = 15_000_000;

pub async fn resolves(loaded: &LoadedTask, gold: &TestRun, at: Venue<'_>) -> Result<bool, Fault> {
    let (unpatched, at) = (loaded.rules.source(at).await?, at.within(TIMEOUT.limit(gold.execution.ticks)));
    if gold.execution.ticks >= LONG_TICKS && can_be_picked(loaded) && bug_shows_alone(loaded, &unpatched, at).await? {
        return Ok(false);
    }
    Ok(loaded.rules.test(&Patched::Tree(unpatched), at).await?.resolved())
}

/// Where a missing test counts as passed, nothing would show that one was wrongly left out.
fn can_be_picked(loaded: &LoadedTask) -> bool {
    loaded.rules.parser().is_some() && !loaded.task.fail_only && loaded.task.fail_to_pass.len() > 0
}

/// Whether the tests to fix, with no others before them, tell `unpatched` from gold.
async fn bug_shows_alone(loaded: &LoadedTask, unpatched: &Tree, at: Venue<'_>) -> Result<bool, Fault> {
    let fixes = async |tree| {
        let only = loaded.task.fail_to_pass.iter().cloned().collect();
        let only = Instructions { only, stop_at_failure: true, ..Instructions::default() };
        Ok::<_, Fault>(instrument::test(loaded, tree, only, at).await?.results.fail_to_pass.failure.is_empty())
    };
    Ok(!fixes(unpatched.clone()).await? && fixes(instrument::gold_tree(loaded, at).await?).await?)
}
