//! Descriptors, and the open files that they share.

use super::abi::GuestAddress;
use super::errno::{EBADF, EINVAL, EMFILE, ENOTTY, Sys};
use super::fs::{FileSystem, Ino, Owner};
use super::net::Socket;
use super::pipe::Pipe;
use super::table::Id;
use super::{Kernel, Pid};
use crate::base::limits::refusal;

pub const O_RDONLY: u32 = 0;
pub const O_WRONLY: u32 = 1;
pub const O_RDWR: u32 = 2;
pub const O_ACCMODE: u32 = 3;
pub const O_APPEND: u32 = 0o2000;
pub const O_NONBLOCK: u32 = 0o4000;
pub const O_CLOEXEC: u32 = 0o200_0000;
pub const O_PATH: u32 = 0o1000_0000;

#[derive(Clone, Copy)]
pub struct Descriptor {
    pub file: Id<OpenFile>,
    pub close_on_exec: bool,
}

pub struct OpenFile {
    pub object: Object,
    pub flags: u32,
    pub offset: u64,
    pub references: u32,
    /// The folder and the name that it was opened by.
    pub opened_as: Option<(Ino, Vec<u8>)>,
    /// A folder's entries as they were when reading began, so that removing some skips none.
    pub listing: Vec<(Vec<u8>, Ino)>,
}

#[derive(Clone, Copy)]
pub enum Object {
    Node(Ino),
    Pipe(Id<Pipe>),
    Socket(Id<Socket>),
    /// The run's output, which looks like a pipe.
    Console,
    /// The streams of `swegrade exec`.
    Input,
    Attached {
        is_error: bool,
    },
    Null,
    Zero,
    Random,
}

impl OpenFile {
    pub fn readable(&self) -> bool {
        matches!(self.flags & (O_ACCMODE | O_PATH), O_RDONLY | O_RDWR)
    }

    pub fn writable(&self) -> bool {
        matches!(self.flags & (O_ACCMODE | O_PATH), O_WRONLY | O_RDWR)
    }

    pub fn nonblocking(&self) -> bool {
        self.flags & O_NONBLOCK != 0
    }

    pub fn node(&self) -> Option<Ino> {
        if let Object::Node(ino) = self.object { Some(ino) } else { None }
    }

    pub fn regular_file(&self, fs: &FileSystem) -> Option<Ino> {
        self.node().filter(|ino| fs[*ino].is_regular())
    }
}

impl Kernel {
    pub(super) fn file_of(&self, fd: u32) -> Sys<Id<OpenFile>> {
        self.process().descriptors.get(&fd).map(|descriptor| descriptor.file).ok_or(EBADF)
    }

    /// A new open file with one reference, which the caller must hand on or release.
    pub(super) fn open_file(&mut self, object: Object, flags: u32) -> Id<OpenFile> {
        let flags = flags & (O_ACCMODE | O_APPEND | O_NONBLOCK | O_PATH);
        let file = OpenFile { object, flags, offset: 0, references: 1, opened_as: None, listing: Vec::new() };
        match object {
            Object::Node(ino) => self.fs.hold(ino),
            Object::Pipe(pipe) => self.pipes[pipe].attach(&file),
            _ => {}
        }
        self.files.insert(file)
    }

    pub(super) fn open_descriptor(&mut self, object: Object, flags: u32) -> Sys {
        let file = self.open_file(object, flags);
        self.install(file, 0, flags & O_CLOEXEC != 0)
    }

    /// Hands one reference to the lowest free descriptor from `lowest`.
    pub(super) fn install(&mut self, file: Id<OpenFile>, lowest: u32, close_on_exec: bool) -> Sys {
        let process = self.process_mut();
        let Some(fd) = (lowest..process.limits.descriptors()).find(|fd| !process.descriptors.contains_key(fd)) else {
            self.release(file);
            self.record_gap(refusal::DESCRIPTORS);
            return Err(EMFILE);
        };
        process.descriptors.insert(fd, Descriptor { file, close_on_exec });
        Ok(fd)
    }

    pub(super) fn duplicate(&mut self, fd: u32, lowest: u32, close_on_exec: bool) -> Sys {
        let file = self.file_of(fd)?;
        self.files[file].references += 1;
        self.install(file, lowest, close_on_exec)
    }

    pub(super) fn close_descriptor(&mut self, pid: Pid, descriptor: Descriptor) {
        // POSIX drops a process's locks on a file when it closes any descriptor for it.
        if let Some(ino) = self.files[descriptor.file].node() {
            self.drop_locks(ino, Owner::Process(pid));
        }
        self.release(descriptor.file);
    }

    pub(super) fn release(&mut self, id: Id<OpenFile>) {
        self.files[id].references -= 1;
        if self.files[id].references > 0 {
            return;
        }
        let Some(file) = self.files.remove(id) else { return };
        match file.object {
            Object::Node(ino) => {
                self.drop_locks(ino, Owner::File(id));
                self.fs.release(ino);
            }
            Object::Pipe(pipe) => self.detach_pipe(pipe, &file),
            Object::Socket(socket) => self.close_socket(socket),
            _ => {}
        }
    }

    pub(super) fn sys_close(&mut self, fd: u32) -> Sys {
        let descriptor = self.process_mut().descriptors.remove(&fd).ok_or(EBADF)?;
        self.close_descriptor(self.thread().pid, descriptor);
        Ok(0)
    }

    pub(super) fn sys_dup3(&mut self, fd: u32, target: u32, flags: u32) -> Sys {
        self.file_of(fd)?;
        if fd == target || flags & !O_CLOEXEC != 0 {
            return Err(EINVAL);
        }
        if target >= self.process().limits.descriptors() {
            return Err(EBADF);
        }
        _ = self.sys_close(target);
        self.duplicate(fd, target, flags != 0)
    }

    fn set_close_on_exec(&mut self, fd: u32, close: bool) -> Sys {
        self.process_mut().descriptors.get_mut(&fd).ok_or(EBADF)?.close_on_exec = close;
        Ok(0)
    }

    fn set_flags(&mut self, file: Id<OpenFile>, mask: u32, flags: u32) -> Sys {
        self.files[file].flags = self.files[file].flags & !mask | flags & mask;
        Ok(0)
    }

    pub(super) fn sys_fcntl(&mut self, fd: u32, command: u32, argument: u32) -> Sys {
        const DUPFD: u32 = 0;
        const GETFD: u32 = 1;
        const SETFD: u32 = 2;
        const GETFL: u32 = 3;
        const SETFL: u32 = 4;
        const GETLK: u32 = 5;
        const SETLK: u32 = 6;
        const SETLKW: u32 = 7;
        const DUPFD_CLOEXEC: u32 = 1030;
        const SETPIPE_SZ: u32 = 1031;
        const GETPIPE_SZ: u32 = 1032;
        let file = self.file_of(fd)?;
        match command {
            DUPFD | DUPFD_CLOEXEC if argument >= self.process().limits.descriptors() => Err(EINVAL),
            DUPFD | DUPFD_CLOEXEC => self.duplicate(fd, argument, command == DUPFD_CLOEXEC),
            GETFD => Ok(self.process().descriptors[&fd].close_on_exec.into()),
            SETFD => self.set_close_on_exec(fd, argument & 1 != 0),
            GETFL => Ok(self.files[file].flags),
            SETFL => self.set_flags(file, O_APPEND | O_NONBLOCK, argument),
            GETLK => self.test_record_lock(file, GuestAddress(argument)),
            SETLK | SETLKW => self.set_record_lock(file, GuestAddress(argument), command == SETLKW),
            GETPIPE_SZ | SETPIPE_SZ => match self.files[file].object {
                Object::Pipe(pipe) if command == SETPIPE_SZ => self.pipes[pipe].resize(argument),
                Object::Pipe(pipe) => Ok(self.pipes[pipe].capacity() as u32),
                Object::Console => Ok(Pipe::default().capacity() as u32),
                _ => Err(EBADF),
            },
            other => self.unsupported(format_args!("fcntl command {other}"), EINVAL),
        }
    }

    pub(super) fn sys_ioctl(&mut self, fd: u32, request: u32, argument: GuestAddress) -> Sys {
        const TIOCGWINSZ: u32 = 0x5413;
        const FIONREAD: u32 = 0x541b;
        const FIONBIO: u32 = 0x5421;
        const FIONCLEX: u32 = 0x5450;
        const FIOCLEX: u32 = 0x5451;
        let file = self.file_of(fd)?;
        match (request, self.files[file].object) {
            (FIONBIO, _) => {
                self.set_flags(file, O_NONBLOCK, if self.load_u32(argument)? == 0 { 0 } else { O_NONBLOCK })
            }
            (FIONCLEX | FIOCLEX, _) => self.set_close_on_exec(fd, request == FIOCLEX),
            (FIONREAD, Object::Pipe(pipe)) => self.store_ints(argument, &[self.pipes[pipe].len() as u32]),
            (FIONREAD, Object::Socket(socket)) => self.store_ints(argument, &[self.sockets[socket].queued as u32]),
            (TIOCGWINSZ, Object::Input) => self.window_size(argument),
            // Nothing else is a terminal, as in the official harness.
            _ => Err(ENOTTY),
        }
    }
}
