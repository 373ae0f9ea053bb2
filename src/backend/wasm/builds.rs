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
    pub async fn ensure(&self, python: PythonVersion, build: impl Future<Output = Result<T>>) -> Result<T> {
        let attempt = self.attempts.lock().await.entry(python).or_default().clone();
        let mut attempt = attempt.lock().await;
        match &*attempt {
            Some((outcome, ended)) if outcome.is_ok() || ended.elapsed() < self.retry_after => outcome.clone(),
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
                assert_eq!(runtimes.ensure(python, async { build }).await.is_ok(), is_ready);
            }
        }
    }
}
