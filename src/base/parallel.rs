//! Running many pieces of work at once.

use std::num::NonZeroUsize;
use std::panic::AssertUnwindSafe;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_util::{FutureExt, Stream, StreamExt};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::{Context, Error, Result};

/// Runs blocking work without holding up the scheduler.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.context("a bug in swegrade; please report it")?
}

/// Starts `work` on each item in order, at most `window` at a time, and yields each result as it comes.
///
/// Items are drawn only when there is room, and a panic costs one item. Dropping the stream stops the work.
pub fn in_parallel<I: Clone, F: Future>(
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

/// A panic costs one item, so what it left behind a lock is still used.
pub fn locked<T: ?Sized>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Far more than the usual task needs. A run that outgrows it waits until there is room for it.
pub const MEMORY_PER_WORKER: u64 = 1 << 30;

/// One worker for each core, or fewer if the machine or this process's control group is short of memory.
pub fn default_workers() -> usize {
    // Windows commits 2 GiB for each guest process, whatever it touches.
    workers_within(cores(), free_memory() / if cfg!(windows) { 4 } else { 1 })
}

/// What is left once the default number of workers have their share.
pub fn spare_memory() -> u64 {
    free_memory().saturating_sub(cores() as u64 * MEMORY_PER_WORKER)
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

fn free_memory() -> u64 {
    let Ok(mut system) = System::new() else { return u64::MAX };
    system.refresh_memory();
    let own_group = sysinfo::get_current_pid().ok().and_then(|pid| {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
        system.process(pid)?.cgroup_limits()
    });
    // A group's free memory leaves out cached files, which give way when memory is needed.
    let in_group = own_group.map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
    // Zero means that the platform does not say.
    let on_machine = Some(system.available_memory()).filter(|bytes| *bytes > 0).unwrap_or(u64::MAX);
    on_machine.min(in_group)
}

fn workers_within(cores: usize, memory: u64) -> usize {
    (memory / MEMORY_PER_WORKER).clamp(1, cores as u64) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workers_are_held_down_to_what_memory_allows() {
        let workers = [0, 3 << 30, 64 << 30, u64::MAX].map(|memory| workers_within(16, memory));
        assert_eq!(workers, [1, 3, 16, 16]);
    }
}
