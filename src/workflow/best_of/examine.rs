//! Checking whether an attempt is plausible.

use std::sync::Arc;

use tokio::sync::OnceCell;

use super::blind::{Problem, Runner};
use super::change::{self, Change};
use super::regression::Tester;
use super::suite::Suite;
use super::{Effort, Examined, lint};
use crate::base::text::{counted, shortened, some_of};
use crate::base::{Result, blocking};
use crate::patch;
use crate::tree::Tree;

/// Holds what the attempts at one task share.
pub struct Examiner<'a> {
    runner: Runner<'a>,
    problem: &'a Problem,
    effort: Effort,
    base: OnceCell<Result<Tree>>,
    suite: OnceCell<Arc<Suite>>,
}

impl<'a> Examiner<'a> {
    pub fn new(runner: Runner<'a>, problem: &'a Problem, effort: Effort) -> Self {
        Self { runner, problem, effort, base: OnceCell::new(), suite: OnceCell::new() }
    }

    pub async fn base(&self) -> Result<Tree> {
        self.base.get_or_init(|| self.runner.checkout(self.problem)).await.clone()
    }

    /// Makes the checks in turn until one fails. After an error, those that were made still stand.
    pub async fn examine(&self, attempt: &mut Examined) -> Result<()> {
        if !attempt.has_patch {
            return Ok(());
        }
        let (base, diff) = (self.base().await?, attempt.patch.clone());
        let tree = base.clone();
        let applied = blocking(move || patch::apply(&tree, &diff)).await?;
        let patched = match applied {
            Ok(applied) if applied.tree.fingerprint() != base.fingerprint() => applied.tree,
            other => {
                attempt.checks.edit_outcome = Some(false);
                let why = other.err().map(|why| format!("does not apply: {why}"));
                attempt.fault = Some(why.unwrap_or_else(|| "changes nothing".to_owned()));
                return Ok(());
            }
        };
        attempt.checks.edit_outcome = Some(true);

        let changes = change::between(&base, &patched)?;
        let errors = lint::new_errors(self.runner, self.problem.environment()?.python, &patched, &changes).await?;
        attempt.checks.lint_outcome = Some(errors.is_empty());
        if !errors.is_empty() {
            attempt.fault = Some(format!("fails the lint: {}", some_of(errors, 3)));
            return Ok(());
        }

        let tester = Tester { runner: self.runner, problem: self.problem, seconds: self.effort.seconds };
        for file in self.nearest_tests(&base, changes).await? {
            let broken = tester.broken(&file, &patched, &[&base]).await?;
            if !broken.is_empty() {
                let (count, names) = (counted(broken.len(), "test"), broken.iter().map(|name| shortened(name, 120)));
                attempt.fault = Some(format!("breaks {count} of {file}: {}", some_of(names, 3)));
            }
            attempt.test_files.push(file);
            if attempt.fault.is_some() {
                break;
            }
        }
        attempt.checks.test_outcome = Some(attempt.fault.is_none());
        Ok(())
    }

    async fn nearest_tests(&self, base: &Tree, changes: Vec<Change>) -> Result<Vec<String>> {
        let base = base.clone();
        let suite = self.suite.get_or_try_init(|| blocking(move || Suite::read(&base).map(Arc::new))).await?.clone();
        let most = self.effort.test_files;
        blocking(move || Ok(suite.nearest(&changes, most))).await
    }
}
