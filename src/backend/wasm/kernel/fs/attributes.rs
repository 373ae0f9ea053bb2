//! Reading and changing what is known about a file: its size, mode, owner and times.

use super::Ino;
use super::inode::{Inode, Node, S_IFCHR, S_IFIFO, S_IFSOCK, Timestamp};
use super::resolve::{AT_EMPTY_PATH, AT_FDCWD};
use crate::backend::wasm::kernel::Kernel;
use crate::backend::wasm::kernel::abi::{GuestAddress, NANOS, TIMESPEC};
use crate::backend::wasm::kernel::clock::START;
use crate::backend::wasm::kernel::descriptor::Object;
use crate::backend::wasm::kernel::errno::{EACCES, EINVAL, EOPNOTSUPP, EROFS, Sys};

const BLOCK: u64 = 4096;
const X_OK: u32 = 1;
const W_OK: u32 = 2;
const STATX_SIZE: u32 = 0x200;
const STATX_BLOCKS: u32 = 0x400;
const STATX_BASIC: u32 = 0x7ff;
const UTIME_NOW: u32 = (1 << 30) - 1;
const UTIME_OMIT: u32 = (1 << 30) - 2;

struct Status {
    number: u64,
    mode: u32,
    links: u32,
    owner: [u32; 2],
    size: u64,
    /// Accessed, born, changed and modified, in the order of `struct statx`.
    times: [Timestamp; 4],
}

fn pair(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// Whether this mask of `statx` does.
pub fn asks_size(mask: u32) -> bool {
    mask & (STATX_SIZE | STATX_BLOCKS) != 0
}

impl Kernel {
    pub fn sys_statx(&mut self, dir_fd: u32, path: GuestAddress, [flags, mask]: [u32; 2], buffer: GuestAddress) -> Sys {
        let of_descriptor = flags & AT_EMPTY_PATH != 0 && dir_fd != AT_FDCWD && self.load_path(path)?.is_empty();
        let object = if of_descriptor {
            self.files[self.file_of(dir_fd)?].object
        } else {
            Object::Node(self.node_at(dir_fd, path, flags)?)
        };
        let Status { number, mode, links, owner: [user, group], size, times } = self.status(object, asks_size(mask))?;
        let given = if asks_size(mask) { STATX_BASIC } else { STATX_BASIC & !(STATX_SIZE | STATX_BLOCKS) };
        let mut longs = vec![pair(given, BLOCK as u32), 0, pair(links, user), pair(group, mode), number, size];
        longs.extend([size.next_multiple_of(BLOCK) / 512, 0]);
        let nanos = Timestamp::from(NANOS);
        longs.extend(times.into_iter().flat_map(|time| [time.div_euclid(nanos) as u64, time.rem_euclid(nanos) as u64]));
        longs.extend([0, pair(0, 1)]);
        self.store_longs(buffer, &longs)
    }

    fn status(&mut self, object: Object, with_size: bool) -> Sys<Status> {
        // What has no inode gets a number that no inode reaches.
        let special = |index: u64, mode| {
            Ok(Status { number: 1 << 30 | index, mode, links: 1, owner: [0; 2], size: 0, times: [START.into(); 4] })
        };
        let ino = match object {
            Object::Node(ino) => ino,
            Object::Null => return special(0, S_IFCHR | 0o666),
            Object::Zero => return special(1, S_IFCHR | 0o666),
            Object::Random => return special(2, S_IFCHR | 0o666),
            Object::Console => return special(3, S_IFIFO | 0o600),
            Object::Input => return special(4, S_IFIFO | 0o600),
            Object::Attached { is_error } => return special(if is_error { 6 } else { 5 }, S_IFIFO | 0o600),
            Object::Pipe(pipe) if let Some(ino) = self.pipes[pipe].name => ino,
            Object::Pipe(pipe) => return special(8 + pipe.number() * 2, S_IFIFO | 0o600),
            Object::Socket(socket) => return special(9 + socket.number() * 2, S_IFSOCK | 0o777),
        };
        if let Node::Device(device) = self.fs[ino].node {
            return self.status(device, with_size);
        }
        let (number, inode) = (self.fs.number(ino), &self.fs[ino]);
        Ok(Status {
            number,
            mode: inode.node.file_type() | inode.mode,
            links: inode.links << u32::from(inode.is_dir()),
            owner: inode.owner,
            size: if with_size { self.fs.size(ino)? } else { 0 },
            times: [inode.accessed, inode.changed, inode.changed, inode.modified],
        })
    }

    pub fn sys_statfs(&self, buffer: GuestAddress) -> Sys {
        self.store_statfs(buffer, BLOCK as u32)
    }

    pub fn sys_faccessat(&mut self, dir_fd: u32, path: GuestAddress, mode: u32, flags: u32) -> Sys {
        let ino = self.node_at(dir_fd, path, flags)?;
        match &self.fs[ino] {
            _ if mode > 7 => Err(EINVAL),
            inode if mode & W_OK != 0 && inode.read_only => Err(EROFS),
            inode if mode & X_OK != 0 && !inode.is_dir() && inode.mode & 0o111 == 0 => Err(EACCES),
            _ => Ok(0),
        }
    }

    fn changing(&mut self, ino: Ino) -> Sys<&mut Inode> {
        let now = self.fs.now;
        let inode = Some(&mut self.fs[ino]).filter(|inode| !inode.read_only).ok_or(EROFS)?;
        inode.changed = now.into();
        Ok(inode)
    }

    pub fn sys_chmod(&mut self, ino: Ino, mode: u32) -> Sys {
        if let Node::Symlink(_) = self.fs[ino].node {
            return Err(EOPNOTSUPP);
        }
        self.changing(ino)?.mode = mode & 0o7777;
        Ok(0)
    }

    pub fn sys_chown(&mut self, ino: Ino, user: u32, group: u32) -> Sys {
        for (id, new) in self.changing(ino)?.owner.iter_mut().zip([user, group]).filter(|(_, new)| *new != u32::MAX) {
            *id = new;
        }
        Ok(0)
    }

    pub fn sys_utimensat(&mut self, dir_fd: u32, path: GuestAddress, times: GuestAddress, flags: u32) -> Sys {
        let ino = if path.is_null() { self.descriptor_node(dir_fd)? } else { self.node_at(dir_fd, path, flags)? };
        let load =
            |offset, former| match if times.is_null() { (0, UTIME_NOW) } else { self.load_timespec(times.at(offset))? }
            {
                (_, UTIME_NOW) => Ok(self.fs.now.into()),
                (_, UTIME_OMIT) => Ok(former),
                (_, 1_000_000_000..) => Err(EINVAL),
                (seconds, nanos) => Ok(Timestamp::from(seconds) * Timestamp::from(NANOS) + Timestamp::from(nanos)),
            };
        let new = (load(0, self.fs[ino].accessed)?, load(TIMESPEC, self.fs[ino].modified)?);
        let inode = self.changing(ino)?;
        (inode.accessed, inode.modified) = new;
        Ok(0)
    }

    pub fn sys_truncate(&mut self, ino: Ino, size: i64) -> Sys {
        self.fs.truncate(ino, size.try_into().map_err(|_| EINVAL)?).and(Ok(0))
    }

    /// Space is never set aside, so this only makes a file longer.
    pub fn sys_fallocate(&mut self, ino: Ino, mode: u32, start: i64, length: i64) -> Sys {
        const KEEP_SIZE: u32 = 1;
        let end = start.checked_add(length).filter(|_| start >= 0 && length > 0).ok_or(EINVAL)?;
        match mode {
            0 if end as u64 > self.fs.size(ino)? => self.sys_truncate(ino, end),
            0 | KEEP_SIZE => Ok(0),
            _ => Err(EOPNOTSUPP),
        }
    }
}
