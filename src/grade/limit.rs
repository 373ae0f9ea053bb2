//! How long an answer's tests may take.

use super::attempt::Attempt;
use super::baseline::run_gold;
use crate::backend::Ending;
use crate::base::parallel::locked;
use crate::family::{Patched, TestRun, Venue};
use crate::task::{Fault, Terms, Timeout};

impl Attempt<'_> {
    /// `at`, with the user's limit in place of the official one.
    pub(super) async fn limited<'a>(self, at: Venue<'a>) -> Result<Venue<'a>, Fault> {
        let timeout = self.options.timeout;
        let gold_ticks = match timeout {
            Timeout::Auto if !self.place.is_stand_in() => return Ok(at),
            Timeout::Seconds(_) => 0,
            Timeout::Auto | Timeout::TimesGold(_) => self.baseline(at).await?.gold_ticks,
        };
        let gold_time = *locked(&self.place.gold_time);
        let backstop = timeout.backstop(gold_ticks, gold_time).filter(|_| self.place.is_stand_in());
        Ok(Venue { terms: Terms { limit: timeout.limit(gold_ticks), backstop, ..at.terms }, ..at })
    }

    /// Runs the tests. If they meet a backstop that was only estimated, gold is timed, and they get what that allows.
    pub(super) async fn test(self, patched: &Patched, at: Venue<'_>) -> Result<TestRun, Fault> {
        let run = self.loaded.rules.test(patched, at).await?;
        if run.execution.ending != Ending::WallClock || at.terms.backstop.is_none() {
            return Ok(run);
        }
        let turn = self.place.turn.lock().await;
        if locked(&self.place.gold_time).is_none() {
            run_gold(self.loaded, self.place, self.afresh()).await?;
        }
        drop(turn);
        let measured = self.limited(at).await?;
        if measured.terms.backstop > at.terms.backstop {
            self.loaded.rules.test(patched, measured).await
        } else {
            Ok(run)
        }
    }
}
