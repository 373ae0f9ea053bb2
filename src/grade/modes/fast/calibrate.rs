//! Finding what a task allows, by trying it on gold and on the unpatched tree.

use std::collections::BTreeSet;

use super::pieces::InPieces;
use super::quick::{Quick, take, whole};
use super::reach::Reach;
use super::table::{self, Measured, Shortcut};
use crate::backend::Ending;
use crate::base::blocking;
use crate::base::text::escape_controls;
use crate::family::{TestRun, Venue};
use crate::grade::modes::instrument::{self, Instructions};
use crate::grade::{Baseline, LoadedTask};
use crate::judge::tamper::Changed;
use crate::judge::tamper::diff::test_patch_paths;
use crate::store::Bucket;
use crate::task::{Conditions, Fault, Reason, Timeout};
use crate::tree::Tree;

const TIMEOUT: Timeout = Timeout::TimesGold(10.0);

pub struct Calibrated {
    pub shortcut: Shortcut,
    pub reach: Option<Reach>,
    /// Gold's tree and its run of all the expected tests, for the caller that measured them.
    pub gold: Option<(Tree, Quick)>,
}

const ALLOWS_NOTHING: Calibrated = Calibrated { shortcut: Shortcut::None, reach: None, gold: None };

pub async fn calibrate(loaded: &LoadedTask, baseline: &Baseline, mut at: Venue<'_>) -> Result<Calibrated, Fault> {
    let Some(key) = table::key(loaded) else { return Ok(ALLOWS_NOTHING) };
    let (store, entry) = (at.store.clone(), table::entry_name(&key));
    let recalled = |Measured { shortcut, reach, .. }| Calibrated { shortcut, reach, gold: None };
    if let Some(known) = Measured::find(at.store, &key) {
        return Ok(recalled(known));
    }
    let _lock = blocking(move || store.lock(Bucket::Calibrations, &entry)).await.ok();
    if let Some(known) = Measured::find(at.store, &key) {
        return Ok(recalled(known));
    }
    (at.terms.limit, at.terms.conditions) = (TIMEOUT.limit(baseline.gold_ticks), Conditions::default());
    at.terms.expects_more = true;
    let found = measure(loaded, baseline, at).await?;
    let gold_ticks = found.gold.as_ref().map_or(baseline.gold_ticks, |(_, gold)| gold.run.execution.ticks);
    let (instance_id, shortcut, reach) =
        (escape_controls(&loaded.task.instance_id), found.shortcut, found.reach.clone());
    at.store.warn_if_unsaved(Measured { instance_id, key, shortcut, gold_ticks, reach }.save(at.store));
    Ok(found)
}

/// The boldest shortcut by which gold and the unpatched tree both get the verdicts of their full runs.
async fn measure(loaded: &LoadedTask, baseline: &Baseline, at: Venue<'_>) -> Result<Calibrated, Fault> {
    let (fixed, unpatched) = (instrument::gold_tree(loaded, at).await?, loaded.rules.source(at).await?);
    let all = whole(&loaded.task);
    for shortcut in [Shortcut::Reordered, Shortcut::InOrder] {
        let Some(gold) = take(loaded, shortcut, &all, &fixed, at).await? else { continue };
        if repeatable(&gold.run)?.resolved()
            && let Some(unfixed) = take(loaded, shortcut, &all, &unpatched, at).await?
            && repeatable(&unfixed.run)?.resolved() == baseline.passes_without_fix
        {
            let is_free = shortcut == Shortcut::Reordered && !baseline.passes_without_fix;
            let reach = if is_free { reach(loaded, &fixed, &gold.run, unpatched, at).await? } else { None };
            return Ok(Calibrated { shortcut, reach, gold: Some((fixed, gold)) });
        }
    }
    Ok(ALLOWS_NOTHING)
}

/// `None` if there is nothing to leave out, or if the FAIL_TO_PASS tests need the others.
async fn reach(
    loaded: &LoadedTask,
    fixed: &Tree,
    gold: &TestRun,
    mut tree: Tree,
    at: Venue<'_>,
) -> Result<Option<Reach>, Fault> {
    let (task, expected) = (&loaded.task, Vec::from_iter(loaded.task.expected().cloned()));
    let [to_fix, to_keep] = [0..task.fail_to_pass.len(), task.fail_to_pass.len()..expected.len()];
    if to_fix.is_empty() || to_keep.is_empty() {
        return Ok(None);
    }
    let Some(alone) = take(loaded, Shortcut::Reordered, &[to_fix.collect()], fixed, at).await? else { return Ok(None) };
    if !repeatable(&alone.run)?.resolved() {
        return Ok(None);
    }
    let changed = Changed::between(&tree, fixed, &test_patch_paths(task))?;
    let mut reach = Reach::mark(&mut tree, &changed, gold.execution.ticks.saturating_sub(alone.run.execution.ticks))?;
    let (pieces, orders) =
        ([to_keep.collect()], Instructions { only: expected.clone(), records_reach: true, ..Instructions::default() });
    let run = instrument::test(loaded, tree, orders, Venue { on: &InPieces::new(at.on, &pieces), ..at }).await?;
    let passed = BTreeSet::from_iter(&repeatable(&run)?.results.pass_to_pass.success);
    let has_passed = |place| pieces[0].contains(&place) && passed.contains(&expected[place]);
    reach.learn(&instrument::reached(&run), has_passed);
    Ok(Some(reach))
}

fn repeatable(run: &TestRun) -> Result<&TestRun, Fault> {
    let message = "calibrating --fast ran into the wall-clock limit; run again on a machine with less load";
    if run.execution.ending == Ending::WallClock { Err(Fault::new(Reason::BackendFailed, message)) } else { Ok(run) }
}
