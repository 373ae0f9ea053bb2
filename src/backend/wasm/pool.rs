//! The workers of one grader, and the memory that they share.

use std::sync::{Arc, Mutex};

use tokio::sync::Semaphore;

use super::checkpoints::Checkpoints;
use super::messages::{WorkerReply, WorkerRequest};
use super::reuse::Name;
use super::worker::{Order, Served, Worker};
use crate::backend::Ending;
use crate::base::limits::{Limit, Limits};
use crate::base::parallel::{MEMORY_PER_WORKER, cores, spare_memory};
use crate::base::{Error, Result, locked};
use crate::store::Store;

/// For checking that results do not depend on checkpoints.
const NO_CHECKPOINTS: &str = "SWEGRADE_NO_CHECKPOINTS";
/// With less memory than this for them, they would be dropped before they were of use.
const FEWEST_CHECKPOINT_BYTES: u64 = 256 << 20;

pub(super) struct Pool {
    idle: Mutex<Vec<Worker>>,
    checkpoints: Checkpoints,
    /// For runs that need more than a worker's share, in such shares.
    spare: Semaphore,
    spare_shares: u32,
}

/// A reply, and whether the same request would always get it.
pub(super) struct Ran {
    pub reply: WorkerReply,
    pub repeats: bool,
}

impl Default for Pool {
    fn default() -> Self {
        let (spare, is_off) = (spare_memory(), std::env::var_os(NO_CHECKPOINTS).is_some_and(|it| !it.is_empty()));
        let checkpoints =
            Checkpoints::within(if is_off { 0 } else { (spare / 4).min(cores() as u64 * MEMORY_PER_WORKER) });
        let spare_shares = ((spare - checkpoints.most_bytes) / MEMORY_PER_WORKER).clamp(1, u16::MAX.into()) as u32;
        Self { idle: Mutex::default(), checkpoints, spare: Semaphore::new(spare_shares as usize), spare_shares }
    }
}

impl Pool {
    /// A run gets room for all that it may take if that is free. Otherwise it gets its worker's share, and if it outgrows
    /// that it is begun again once there is room.
    ///
    /// Requests of one `name` differ only in their edits and budgets.
    pub async fn run(&self, store: &Store, request: WorkerRequest, name: Name, expects_more: bool) -> Result<Ran> {
        let (limits, most) = (request.setup.limits, most_resident(request.setup.limits));
        let wanted = most.div_ceil(MEMORY_PER_WORKER) - 1;
        let free = u32::try_from(wanted).ok().and_then(|shares| self.spare.try_acquire_many(shares).ok());
        let room = if free.is_some() { most } else { MEMORY_PER_WORKER };
        let makes_checkpoints = expects_more && self.checkpoints.most_bytes >= FEWEST_CHECKPOINT_BYTES;
        let order = Order { cache: store.root().into(), request, room, makes_checkpoints };
        let mut served = self.serve(&order, name).await?;
        if free.is_none() && matches!(served, Served::Outgrown(_)) {
            let shares = wanted.min(self.spare_shares.into()) as u32;
            let _room = self.spare.acquire_many(shares).await.map_err(Error::harness)?;
            served = self.serve(&Order { room: most, makes_checkpoints: false, ..order }, name).await?;
        }
        let stopped = |log, ending| Ran { reply: WorkerReply::stopped(log, ending), repeats: false };
        Ok(match served {
            Served::Finished(reply) => Ran { reply, repeats: true },
            Served::Overdue(log) => stopped(log, Ending::WallClock),
            Served::Outgrown(log) => stopped(log, Ending::Limit(limits.name(Limit::Memory))),
        })
    }

    async fn serve(&self, order: &Order, name: Name) -> Result<Served> {
        let keep = |checkpoint| self.checkpoints.keep(name, Arc::new(checkpoint));
        for checkpoint in self.checkpoints.of(name) {
            if let Some(served) = checkpoint.run(order, keep).await {
                self.checkpoints.keep(name, checkpoint);
                return Ok(served);
            }
        }
        let idle =
            std::iter::from_fn(|| locked(&self.idle).pop()).find_map(|mut worker| worker.is_alive().then_some(worker));
        let mut worker = idle.map_or_else(Worker::spawn, Ok)?;
        let served = worker.run(order, keep).await?;
        if matches!(served, Served::Finished(_)) {
            locked(&self.idle).push(worker);
        }
        Ok(served)
    }
}

/// The kernel cannot count the host's call stacks, which differ by machine. They and the log get one share.
fn most_resident(limits: Limits) -> u64 {
    limits.memory.saturating_add(limits.disk).saturating_add(MEMORY_PER_WORKER)
}
