//! Preparing each runtime once for all the tasks that wait for it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use crate::base::Result;
use crate::env::PythonVersion;

/// A build that failed is not tried again for every task, but a stream must outlive a lost connection.
const RETRY_AFTER: Duration = Duration::from_secs(300);

/// The outcome of a build, and when it ended.
type Attempt<T> = Arc<Mutex<Option<(Result<T>, Instant)>>>;

pub(super) struct Builds<T> {
    attempts: Mutex<BTreeMap<PythonVersion, Attempt<T>>>,
    retry_after: Duration,
}

impl<T> Default for Builds<T> {
    fn default() -> Self {
        Self { attempts: Mutex::default(), retry_after: RETRY_AFTER }
    }
}

impl<T: Clone> Builds<T> {
    /// Builds again what is no longer `at_hand`, since the cache can be cleaned under a running grader.
    pub async fn ensure(
        &self,
        python: PythonVersion,
        at_hand: impl Fn(&T) -> bool,
        build: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let attempt = self.attempts.lock().await.entry(python).or_default().clone();
        let mut attempt = attempt.lock().await;
        match &*attempt {
            Some((Ok(built), _)) if at_hand(built) => Ok(built.clone()),
            Some((Err(error), ended)) if ended.elapsed() < self.retry_after => Err(error.clone()),
            _ => attempt.insert((build.await, Instant::now())).0.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Error;

    #[tokio::test]
    async fn a_failure_is_remembered_for_a_while_and_a_success_for_good() {
        let python = PythonVersion(9);
        for (retry_after, expected) in [(Duration::MAX, [false, false, false]), (Duration::ZERO, [false, true, true])] {
            let runtimes = Builds { retry_after, ..Builds::default() };
            let builds = [Err(Error::harness("no network")), Ok(()), Err(Error::harness("built twice"))];
            for (build, is_ready) in builds.into_iter().zip(expected) {
                assert_eq!(runtimes.ensure(python, |()| true, async { build }).await.is_ok(), is_ready);
            }
        }
    }

    #[tokio::test]
    async fn what_has_left_the_cache_is_built_again() {
        let (runtimes, python) = (Builds::default(), PythonVersion(9));
        for (at_hand, build, expected) in [(true, 1, 1), (true, 2, 1), (false, 3, 3)] {
            assert_eq!(runtimes.ensure(python, |_| at_hand, async { Ok(build) }).await.unwrap(), expected);
        }
    }
}
