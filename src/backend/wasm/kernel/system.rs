//! What the guest learns of its machine, which is always the same, and the calls that are ours alone.

use rand_chacha::rand_core::RngCore;

use super::Kernel;
use super::abi::{GuestAddress, WORD};
use super::errno::{EINVAL, EPERM, Sys};
use crate::backend::wasm::memory::SIZE;

pub const HOST_NAME: &str = "swegrade";
/// Above one, because some suites skip their parallel tests otherwise.
const CPUS: u32 = 4;
const RLIMIT_STACK: usize = 3;
const RLIMIT_NOFILE: usize = 7;
const MOST_RANDOM_BYTES: u32 = 32 << 20;

/// The soft and hard value of each resource limit. Only the one on descriptors has any effect.
#[derive(Clone)]
pub struct ResourceLimits([[u64; 2]; 16]);

impl Default for ResourceLimits {
    fn default() -> Self {
        let mut limits = [[u64::MAX; 2]; 16];
        limits[RLIMIT_STACK][0] = 8 << 20;
        limits[RLIMIT_NOFILE] = [1024, 4096];
        Self(limits)
    }
}

impl ResourceLimits {
    pub fn descriptors(&self) -> u32 {
        self.0[RLIMIT_NOFILE][0] as u32
    }
}

impl Kernel {
    pub(super) fn sys_uname(&mut self, buffer: GuestAddress) -> Sys {
        let fields = ["Linux", HOST_NAME, "6.1.0", "#1 SMP", "x86_64", "(none)"];
        self.store(buffer, fields.map(|field| format!("{field:\0<65}")).concat().as_bytes())
    }

    pub(super) fn sys_sysinfo(&mut self, buffer: GuestAddress) -> Sys {
        self.store_sysinfo(buffer, SIZE, SIZE / 2)
    }

    pub(super) fn sys_sched_getaffinity(&mut self, size: u32, mask: GuestAddress) -> Sys {
        if size < WORD { Err(EINVAL) } else { self.store_longs(mask, &[(1 << CPUS) - 1]).and(Ok(WORD)) }
    }

    pub(super) fn sys_prlimit(&mut self, pid: u32, resource: u32, new: GuestAddress, old: GuestAddress) -> Sys {
        let new = if new.is_null() { None } else { Some([self.load_u64(new)?, self.load_u64(new.at(8))?]) };
        let limit = self.named_process(pid)?.1.limits.0.get_mut(resource as usize).ok_or(EINVAL)?;
        let former = *limit;
        match new {
            Some([soft, hard]) if soft > hard => return Err(EINVAL),
            Some([_, hard]) if resource as usize == RLIMIT_NOFILE && hard > 1 << 20 => return Err(EPERM),
            Some(new) => *limit = new,
            None => {}
        }
        if old.is_null() { Ok(0) } else { self.store_longs(old, &former) }
    }

    /// The guest is root, as in the official containers, and stays root.
    pub(super) fn sys_set_ids(&mut self, ids: &[u32]) -> Sys {
        if ids.iter().all(|id| matches!(*id, 0 | u32::MAX)) { Ok(0) } else { self.unsupported("setuid", EPERM) }
    }

    pub(super) fn random_bytes(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length.min(MOST_RANDOM_BYTES as usize)];
        self.random.fill_bytes(&mut bytes);
        bytes
    }

    pub(super) fn sys_gap(&mut self, text: GuestAddress, length: u32) -> Sys {
        let text = self.load(text, length.min(200))?;
        self.record_gap(String::from_utf8_lossy(&text));
        Ok(0)
    }
}
