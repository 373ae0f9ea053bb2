//! One run of expected tests, which ends at the first that fails.

use super::pieces::{InPieces, Piece};
use super::table::Shortcut;
use crate::base::text::shortened;
use crate::family::{TestRun, Venue};
use crate::grade::LoadedTask;
use crate::grade::modes::instrument::{self, Instructions};
use crate::judge;
use crate::task::{Fault, Reason, Task};
use crate::tree::Tree;

/// The codes in a result's `flags`.
pub mod flag {
    pub const FAST: &str = "fast";
    pub const PARTIAL_TALLIES: &str = "partial_tallies";
    pub const UNREACHED_LEFT_OUT: &str = "unreached_left_out";
}

/// The probe's last line after it has cut a run short. The test's place among the expected ones follows.
const STOPPED: &str = "\nswegrade --fast stopped at expected test ";

pub struct Quick {
    pub run: TestRun,
    /// The test whose failure cut it short.
    pub(super) stopped_at: Option<String>,
    /// The flag that says why some expected tests did not run.
    omission: Option<&'static str>,
}

impl Quick {
    pub fn flags(&self) -> impl Iterator<Item = &'static str> {
        [flag::FAST].into_iter().chain(self.omission)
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

/// All the expected tests, in one piece.
pub fn whole(task: &Task) -> [Piece; 1] {
    [(0..task.expected().count()).collect()]
}

/// `None` if the run settles nothing.
pub async fn take(
    loaded: &LoadedTask,
    shortcut: Shortcut,
    pieces: &[Piece],
    tree: &Tree,
    at: Venue<'_>,
) -> Result<Option<Quick>, Fault> {
    let (task, on) = (&loaded.task, InPieces::new(at.on, pieces));
    let orders = Instructions {
        only: task.expected().cloned().collect(),
        urgent: if shortcut == Shortcut::Reordered { task.fail_to_pass.len() } else { 0 },
        stop_at_failure: true,
        ..Instructions::default()
    };
    let mut run = instrument::test(loaded, tree.clone(), orders, Venue { on: &on, ..at }).await?;
    keep_only(&mut run, task, on.finished());
    let is_partial = on.finished().len() < pieces.len();
    let Some((_, rest)) = run.log.rsplit_once(STOPPED) else {
        let why = if is_partial { flag::PARTIAL_TALLIES } else { flag::UNREACHED_LEFT_OUT };
        let (omission, is_settled) = ((!run.left_out.is_empty()).then_some(why), !(is_partial && run.resolved()));
        return Ok(is_settled.then_some(Quick { run, stopped_at: None, omission }));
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
    Ok(Some(Quick { run, stopped_at: Some(culprit.clone()), omission: Some(flag::PARTIAL_TALLIES) }))
}

/// Judges the run as if no test were expected but those of its `pieces`.
fn keep_only(run: &mut TestRun, task: &Task, pieces: &[Piece]) {
    run.left_out = task.expected().cloned().collect();
    for (_, name) in task.expected().enumerate().filter(|(place, _)| pieces.iter().any(|it| it.contains(place))) {
        run.left_out.remove(name);
    }
    run.results.pass_to_pass.failure.retain(|name| !run.left_out.contains(name));
    run.results.resolved = run.results.valid_log && run.results.failures().next().is_none();
}
