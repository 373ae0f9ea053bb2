//! `--fast`: running only as many tests as the verdict needs. `docs/guides/fast.md` says what that cannot see.

mod table;

use self::table::{Measured, Shortcut};
use super::instrument::{self, Instructions};
use crate::backend::Ending;
use crate::base::text::{counted, escape_controls, shortened};
use crate::base::{Result, blocking};
use crate::family::{TestRun, Venue};
use crate::grade::{Baseline, LoadedTask};
use crate::judge;
use crate::store::Bucket;
use crate::task::{Conditions, Fault, Outcome, Reason, Timeout};
use crate::tree::Tree;
pub use table::merge_into;

/// The codes in a result's `flags`.
mod flag {
    pub const FAST: &str = "fast";
    pub const PARTIAL_TALLIES: &str = "partial_tallies";
}

/// The probe's last line after it has cut a run short. The test's place among the expected ones follows.
const STOPPED: &str = "\nswegrade --fast stopped at expected test ";
const CALIBRATION_TIMEOUT: Timeout = Timeout::TimesGold(10.0);

/// A run of just the expected tests.
pub struct Quick {
    pub run: TestRun,
    /// The test whose failure cut it short.
    stopped_at: Option<String>,
}

impl Quick {
    pub fn flags(&self) -> impl Iterator<Item = &'static str> {
        [flag::FAST].into_iter().chain(self.stopped_at.as_ref().map(|_| flag::PARTIAL_TALLIES))
    }

    /// The usual message counts the tests that failed, which a run that stopped early cannot know.
    pub fn reword(&self, fault: Fault) -> Fault {
        match (&self.stopped_at, fault.reason) {
            (Some(test), Reason::NotFixed | Reason::BrokePassingTests) => {
                Fault { message: format!("{} did not pass, and --fast ran no further", shortened(test, 120)), ..fault }
            }
            _ => fault,
        }
    }
}

/// `None` if only the full run can give this answer's verdict.
pub async fn test(
    loaded: &LoadedTask,
    baseline: &Baseline,
    tree: &Tree,
    at: Venue<'_>,
) -> Result<Option<Quick>, Fault> {
    // Where a missing test counts as passed, nothing would show that one was wrongly left out.
    if loaded.task.fail_only {
        return Ok(None);
    }
    let (shortcut, gold) = calibrate(loaded, baseline, at).await?;
    match gold {
        _ if shortcut == Shortcut::None => Ok(None),
        Some((fixed, gold)) if fixed.fingerprint() == tree.fingerprint() && gold.run.would_repeat_on(at.terms) => {
            Ok(Some(gold))
        }
        _ => take(loaded, shortcut, tree, at).await,
    }
}

/// The line of a run's summary on what `--fast` did.
pub fn remark(outcomes: &[Outcome]) -> Option<String> {
    let flagged = |code| outcomes.iter().filter(|it| it.has_flag(code)).count();
    let (fast, stopped) = (flagged(flag::FAST), flagged(flag::PARTIAL_TALLIES));
    let answers = counted(fast, "answer");
    (fast > 0).then(|| {
        format!("--fast ran only the expected tests for {answers}; {stopped} stopped early, with partial tallies.")
    })
}

async fn take(loaded: &LoadedTask, shortcut: Shortcut, tree: &Tree, at: Venue<'_>) -> Result<Option<Quick>, Fault> {
    let task = &loaded.task;
    let urgent = if shortcut == Shortcut::Reordered { task.fail_to_pass.len() } else { 0 };
    let orders = Instructions {
        only: task.expected().cloned().collect(),
        urgent,
        stop_at_failure: true,
        ..Instructions::default()
    };
    let mut run = instrument::test(loaded, tree.clone(), orders, at).await?;
    let Some((_, rest)) = run.log.rsplit_once(STOPPED) else {
        return Ok(Some(Quick { run, stopped_at: None }));
    };
    // The log has the last word: a parser's quirk can pass the test that the probe saw fail.
    let culprit = rest.lines().next().and_then(|place| task.expected().nth(place.parse().ok()?));
    let Some(culprit) = culprit.filter(|&culprit| run.results.failures().any(|name| name == culprit)) else {
        return Ok(None);
    };
    let statuses = judge::statuses(instrument::parser(loaded)?, &run.log).unwrap_or_default();
    for tests in [&mut run.results.fail_to_pass, &mut run.results.pass_to_pass] {
        tests.failure.retain(|name| name == culprit || statuses.of_expected(name).is_some());
    }
    Ok(Some(Quick { run, stopped_at: Some(culprit.clone()) }))
}

/// A task's shortcut. The caller that measures it is given gold's tree and run too.
type Calibrated = (Shortcut, Option<(Tree, Quick)>);

async fn calibrate(loaded: &LoadedTask, baseline: &Baseline, mut at: Venue<'_>) -> Result<Calibrated, Fault> {
    let Some(key) = table::key(loaded) else { return Ok((Shortcut::None, None)) };
    let (store, entry) = (at.store.clone(), table::entry_name(&key));
    let known = || Measured::find(at.store, &key).map(|row| (row.shortcut, None));
    if let Some(known) = known() {
        return Ok(known);
    }
    let _lock = blocking(move || store.lock(Bucket::Calibrations, &entry)).await.ok();
    if let Some(known) = known() {
        return Ok(known);
    }
    (at.terms.limit, at.terms.conditions) = (CALIBRATION_TIMEOUT.limit(baseline.gold_ticks), Conditions::default());
    let (shortcut, gold) = measure(loaded, baseline, at).await?;
    let gold_ticks = gold.as_ref().map_or(baseline.gold_ticks, |(_, gold)| gold.run.execution.ticks);
    let measured = Measured { instance_id: escape_controls(&loaded.task.instance_id), key, shortcut, gold_ticks };
    at.store.warn_if_unsaved(measured.save(at.store));
    Ok((shortcut, gold))
}

/// The boldest shortcut by which gold and the unpatched tree both get the verdicts of their full runs.
async fn measure(loaded: &LoadedTask, baseline: &Baseline, at: Venue<'_>) -> Result<Calibrated, Fault> {
    let (fixed, unpatched) = (instrument::gold_tree(loaded, at).await?, loaded.rules.source(at).await?);
    for shortcut in [Shortcut::Reordered, Shortcut::InOrder] {
        let Some(gold) = take(loaded, shortcut, &fixed, at).await? else { continue };
        if gold.run.execution.ending == Ending::WallClock {
            let message = "calibrating --fast ran into the wall-clock limit; run again on a machine with less load";
            return Err(Fault::new(Reason::BackendFailed, message));
        }
        if gold.run.resolved()
            && let Some(unfixed) = take(loaded, shortcut, &unpatched, at).await?
            && unfixed.run.resolved() == baseline.passes_without_fix
        {
            return Ok((shortcut, Some((fixed, gold))));
        }
    }
    Ok((Shortcut::None, None))
}
