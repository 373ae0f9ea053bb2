//! Reading and writing the calling process's memory.

mod layouts;

pub use layouts::{CONTROL_HEADER, MessageHeader, SignalAction, TIMESPEC, WORD};

use super::Kernel;
use super::errno::{EFAULT, ENAMETOOLONG, Sys};
use crate::backend::wasm::memory::Memory;

pub const NANOS: u64 = 1_000_000_000;
const PATH_MAX: u32 = 4096;

/// A pointer, as the guest passes it.
#[derive(Clone, Copy, PartialEq)]
pub struct GuestAddress(pub u32);

impl GuestAddress {
    pub const NULL: Self = Self(0);

    /// No process has memory above 32 bits, so a pointer to there becomes one that faults.
    pub fn from_word(word: u64) -> Self {
        Self(length_from_word(word))
    }

    pub fn is_null(self) -> bool {
        self == Self::NULL
    }

    /// The address of a structure's field. One that would wrap becomes one that faults.
    pub fn at(self, offset: u32) -> Self {
        Self(self.0.saturating_add(offset))
    }
}

/// A range of the guest's memory.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub address: GuestAddress,
    pub length: u32,
}

pub fn total_length(buffers: &[Buffer]) -> usize {
    buffers.iter().map(|buffer| buffer.length as usize).sum()
}

/// A length, which is past every limit if it does not fit.
pub fn length_from_word(word: u64) -> u32 {
    word.try_into().unwrap_or(u32::MAX)
}

impl Kernel {
    pub(super) fn memory(&self) -> &Memory {
        &self.spaces[self.process().space].memory
    }

    pub(super) fn load(&self, address: GuestAddress, length: u32) -> Sys<Vec<u8>> {
        self.memory().read(address.0, length).ok_or(EFAULT)
    }

    pub(super) fn load_u32(&self, address: GuestAddress) -> Sys {
        self.memory().read_array(address.0).map(u32::from_le_bytes).ok_or(EFAULT)
    }

    pub(super) fn load_u64(&self, address: GuestAddress) -> Sys<u64> {
        self.memory().read_array(address.0).map(u64::from_le_bytes).ok_or(EFAULT)
    }

    pub(super) fn load_ints<const N: usize>(&self, address: GuestAddress) -> Sys<[u32; N]> {
        let mut ints = [0; N];
        for (offset, int) in (0..).step_by(4).zip(&mut ints) {
            *int = self.load_u32(address.at(offset))?;
        }
        Ok(ints)
    }

    pub(super) fn load_longs<const N: usize>(&self, address: GuestAddress) -> Sys<[u64; N]> {
        let mut longs = [0; N];
        for (offset, long) in (0..).step_by(8).zip(&mut longs) {
            *long = self.load_u64(address.at(offset))?;
        }
        Ok(longs)
    }

    pub(super) fn load_path(&self, address: GuestAddress) -> Sys<Vec<u8>> {
        let path = self.memory().read_string(address.0, PATH_MAX).filter(|_| !address.is_null()).ok_or(EFAULT)?;
        if path.len() < PATH_MAX as usize { Ok(path) } else { Err(ENAMETOOLONG) }
    }

    /// Up to `limit` bytes of the buffers, after the first `skip`.
    pub(super) fn gather(&self, buffers: &[Buffer], mut skip: usize, limit: usize) -> Sys<Vec<u8>> {
        let mut bytes = Vec::new();
        for buffer in buffers {
            let start = skip.min(buffer.length as usize);
            let length = (buffer.length as usize - start).min(limit - bytes.len());
            bytes.extend(self.load(buffer.address.at(start as u32), length as u32)?);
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
    pub(super) fn store(&self, address: GuestAddress, bytes: &[u8]) -> Sys {
        self.memory().write(address.0, bytes).map(|()| 0).ok_or(EFAULT)
    }

    pub(super) fn store_ints(&self, address: GuestAddress, ints: &[u32]) -> Sys {
        self.store(address, &ints.iter().flat_map(|int| int.to_le_bytes()).collect::<Vec<_>>())
    }

    pub(super) fn store_longs(&self, address: GuestAddress, longs: &[u64]) -> Sys {
        self.store(address, &longs.iter().flat_map(|long| long.to_le_bytes()).collect::<Vec<_>>())
    }
}
