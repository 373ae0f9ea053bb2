//! Reading and writing the calling process's memory, and the structures that several calls share.

use super::Kernel;
use super::errno::{EFAULT, EINVAL, ENAMETOOLONG, Sys};
use crate::backend::wasm::memory::Memory;

pub const NANOS: u64 = 1_000_000_000;
const PATH_MAX: u32 = 4096;
const IOV_MAX: u32 = 1024;

/// A range of the guest's memory.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub address: u32,
    pub length: u32,
}

pub fn total_length(buffers: &[Buffer]) -> usize {
    buffers.iter().map(|buffer| buffer.length as usize).sum()
}

pub fn join(low: u32, high: u32) -> i64 {
    (u64::from(high) << 32 | u64::from(low)) as i64
}

/// The address of a structure's field. One that would wrap becomes one that faults.
pub fn at(address: u32, offset: u32) -> u32 {
    address.saturating_add(offset)
}

impl Kernel {
    pub(super) fn memory(&self) -> &Memory {
        &self.spaces[self.process().space].memory
    }

    pub(super) fn load(&self, address: u32, length: u32) -> Sys<Vec<u8>> {
        self.memory().read(address, length).ok_or(EFAULT)
    }

    pub(super) fn load_u32(&self, address: u32) -> Sys {
        self.memory().read_array(address).map(u32::from_le_bytes).ok_or(EFAULT)
    }

    pub(super) fn load_u64(&self, address: u32) -> Sys<u64> {
        self.memory().read_array(address).map(u64::from_le_bytes).ok_or(EFAULT)
    }

    pub(super) fn load_words<const N: usize>(&self, address: u32) -> Sys<[u32; N]> {
        let mut words = [0; N];
        for (offset, word) in (0..).step_by(4).zip(&mut words) {
            *word = self.load_u32(at(address, offset))?;
        }
        Ok(words)
    }

    pub(super) fn load_path(&self, address: u32) -> Sys<Vec<u8>> {
        let path = self.memory().read_string(address, PATH_MAX).filter(|_| address != 0).ok_or(EFAULT)?;
        if path.len() < PATH_MAX as usize { Ok(path) } else { Err(ENAMETOOLONG) }
    }

    /// A `timespec` in nanoseconds, or `None` for a null pointer.
    pub(super) fn load_timeout(&self, address: u32) -> Sys<Option<u64>> {
        if address == 0 {
            return Ok(None);
        }
        let (seconds, nanos) = (self.load_u64(address)?, u64::from(self.load_u32(at(address, 8))?));
        if (seconds as i64) < 0 || nanos >= NANOS {
            return Err(EINVAL);
        }
        Ok(Some(seconds.saturating_mul(NANOS).saturating_add(nanos)))
    }

    pub(super) fn load_buffers(&self, address: u32, count: u32) -> Sys<Vec<Buffer>> {
        if count > IOV_MAX {
            return Err(EINVAL);
        }
        let load = |index| self.load_words(at(address, index * 8)).map(|[address, length]| Buffer { address, length });
        let buffers = (0..count).map(load).collect::<Sys<Vec<_>>>()?;
        if total_length(&buffers) > i32::MAX as usize { Err(EINVAL) } else { Ok(buffers) }
    }

    /// Up to `limit` bytes of the buffers, after the first `skip`.
    pub(super) fn gather(&self, buffers: &[Buffer], mut skip: usize, limit: usize) -> Sys<Vec<u8>> {
        let mut bytes = Vec::new();
        for buffer in buffers {
            let start = skip.min(buffer.length as usize);
            let length = (buffer.length as usize - start).min(limit - bytes.len());
            bytes.extend(self.load(at(buffer.address, start as u32), length as u32)?);
            skip -= start;
        }
        Ok(bytes)
    }

    /// Fills the buffers in order, and gives the number of bytes that fitted.
    pub(super) fn scatter(&self, buffers: &[Buffer], bytes: &[u8]) -> Sys {
        let mut rest = bytes;
        for buffer in buffers {
            let (part, after) = rest.split_at(rest.len().min(buffer.length as usize));
            self.store(buffer.address, part)?;
            rest = after;
        }
        Ok((bytes.len() - rest.len()) as u32)
    }

    /// Writes to the guest, and gives the 0 that most calls then return.
    pub(super) fn store(&self, address: u32, bytes: &[u8]) -> Sys {
        self.memory().write(address, bytes).map(|()| 0).ok_or(EFAULT)
    }

    pub(super) fn store_words(&self, address: u32, words: &[u32]) -> Sys {
        self.store(address, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
    }

    pub(super) fn store_longs(&self, address: u32, longs: &[u64]) -> Sys {
        self.store(address, &longs.iter().flat_map(|long| long.to_le_bytes()).collect::<Vec<_>>())
    }
}
