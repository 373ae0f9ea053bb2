//! Reading, writing and seeking, on any kind of open file.

use super::Kernel;
use super::abi::{Buffer, GuestAddress, total_length};
use super::descriptor::{O_APPEND, Object, OpenFile};
use super::errno::{EBADF, EINVAL, ENXIO, ESPIPE, Sys};
use super::table::Id;

/// The most that one read of an endless device gives.
const DEVICE_CHUNK: usize = 32 << 20;

/// As much of a write as shows that it passes `limit`. More is never copied.
fn just_past(limit: u64) -> usize {
    usize::try_from(limit).unwrap_or(usize::MAX).saturating_add(1)
}

impl Kernel {
    /// The file behind `fd`, and where to read or write it: at `position` if given, else at its own offset.
    fn transfer_point(
        &self,
        fd: u32,
        position: Option<i64>,
        allowed: fn(&OpenFile) -> bool,
    ) -> Sys<(Id<OpenFile>, u64)> {
        let id = self.file_of(fd)?;
        match (&self.files[id], position) {
            (file, _) if !allowed(file) => Err(EBADF),
            (file, None) => Ok((id, file.offset)),
            (OpenFile { object: Object::Pipe(_) | Object::Socket(_) | Object::Console, .. }, _)
            | (OpenFile { object: Object::Input | Object::Attached { .. }, .. }, _) => Err(ESPIPE),
            (_, Some(position)) => Ok((id, position.try_into().map_err(|_| EINVAL)?)),
        }
    }

    pub(super) fn sys_read(&mut self, fd: u32, buffers: &[Buffer], position: Option<i64>) -> Sys {
        let (id, offset) = self.transfer_point(fd, position, OpenFile::readable)?;
        let (length, nonblocking) = (total_length(buffers), self.files[id].nonblocking());
        let bytes = match self.files[id].object {
            Object::Node(ino) => {
                let bytes = self.fs.read_at(ino, offset, length)?;
                if position.is_none() {
                    self.files[id].offset += bytes.len() as u64;
                }
                bytes
            }
            Object::Pipe(pipe) => self.read_pipe(pipe, length, nonblocking)?,
            Object::Socket(_) if length == 0 => Vec::new(),
            Object::Socket(_) => return self.sys_recvfrom(fd, buffers, 0, GuestAddress::NULL, GuestAddress::NULL),
            Object::Input => self.read_input(length),
            Object::Null | Object::Console | Object::Attached { .. } => Vec::new(),
            Object::Zero => vec![0; length.min(DEVICE_CHUNK)],
            Object::Random => self.random_bytes(length),
        };
        self.scatter(buffers, &bytes)
    }

    pub(super) fn sys_write(&mut self, fd: u32, buffers: &[Buffer], position: Option<i64>) -> Sys {
        let (id, offset) = self.transfer_point(fd, position, OpenFile::writable)?;
        let length = total_length(buffers);
        match self.files[id].object {
            Object::Node(ino) => {
                let offset = if self.files[id].flags & O_APPEND != 0 { self.fs.size(ino)? } else { offset };
                self.fs.write_at(ino, offset, &self.gather(buffers, 0, just_past(self.limits.disk))?)?;
                if position.is_none() {
                    self.files[id].offset = offset + length as u64;
                }
            }
            Object::Pipe(pipe) => return self.write_pipe(pipe, buffers, self.files[id].nonblocking()),
            Object::Socket(_) => return self.sys_sendto(fd, buffers, 0, GuestAddress::NULL, 0),
            Object::Console => {
                self.output.append(&self.gather(buffers, 0, just_past(self.limits.output))?, self.limits.output)?
            }
            Object::Attached { is_error } => return self.write_attached(is_error, buffers),
            Object::Null | Object::Zero | Object::Random | Object::Input => {}
        }
        Ok(length as u32)
    }

    /// A call's result has 32 bits here, so the new offset is written to `result`.
    pub(super) fn sys_lseek(&mut self, fd: u32, distance: i64, result: GuestAddress, whence: u32) -> Sys {
        let (id, _) = self.transfer_point(fd, Some(0), |_| true)?;
        let Some(ino) = self.files[id].node() else { return self.store_longs(result, &[0]) };
        let size = self.fs.size(ino)?;
        let offset = match whence {
            0 => 0u64.checked_add_signed(distance),
            1 => self.files[id].offset.checked_add_signed(distance),
            2 => size.checked_add_signed(distance),
            // SEEK_DATA and SEEK_HOLE: our files have no holes.
            3 | 4 if distance as u64 >= size => return Err(ENXIO),
            3 => Some(distance as u64),
            4 => Some(size),
            _ => None,
        };
        self.files[id].offset = offset.filter(|offset| *offset <= i64::MAX as u64).ok_or(EINVAL)?;
        self.store_longs(result, &[self.files[id].offset])
    }

    pub(super) fn sys_fsync(&mut self, fd: u32) -> Sys {
        self.files[self.file_of(fd)?].node().map(|_| 0).ok_or(EINVAL)
    }
}
