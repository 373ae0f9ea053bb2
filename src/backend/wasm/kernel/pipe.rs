//! Pipes, named or not.

use std::collections::VecDeque;

use super::Kernel;
use super::abi::{Buffer, GuestAddress, total_length};
use super::descriptor::{O_ACCMODE, O_CLOEXEC, O_NONBLOCK, O_RDONLY, O_WRONLY, Object, OpenFile};
use super::errno::{EAGAIN, EBUSY, EINVAL, ENXIO, EPERM, EPIPE, Sys, SyscallError};
use super::fs::Ino;
use super::poll::{POLLERR, POLLHUP, POLLIN, POLLOUT};
use super::signal::SIGPIPE;
use super::table::Id;

const CAPACITY: usize = 64 << 10;
const LARGEST_CAPACITY: u32 = 1 << 20;
/// A write of up to this size is never split.
const PIPE_BUF: usize = 4096;

#[derive(Default)]
pub struct Pipe {
    bytes: VecDeque<u8>,
    /// Set if the guest has chosen one.
    capacity: Option<usize>,
    readers: u32,
    writers: u32,
    had_reader: bool,
    had_writer: bool,
    pub name: Option<Ino>,
}

impl Pipe {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn capacity(&self) -> usize {
        self.capacity.unwrap_or(CAPACITY)
    }

    /// Rounds up as Linux does, and gives the new capacity.
    pub fn resize(&mut self, wanted: u32) -> Sys {
        let capacity = Some(wanted).filter(|wanted| *wanted <= LARGEST_CAPACITY).ok_or(EPERM)?;
        let capacity = (capacity as usize).next_power_of_two().max(PIPE_BUF);
        if capacity < self.len() {
            return Err(EBUSY);
        }
        self.capacity = Some(capacity);
        Ok(capacity as u32)
    }

    pub fn attach(&mut self, file: &OpenFile) {
        self.readers += u32::from(file.readable());
        self.writers += u32::from(file.writable());
        self.had_reader |= file.readable();
        self.had_writer |= file.writable();
    }

    pub fn events(&self, file: &OpenFile) -> u32 {
        let when = |condition: bool, events| if condition { events } else { 0 };
        when(file.readable() && !self.bytes.is_empty(), POLLIN)
            | when(file.readable() && self.writers == 0 && self.had_writer, POLLHUP)
            | when(file.writable() && self.capacity() - self.bytes.len() >= PIPE_BUF, POLLOUT)
            | when(file.writable() && self.readers == 0, POLLERR)
    }
}

impl Kernel {
    pub(super) fn sys_pipe2(&mut self, descriptors: GuestAddress, flags: u32) -> Sys {
        if flags & !(O_CLOEXEC | O_NONBLOCK) != 0 {
            return Err(EINVAL);
        }
        let pipe = Object::Pipe(self.pipes.insert(Pipe::default()));
        self.open_pair(descriptors, [(pipe, flags | O_RDONLY), (pipe, flags | O_WRONLY)])
    }

    /// Opens both objects or neither, and writes their descriptors at `address`.
    pub(super) fn open_pair(&mut self, address: GuestAddress, ends: [(Object, u32); 2]) -> Sys {
        let files = ends.map(|(object, flags)| (self.open_file(object, flags), flags & O_CLOEXEC != 0));
        match files.map(|(file, close_on_exec)| self.install(file, 0, close_on_exec)) {
            [Ok(first), Ok(second)] => self.store_ints(address, &[first, second]),
            [Ok(first), failure] => self.sys_close(first).and(failure),
            [failure, _] => failure,
        }
    }

    /// Opening one end of a named pipe waits for the other.
    pub(super) fn open_named_pipe(&mut self, name: Ino, flags: u32) -> Sys {
        if flags & O_ACCMODE == O_ACCMODE {
            return Err(EINVAL);
        }
        let existing = self.pipes.find(|pipe| pipe.name == Some(name));
        let (nonblocking, writes_only) = (flags & O_NONBLOCK != 0, flags & O_ACCMODE == O_WRONLY);
        if nonblocking && writes_only && existing.is_none_or(|pipe| self.pipes[pipe].readers == 0) {
            return Err(ENXIO);
        }
        let id = existing.unwrap_or_else(|| self.pipes.insert(Pipe { name: Some(name), ..Pipe::default() }));
        let fd = match self.thread().wait.begun {
            Some(fd) => fd,
            None => self.open_descriptor(Object::Pipe(id), flags)?,
        };
        self.stirred |= self.thread_mut().wait.begun.replace(fd).is_none();
        if nonblocking || self.pipes[id].had_reader && self.pipes[id].had_writer {
            return Ok(fd);
        }
        match self.park() {
            SyscallError::Park => Err(SyscallError::Park),
            interrupted => self.sys_close(fd).and(Err(interrupted)),
        }
    }

    pub(super) fn detach_pipe(&mut self, id: Id<Pipe>, file: &OpenFile) {
        let pipe = &mut self.pipes[id];
        pipe.readers -= u32::from(file.readable());
        pipe.writers -= u32::from(file.writable());
        if pipe.readers + pipe.writers == 0 {
            self.pipes.remove(id);
        }
    }

    pub(super) fn read_pipe(&mut self, id: Id<Pipe>, length: usize, nonblocking: bool) -> Sys<Vec<u8>> {
        let pipe = &mut self.pipes[id];
        if pipe.bytes.is_empty() && pipe.writers > 0 && length > 0 {
            return Err(self.would_block(nonblocking));
        }
        Ok(pipe.bytes.drain(..length.min(pipe.bytes.len())).collect())
    }

    pub(super) fn write_pipe(&mut self, id: Id<Pipe>, buffers: &[Buffer], nonblocking: bool) -> Sys {
        let (total, room) = (total_length(buffers), self.pipes[id].capacity() - self.pipes[id].len());
        if self.pipes[id].readers == 0 && total > 0 {
            self.signal_caller(SIGPIPE);
            return self.progress_or(EPIPE);
        }
        let bytes = self.next_part(buffers, if total <= PIPE_BUF && total > room { 0 } else { room })?;
        self.pipes[id].bytes.extend(bytes);
        self.finish_write(total, nonblocking)
    }

    /// The next at most `room` bytes of a write that may take several attempts, counted as written.
    pub(super) fn next_part(&mut self, buffers: &[Buffer], room: usize) -> Sys<Vec<u8>> {
        let bytes = self.gather(buffers, self.thread().wait.done, room)?;
        self.thread_mut().wait.done += bytes.len();
        self.stirred |= !bytes.is_empty();
        Ok(bytes)
    }

    pub(super) fn finish_write(&self, total: usize, nonblocking: bool) -> Sys {
        match self.would_block(nonblocking) {
            _ if self.thread().wait.done == total => Ok(total as u32),
            SyscallError::Park => Err(SyscallError::Park),
            error => self.progress_or(error),
        }
    }

    /// A write that has moved some bytes reports them rather than its failure.
    pub(super) fn progress_or(&self, error: SyscallError) -> Sys {
        Some(self.thread().wait.done as u32).filter(|done| *done > 0).ok_or(error)
    }

    pub(super) fn would_block(&self, nonblocking: bool) -> SyscallError {
        if nonblocking { EAGAIN } else { self.park() }
    }
}
