//! What a run holds, against its limits. It is counted from the guest's requests and never measured on the host, so a
//! limit falls at the same point on every machine.

use super::Kernel;
use super::errno::{Sys, SyscallError};
use super::net::Socket;
use super::pipe::Pipe;
use super::space::Space;
use crate::base::limits::Limit;

/// What one small record costs, such as a lock, a queued message or an entry of a listing.
pub const RECORD_BYTES: u64 = 128;
/// What a process costs besides its address space. One that has ended costs this until it is waited for.
const PROCESS_BYTES: u64 = 4096;
const FEWEST_CALLS_BETWEEN_COUNTS: usize = 64;

#[derive(Default)]
pub struct Usage {
    /// The kernel's own memory when it was last counted.
    buffers: u64,
    calls_until_count: usize,
}

impl Usage {
    /// Brings the next count nearer by `calls`.
    pub fn advance(&mut self, calls: usize) {
        self.calls_until_count = self.calls_until_count.saturating_sub(calls);
    }
}

impl Kernel {
    /// Fails if the run's memory, with `more` bytes, passes its limit.
    pub(super) fn check_memory(&self, more: u64) -> Sys<()> {
        let used = self.spaces.values().map(Space::bytes).sum::<u64>() + self.usage.buffers;
        if used + more > self.limits.memory { Err(SyscallError::Limit(Limit::Memory)) } else { Ok(()) }
    }

    /// Counts the kernel's own objects every so many calls, and the more seldom the longer that takes.
    pub(super) fn check_usage(&mut self) -> Sys<()> {
        self.usage.advance(1);
        if self.usage.calls_until_count > 0 {
            return Ok(());
        }
        let held = self.files.values().map(|file| file.references as usize);
        let descriptors: usize = held.chain(self.sockets.values().map(Socket::unaccepted)).sum();
        let records = self.files.values().map(|file| 1 + file.listing.len()).sum::<usize>();
        self.usage = Usage {
            buffers: (records + self.locks.len()) as u64 * RECORD_BYTES
                + self.processes.len() as u64 * PROCESS_BYTES
                + self.pipes.values().map(Pipe::capacity).sum::<usize>() as u64
                + self.sockets.values().map(Socket::bytes).sum::<u64>(),
            calls_until_count: FEWEST_CALLS_BETWEEN_COUNTS + descriptors / 16,
        };
        if descriptors > self.limits.descriptors as usize {
            return Err(SyscallError::Limit(Limit::Descriptors));
        }
        self.check_memory(0)
    }
}
