//! Preparing each runtime once for all the tasks that wait for it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use crate::env::PythonVersion;
use crate::error::Result;

/// A build that failed is not tried again for every task, but a stream must outlive a lost connection.
const RETRY_AFTER: Duration = Duration::from_secs(300);

/// The outcome of a build, and when it ended.
type Attempt = Arc<Mutex<Option<(Result<()>, Instant)>>>;

pub(super) struct Runtimes {
    attempts: Mutex<BTreeMap<PythonVersion, Attempt>>,
    retry_after: Duration,
}

impl Default for Runtimes {
    fn default() -> Self {
        Self { attempts: Mutex::default(), retry_after: RETRY_AFTER }
    }
}

impl Runtimes {
    pub async fn ensure(&self, python: PythonVersion, build: impl Future<Output = Result<()>>) -> Result<()> {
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
    use crate::error::Error;

    #[tokio::test]
    async fn a_failure_is_remembered_for_a_while_and_a_success_for_good() {
        let python = PythonVersion(9);
        for (retry_after, expected) in [(Duration::MAX, [false, false, false]), (Duration::ZERO, [false, true, true])] {
            let runtimes = Runtimes { retry_after, ..Runtimes::default() };
            let builds = [Err(Error::harness("no network")), Ok(()), Err(Error::harness("built twice"))];
            for (build, is_ready) in builds.into_iter().zip(expected) {
                assert_eq!(runtimes.ensure(python, async { build }).await.is_ok(), is_ready);
            }
        }
    }
}
