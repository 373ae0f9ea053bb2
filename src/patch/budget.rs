//! Limits on the work that one patch may cause. They count, and never read a clock, so verdicts repeat.

use std::cell::Cell;

use bstr::ByteSlice;

use super::Rejection;
use crate::base::Error;
use crate::base::limits::Limits;

/// Why applying ended early.
#[derive(Debug)]
pub enum Stop {
    /// One command refuses the patch; the next may take it.
    Rejected(Rejection),
    TooLarge,
    TooCostly,
    Failed(Error),
}

pub type Work<T> = Result<T, Stop>;

impl From<Rejection> for Stop {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(rejection)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Catches a rejection, and lets the other reasons to stop pass.
pub fn attempt<T>(work: Work<T>) -> Work<Result<T, Rejection>> {
    match work {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Rejected(rejection)) => Ok(Err(rejection)),
        Err(stop) => Err(stop),
    }
}

pub struct Budget {
    steps: Cell<usize>,
    bytes: Cell<usize>,
}

impl Default for Budget {
    fn default() -> Self {
        Self::of(Limits::default().patch)
    }
}

impl Budget {
    pub fn of(bytes: u64) -> Self {
        Self { steps: Cell::new(200_000_000), bytes: Cell::new(bytes.try_into().unwrap_or(usize::MAX)) }
    }

    /// A step is about one comparison of two short lines.
    pub fn steps(&self, count: usize) -> Work<()> {
        spend(&self.steps, count).ok_or(Stop::TooCostly)
    }

    /// Content that is about to be held or scanned.
    pub fn bytes(&self, count: usize) -> Work<()> {
        spend(&self.bytes, count).ok_or(Stop::TooLarge)
    }

    /// What the readers will hold for a diff, a few dozen bytes for each of its lines.
    pub fn admit(&self, diff: &[u8]) -> Work<()> {
        self.bytes(diff.len().saturating_add(diff.find_iter("\n").count().saturating_mul(64)))
    }

    pub fn equal(&self, left: &[u8], right: &[u8]) -> Work<bool> {
        self.steps(1 + left.len().min(right.len()) / 128)?;
        Ok(left == right)
    }
}

fn spend(left: &Cell<usize>, amount: usize) -> Option<()> {
    left.get().checked_sub(amount).map(|rest| left.set(rest))
}
