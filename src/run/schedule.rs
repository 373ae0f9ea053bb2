//! Running many pieces of work at once.

use std::panic::AssertUnwindSafe;

use futures_util::{FutureExt, Stream, StreamExt};

use crate::error::{Context, Error, Result};

/// Runs blocking work without holding up the scheduler.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.context("a bug in swegrade; please report it")?
}

/// Starts `work` on each item in order, at most `window` at a time, and yields each result as it comes.
///
/// Items are drawn only when there is room, and a panic costs one item. Dropping the stream stops the work.
pub(super) fn in_parallel<I: Clone, F: Future>(
    items: impl Stream<Item = I>,
    window: usize,
    work: impl Fn(I) -> F,
) -> impl Stream<Item = (I, Result<F::Output>)> {
    let guarded = move |item: I| {
        let result = AssertUnwindSafe(work(item.clone())).catch_unwind();
        result.map(|result| (item, result.map_err(|_| Error::harness("a bug in swegrade; please report it"))))
    };
    items.map(guarded).buffer_unordered(window.max(1))
}
