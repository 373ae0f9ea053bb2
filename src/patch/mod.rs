//! Parsing diffs and applying them to a tree as the official harness does.
//!
//! `git apply` and GNU patch disagree on what a diff says as well as on where it goes, so each has its own reader.

mod budget;
mod chain;
mod extract;
mod git;
mod gnu;
mod hunk;
mod ignore;
mod names;
mod rejection;
mod repair;
mod rescue;
#[cfg(test)]
mod tests;
mod workdir;
mod wrapping;
pub mod write;

pub use chain::{Applied, Method};
pub use extract::extract_diff;
pub use rejection::Rejection;
pub use repair::Repaired;
pub use rescue::rescue;

use crate::base::Result;
use crate::base::limits::{Limits, shown_size};
use crate::tree::Tree;
use budget::{Budget, Stop, Work};
use workdir::Workdir;

/// Applies an answer by the official chain of commands. `tree` is the image's last commit.
pub fn apply(tree: &Tree, diff: impl AsRef<[u8]>) -> Result<Result<Applied, Rejection>> {
    apply_within(tree, diff.as_ref(), Limits::default().patch)
}

/// As [`apply`], where the patch, with all that it reads and unpacks, may come to `most_bytes`.
pub fn apply_within(tree: &Tree, diff: &[u8], most_bytes: u64) -> Result<Result<Applied, Rejection>> {
    match chain::run(tree, diff, Budget::of(most_bytes)) {
        Err(Stop::TooLarge) => Ok(Err(Rejection::new(format!(
            "the patch is too large: with the files that it changes, it passes the limit of {} (--max-patch)",
            shown_size(most_bytes)
        )))),
        Err(Stop::Rejected(rejection)) => {
            Ok(Err(wrapping::unwrap(diff).map_or(rejection, |wrapped| Rejection::new(wrapped.problem))))
        }
        work => outcome(work),
    }
}

/// Puts back every path that the test patch names, whatever the answer left there, and then applies it.
pub fn apply_tests(patched: &Tree, diff: &str) -> Result<Result<Tree, Rejection>> {
    if diff.trim().is_empty() {
        return Ok(Ok(patched.clone()));
    }
    // The official script passes the diff in a here-document, which adds a newline.
    outcome(restore_and_apply(patched, format!("{diff}\n").as_bytes()))
}

fn restore_and_apply(patched: &Tree, diff: &[u8]) -> Work<Tree> {
    let (base, mut workdir) = (patched.pristine(), Workdir::new(patched));
    workdir.budget.admit(diff)?;
    let sections = git::parse(diff)?;
    for path in sections.iter().flat_map(git::Section::paths).filter(|path| names::git_accepts(path)) {
        workdir.force(path, base.get(path)?)?;
    }
    git::apply(&mut workdir, &sections, git::Strategy::Plain)?;
    workdir.into_tree()
}

/// Rewrites a diff that the official chain refuses, if it has one clear meaning and then applies.
pub fn repair(tree: &Tree, diff: impl AsRef<[u8]>) -> Result<Option<Repaired>> {
    let diff = diff.as_ref();
    if apply(tree, diff)?.is_ok() {
        return Ok(None);
    }
    match outcome(repair::rewrite(tree, diff))? {
        Ok(Some(repaired)) if apply(tree, &repaired.diff)?.is_ok() => Ok(Some(repaired)),
        _ => Ok(None),
    }
}

/// Separates our own failures from the patch's.
fn outcome<T>(work: Work<T>) -> Result<Result<T, Rejection>> {
    match work {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Rejected(rejection)) => Ok(Err(rejection)),
        Err(Stop::TooLarge | Stop::TooCostly) => {
            Ok(Err(Rejection::new("the patch is too large, or takes too much searching to place; make it smaller")))
        }
        Err(Stop::Failed(error)) => Err(error),
    }
}
