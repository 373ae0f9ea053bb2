//! Advisory locks: `flock`'s belong to an open file, and `fcntl`'s to a process. The two kinds never conflict.

use std::ops::Range;

use super::Ino;
use crate::backend::wasm::kernel::abi::GuestAddress;
use crate::backend::wasm::kernel::descriptor::OpenFile;
use crate::backend::wasm::kernel::errno::{EBADF, EINVAL, Sys};
use crate::backend::wasm::kernel::table::Id;
use crate::backend::wasm::kernel::{Kernel, Pid};

const LOCK_SH: u32 = 1;
const LOCK_EX: u32 = 2;
const LOCK_NB: u32 = 4;
const LOCK_UN: u32 = 8;
const F_RDLCK: u32 = 0;
const F_WRLCK: u32 = 1;
const F_UNLCK: u32 = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    File(Id<OpenFile>),
    Process(Pid),
}

#[derive(Clone)]
pub struct Lock {
    ino: Ino,
    owner: Owner,
    range: Range<u64>,
    exclusive: bool,
}

impl Lock {
    fn overlaps(&self, other: &Self) -> bool {
        self.ino == other.ino && self.range.start < other.range.end && other.range.start < self.range.end
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        let same_kind = std::mem::discriminant(&self.owner) == std::mem::discriminant(&other.owner);
        same_kind && self.owner != other.owner && self.overlaps(other) && (self.exclusive || other.exclusive)
    }
}

impl Kernel {
    pub fn drop_locks(&mut self, ino: Ino, owner: Owner) {
        self.locks.retain(|lock| lock.ino != ino || lock.owner != owner);
    }

    /// Frees the range for its owner, keeping the parts of its locks that lie outside it.
    fn unlock(&mut self, freed: &Lock) -> Sys {
        let cut: Vec<_> = self.locks.extract_if(.., |lock| lock.owner == freed.owner && lock.overlaps(freed)).collect();
        for lock in cut {
            let ends = [lock.range.start..freed.range.start, freed.range.end..lock.range.end];
            self.locks.extend(ends.into_iter().filter(|end| !end.is_empty()).map(|range| Lock { range, ..lock }));
        }
        Ok(0)
    }

    fn acquire(&mut self, wanted: Lock, waits: bool) -> Sys {
        if self.locks.iter().any(|lock| lock.conflicts_with(&wanted)) {
            return Err(self.would_block(!waits));
        }
        self.unlock(&wanted)?;
        self.locks.push(wanted);
        Ok(0)
    }

    pub fn sys_flock(&mut self, fd: u32, operation: u32) -> Sys {
        let file = self.file_of(fd)?;
        let Some(ino) = self.files[file].node() else { return Ok(0) };
        let lock = Lock { ino, owner: Owner::File(file), range: 0..u64::MAX, exclusive: operation & LOCK_EX != 0 };
        match operation & !LOCK_NB {
            LOCK_SH | LOCK_EX => self.acquire(lock, operation & LOCK_NB == 0),
            LOCK_UN => self.unlock(&lock),
            _ => Err(EINVAL),
        }
    }

    /// A `struct flock`, as its type and the lock that it describes.
    fn load_record_lock(&self, file: Id<OpenFile>, address: GuestAddress) -> Sys<(u32, Lock)> {
        let ino = self.files[file].node().ok_or(EBADF)?;
        let head = self.load_u32(address)?;
        let (start, length) = (self.load_u64(address.at(8))? as i64, self.load_u64(address.at(16))? as i64);
        let origin = match head >> 16 {
            0 => 0,
            1 => self.files[file].offset,
            2 => self.fs.size(ino)?,
            _ => return Err(EINVAL),
        };
        let start = origin.checked_add_signed(start).ok_or(EINVAL)?;
        let end = if length == 0 { u64::MAX } else { start.checked_add_signed(length).ok_or(EINVAL)? };
        let (kind, owner) = (head & 0xffff, Owner::Process(self.thread().pid));
        Ok((kind, Lock { ino, owner, range: start.min(end)..start.max(end), exclusive: kind == F_WRLCK }))
    }

    pub fn set_record_lock(&mut self, file: Id<OpenFile>, address: GuestAddress, waits: bool) -> Sys {
        match self.load_record_lock(file, address)? {
            (F_RDLCK, _) if !self.files[file].readable() => Err(EBADF),
            (F_WRLCK, _) if !self.files[file].writable() => Err(EBADF),
            (F_RDLCK | F_WRLCK, lock) => self.acquire(lock, waits),
            (F_UNLCK, lock) => self.unlock(&lock),
            _ => Err(EINVAL),
        }
    }

    pub fn test_record_lock(&mut self, file: Id<OpenFile>, address: GuestAddress) -> Sys {
        let (_, wanted) = self.load_record_lock(file, address)?;
        let Some(Lock { owner: Owner::Process(pid), range, exclusive, .. }) =
            self.locks.iter().find(|lock| lock.conflicts_with(&wanted))
        else {
            return self.store(address, &(F_UNLCK as u16).to_le_bytes());
        };
        let length = if range.end == u64::MAX { 0 } else { range.end - range.start };
        self.store_longs(address, &[u64::from(*exclusive), range.start, length, u64::from(*pid)])
    }
}
