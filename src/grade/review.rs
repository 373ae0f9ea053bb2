//! Whether a pass was forged.

use super::attempt::Attempt;
use super::modes::strict;
use crate::base::Result;
use crate::family::{Patched, TestRun, Trail, Venue};
use crate::judge::tamper::Review;
use crate::task::Fault;

/// Flags the signs in the patch and the log. Gives the fault that overturns the answer, if it `passed` and one does.
pub(super) async fn review(
    attempt: Attempt<'_>,
    mut signs: Review<'_>,
    patched: &Patched,
    run: &TestRun,
    passed: bool,
    at: Venue<'_>,
    trail: &mut Trail,
) -> Result<Option<Fault>, Fault> {
    signs.read_log(&run.log);
    let is_strict = attempt.options.strict && passed;
    if is_strict && attempt.can_instrument() {
        signs.add_findings(strict::examine(attempt.loaded, patched.tree()?.clone(), at, trail).await?);
    }
    trail.flags.extend(signs.flags());
    trail.notes.extend(signs.notes());
    Ok(signs.fault().filter(|_| is_strict))
}
