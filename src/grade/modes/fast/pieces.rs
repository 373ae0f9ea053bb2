//! Running some of the expected tests, in pieces that idle workers can share.
//!
//! The pieces depend only on the task and the answer, so the result is the same with any number of workers.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::TryStreamExt as _;
use futures_util::stream::FuturesOrdered;

use crate::backend::{About, CommandRun, Ending, Execution, Ground, NOTE, Request, Testbed, Work};
use crate::base::Error;
use crate::task::{Fault, Task};
use crate::tree::{File, Tree};

/// Each piece starts the runner again, which must be a small part of its work.
const FEWEST_TICKS: u64 = 20_000_000;
const MOST_PIECES: usize = 8;

/// Tests, by their places in the task's lists.
pub type Piece = BTreeSet<usize>;

/// All but the `unreached` tests. `ticks` is the work of all the PASS_TO_PASS ones.
pub fn plan(task: &Task, unreached: &Piece, ticks: u64) -> Vec<Piece> {
    let (to_fix, to_keep) = (task.fail_to_pass.len(), task.pass_to_pass.len());
    let kept = Vec::from_iter((to_fix..to_fix + to_keep).filter(|place| !unreached.contains(place)));
    let count = (ticks / to_keep.max(1) as u64 * kept.len() as u64 / FEWEST_TICKS).min(MOST_PIECES as u64) as usize;
    if count < 2 {
        return vec![(0..to_fix).chain(kept).collect()];
    }
    let rest = kept.chunks(kept.len().div_ceil(count)).map(|places| places.iter().copied().collect());
    [(0..to_fix).collect()].into_iter().chain(rest).collect()
}

/// A testbed on which a run is made of pieces. The first goes alone, and the run ends with any that does not succeed.
pub struct InPieces<'a> {
    inner: &'a dyn Testbed,
    pieces: &'a [Piece],
    finished: AtomicUsize,
}

impl<'a> InPieces<'a> {
    pub fn new(inner: &'a dyn Testbed, pieces: &'a [Piece]) -> Self {
        Self { inner, pieces, finished: AtomicUsize::new(0) }
    }

    /// The pieces that the last run was made of.
    pub fn finished(&self) -> &'a [Piece] {
        &self.pieces[..self.finished.load(Relaxed)]
    }

    async fn run_piece(&self, mut request: Request, piece: &Piece) -> Result<Execution, Fault> {
        if let Work::Command(CommandRun { tree, .. }) = &mut request.work {
            tree.set(NOTE, Some(File::regular(String::from_iter(piece.iter().map(|place| format!("{place}\n"))))))?;
        }
        self.inner.run(request).await
    }
}

#[async_trait::async_trait]
impl Testbed for InPieces<'_> {
    fn about(&self) -> &About {
        self.inner.about()
    }

    async fn ready(&self) -> Result<Ground, Fault> {
        self.inner.ready().await
    }

    async fn install(&self, tree: Tree) -> Result<CommandRun, Fault> {
        self.inner.install(tree).await
    }

    async fn run(&self, mut request: Request) -> Result<Execution, Fault> {
        let (first, others) = self.pieces.split_first().ok_or_else(|| Error::harness("a run has no pieces"))?;
        request.terms.expects_more |= !others.is_empty();
        let mut whole = self.run_piece(request.clone(), first).await?;
        self.finished.store(1, Relaxed);
        let mut others = FuturesOrdered::from_iter(others.iter().map(|piece| self.run_piece(request.clone(), piece)));
        while whole.ending == Ending::Exited(0)
            && let Some(next) = others.try_next().await?
        {
            whole.append(next);
            self.finished.fetch_add(1, Relaxed);
        }
        Ok(whole)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_long_work_is_split_and_each_reached_test_is_in_one_piece() {
        let names = |count: usize| (0..count).map(|number| number.to_string()).collect();
        let task = Task { fail_to_pass: names(2), pass_to_pass: names(6), ..Task::default() };
        let pieces = |unreached: &[usize], ticks| {
            let pieces = plan(&task, &unreached.iter().copied().collect(), ticks);
            Vec::from_iter(pieces.into_iter().map(Vec::from_iter))
        };
        assert_eq!(pieces(&[3], FEWEST_TICKS), [[0, 1, 2, 4, 5, 6, 7]]);
        assert_eq!(pieces(&[3], 3 * FEWEST_TICKS), [&[0, 1][..], &[2, 4, 5], &[6, 7]]);
        assert_eq!(pieces(&[2, 3, 4, 5], 3 * FEWEST_TICKS), [[0, 1, 6, 7]]);
        assert_eq!(pieces(&[2, 3, 4, 5, 6, 7], u64::MAX), [[0, 1]]);
        assert_eq!(pieces(&[], u64::MAX).len(), 7);
    }
}
