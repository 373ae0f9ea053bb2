//! `--fast`: running only as many tests as the verdict needs. `docs/guides/fast.md` says what that cannot see.

mod calibrate;
mod outline;
mod pieces;
mod quick;
mod reach;
mod table;

use std::time::Duration;

use self::calibrate::{Calibrated, calibrate};
use self::quick::{Quick, flag, take, whole};
use self::table::Shortcut;
use crate::base::text::counted;
use crate::family::Venue;
use crate::grade::{Baseline, LoadedTask};
use crate::judge::tamper::Changed;
use crate::task::{Fault, Outcome, Task};
use crate::tree::{File, Tree};
pub use table::merge_into;

/// `None` if only the full run can give the verdict of this answer, whose `tree` has these files `changed`.
pub async fn test(
    loaded: &LoadedTask,
    baseline: &Baseline,
    tree: &Tree,
    changed: &Changed,
    at: Venue<'_>,
) -> Result<Option<Quick>, Fault> {
    // Where a missing test counts as passed, nothing would show that one was wrongly left out.
    if loaded.task.fail_only {
        return Ok(None);
    }
    let Calibrated { shortcut, reach, gold } = calibrate(loaded, baseline, at).await?;
    if shortcut == Shortcut::None {
        return Ok(None);
    }
    let (all, mut spent) = (whole(&loaded.task), Duration::ZERO);
    let fewer = reach.map(|reach| pieces::plan(&loaded.task, &reach.unreached(changed), reach.ticks));
    if let Some(pieces) = fewer.filter(|pieces| *pieces != all)
        && let Some(quick) = take(loaded, shortcut, &pieces, tree, at).await?
    {
        if stands(&quick, &loaded.task, changed) {
            return Ok(Some(quick));
        }
        spent = quick.run.execution.elapsed;
    }
    let is_same =
        |(fixed, gold): &(Tree, Quick)| fixed.fingerprint() == tree.fingerprint() && gold.run.would_repeat_on(at.terms);
    let mut quick = match gold.filter(is_same) {
        Some((_, gold)) => Some(gold),
        None => take(loaded, shortcut, &all, tree, at).await?,
    };
    quick.iter_mut().for_each(|quick| quick.run.execution.elapsed += spent);
    Ok(quick)
}

/// Whether a run that parted some tests from the others gives the verdict.
fn stands(Quick { run, stopped_at, .. }: &Quick, task: &Task, changed: &Changed) -> bool {
    if run.resolved() {
        // An edited file that was not loaded may not even compile, and a stray one that was is a change like any other.
        let was_loaded = |path| run.execution.witness.as_ref().is_some_and(|report| report.loaded.contains(path));
        let is_as_assumed =
            |(path, [before, _]): (_, &[Option<File>; 2])| was_loaded(path) != reach::is_stray(path, before.as_ref());
        return run.left_out.is_empty() || changed.iter().all(is_as_assumed);
    }
    // A PASS_TO_PASS test may have failed, or crashed the run, for want of another.
    let is_to_fix = |test: &String| task.fail_to_pass.iter().any(|name| name == test);
    let failed_to_fix = run.results.valid_log && !run.results.fail_to_pass.failure.is_empty();
    !run.execution.finished() || (failed_to_fix && stopped_at.as_ref().is_none_or(is_to_fix))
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
