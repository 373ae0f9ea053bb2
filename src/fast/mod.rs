//! `--fast`: running only as many tests as the verdict needs. `docs/fast.md` says what that cannot see.

mod table;

use crate::backend::{Conditions, Ending};
use crate::judge;
use crate::probe::{self, Orders, Rig};
use crate::report::terminal::{counted, shortened};
use crate::run::{Calibration, Fault, Outcome, Reason, Timeout, Trial, blocking};
use crate::store::Bucket;
use crate::tree::Tree;
pub use table::merge_into;
use table::{Row, Shortcut};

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
    pub trial: Trial,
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
pub async fn trial(rig: Rig<'_>, calibration: &Calibration, tree: Tree) -> Result<Option<Quick>, Fault> {
    // Where a missing test counts as passed, nothing would show that one was wrongly left out.
    if rig.case.task.fail_only {
        return Ok(None);
    }
    let (shortcut, gold) = calibrate(rig, calibration).await?;
    match gold {
        _ if shortcut == Shortcut::None => Ok(None),
        Some(gold) if rig.conditions == Conditions::default() && gold.trial.stands_for(&tree, rig.limit) => {
            Ok(Some(gold))
        }
        _ => take(rig, shortcut, tree).await,
    }
}

/// The line of a run's summary on what `--fast` did.
pub fn remark(outcomes: &[Outcome]) -> Option<String> {
    let flagged = |code| outcomes.iter().filter(|it| it.flags.iter().any(|flag| flag == code)).count();
    let (fast, stopped) = (flagged(flag::FAST), flagged(flag::PARTIAL_TALLIES));
    let answers = counted(fast, "answer");
    (fast > 0).then(|| {
        format!("--fast ran only the expected tests for {answers}; {stopped} stopped early, with partial tallies.")
    })
}

async fn take(rig: Rig<'_>, shortcut: Shortcut, tree: Tree) -> Result<Option<Quick>, Fault> {
    let task = &rig.case.task;
    let urgent = if shortcut == Shortcut::Reordered { task.fail_to_pass.len() } else { 0 };
    let orders = Orders { only: probe::expected(task).cloned().collect(), urgent, stop_at_failure: true, insert: None };
    let mut trial = Trial { tree: Some(tree.fingerprint()), ..rig.run(tree, orders).await? };
    let Some((_, rest)) = trial.log.rsplit_once(STOPPED) else {
        return Ok(Some(Quick { trial, stopped_at: None }));
    };
    // The log has the last word: a parser's quirk can pass the test that the probe saw fail.
    let culprit = rest.lines().next().and_then(|place| probe::expected(task).nth(place.parse().ok()?));
    let Some(culprit) = culprit.filter(|&culprit| trial.verdict.failures().any(|name| name == culprit)) else {
        return Ok(None);
    };
    let statuses = judge::statuses(rig.parser(), &trial.log).unwrap_or_default();
    for tests in [&mut trial.verdict.fail_to_pass, &mut trial.verdict.pass_to_pass] {
        tests.failure.retain(|name| name == culprit || statuses.of_expected(name).is_some());
    }
    Ok(Some(Quick { trial, stopped_at: Some(culprit.clone()) }))
}

/// The task's shortcut. The caller that measures it is given gold's run too.
async fn calibrate(rig: Rig<'_>, calibration: &Calibration) -> Result<(Shortcut, Option<Quick>), Fault> {
    let known = || Row::find(&rig.bench.store, rig.setting).map(|row| (row.shortcut, None));
    if let Some(known) = known() {
        return Ok(known);
    }
    let (store, entry) = (rig.bench.store.clone(), table::entry_name(rig.setting));
    let _lock = blocking(move || store.lock(Bucket::Calibrations, &entry)).await?;
    if let Some(known) = known() {
        return Ok(known);
    }
    let limit = CALIBRATION_TIMEOUT.limit(calibration.gold_ticks);
    let (shortcut, gold) = measure(Rig { limit, conditions: Conditions::default(), ..rig }, calibration).await?;
    let ticks = gold.as_ref().map_or(calibration.gold_ticks, |gold| gold.trial.execution.ticks);
    Row::new(rig.case, rig.setting, shortcut, ticks).save(&rig.bench.store, rig.setting)?;
    Ok((shortcut, gold))
}

/// The boldest shortcut by which gold and the unpatched tree both get the verdicts of their full runs.
async fn measure(rig: Rig<'_>, calibration: &Calibration) -> Result<(Shortcut, Option<Quick>), Fault> {
    let (fixed, unpatched) = (rig.gold_tree().await?, rig.bench.checkout(rig.case, rig.setting).await?);
    for shortcut in [Shortcut::Reordered, Shortcut::InOrder] {
        let Some(gold) = take(rig, shortcut, fixed.clone()).await? else { continue };
        if gold.trial.execution.ending == Ending::WallClock {
            let message = "calibrating --fast ran into the wall-clock limit; run again on a machine with less load";
            return Err(Fault { reason: Reason::BackendFailed, message: message.into() });
        }
        if gold.trial.resolved()
            && let Some(unfixed) = take(rig, shortcut, unpatched.clone()).await?
            && unfixed.trial.resolved() == calibration.passes_without_fix
        {
            return Ok((shortcut, Some(gold)));
        }
    }
    Ok((Shortcut::None, None))
}
