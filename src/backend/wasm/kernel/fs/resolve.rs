//! From paths to inodes.

use bstr::ByteSlice;
use bytes::Bytes;

use super::inode::Node;
use super::{FileSystem, Ino, ROOT};
use crate::backend::wasm::kernel::Kernel;
use crate::backend::wasm::kernel::abi::GuestAddress;
use crate::backend::wasm::kernel::errno::{EINVAL, ELOOP, ENAMETOOLONG, ENOENT, ENOTDIR, ERANGE, Sys, SyscallError};
use crate::base::Result;

pub const AT_FDCWD: u32 = -100i32 as u32;
pub const AT_SYMLINK_NOFOLLOW: u32 = 0x100;
pub const AT_EMPTY_PATH: u32 = 0x1000;
const NAME_MAX: usize = 255;
const MOST_SYMLINKS: u32 = 40;

/// Whether a symlink at the end of a path is followed.
#[derive(Clone, Copy, PartialEq)]
pub enum Follow {
    Yes,
    No,
}

/// Where a path leads: a name in a folder, and what has that name now.
pub struct Slot {
    pub dir: Ino,
    pub name: Vec<u8>,
    pub ino: Option<Ino>,
    /// The path ended in a slash.
    pub wants_dir: bool,
}

impl Slot {
    /// The path ended in `.` or `..`, or was `/`, so there is no entry to remove or replace.
    pub fn is_unnamed(&self) -> bool {
        matches!(self.name.as_slice(), b"" | b"." | b"..")
    }
}

impl FileSystem {
    pub fn resolve(&mut self, start: Ino, path: &[u8], follow: Follow) -> Sys<Ino> {
        let slot = self.locate(start, path, if path.ends_with(b"/") { Follow::Yes } else { follow })?;
        self.occupant(&slot)
    }

    pub(super) fn occupant(&self, slot: &Slot) -> Sys<Ino> {
        let ino = slot.ino.ok_or(ENOENT)?;
        if slot.wants_dir && !self[ino].is_dir() { Err(ENOTDIR) } else { Ok(ino) }
    }

    pub fn locate(&mut self, start: Ino, path: &[u8], follow: Follow) -> Sys<Slot> {
        self.walk(start, path, follow, &mut 0)
    }

    fn walk(&mut self, start: Ino, path: &[u8], follow: Follow, symlinks: &mut u32) -> Sys<Slot> {
        let start = match path.first() {
            None => return Err(ENOENT),
            Some(b'/') => ROOT,
            Some(_) => start,
        };
        let mut slot = Slot { dir: start, name: Vec::new(), ino: Some(start), wants_dir: false };
        let mut names = path.split_str("/").filter(|name| !name.is_empty()).peekable();
        while let Some(name) = names.next() {
            slot.dir = slot.ino.ok_or(ENOENT)?;
            self.note_lookup(slot.dir, name);
            let dir = self.dir(slot.dir)?;
            slot.ino = match name {
                b"." => Some(slot.dir),
                b".." => Some(dir.parent),
                _ if name.len() > NAME_MAX => return Err(ENAMETOOLONG),
                _ => dir.entries.get(name).copied(),
            };
            name.clone_into(&mut slot.name);
            if let Some(link) = slot.ino.filter(|ino| matches!(self[*ino].node, Node::Symlink(_)))
                && (follow == Follow::Yes || names.peek().is_some())
            {
                *symlinks += 1;
                if *symlinks > MOST_SYMLINKS {
                    return Err(ELOOP);
                }
                slot = self.walk(slot.dir, &self.whole(link)?, Follow::Yes, symlinks)?;
            }
        }
        slot.wants_dir |= path.ends_with(b"/");
        Ok(slot)
    }

    /// The content of the regular file at `path`, if there is one.
    pub fn collect(&mut self, path: &[u8]) -> Result<Option<Bytes>> {
        match self.resolve(ROOT, path, Follow::Yes) {
            Ok(ino) if self[ino].is_regular() => self.whole(ino).map(Some),
            Err(error @ SyscallError::Host(_)) => Err(error.into_error("collecting a file")),
            _ => Ok(None),
        }
    }

    /// The file at `path` and its absolute path with no links, if its content and its place are as they were given.
    pub fn given_file(&mut self, start: Ino, path: &[u8]) -> Sys<(Ino, Vec<u8>)> {
        let slot = self.locate(start, path, Follow::Yes)?;
        let ino = self.occupant(&slot)?;
        self[ino].pristine_id().ok_or(ENOENT)?;
        let path = [self.path_of(slot.dir)?, slot.name].join(&b'/');
        if self[ino].read_only || self.was_given_at(ino, &path) { Ok((ino, path)) } else { Err(ENOENT) }
    }

    pub(super) fn path_of(&mut self, mut dir: Ino) -> Sys<Vec<u8>> {
        let mut path = Vec::new();
        while dir != ROOT {
            let parent = self.dir(dir)?.parent;
            let (name, _) = self.dir(parent)?.entries.iter().find(|(_, ino)| **ino == dir).ok_or(ENOENT)?;
            path = [b"/", name.as_slice(), &path].concat();
            dir = parent;
        }
        Ok(if path.is_empty() { b"/".to_vec() } else { path })
    }
}

impl Kernel {
    /// Where a relative path starts. An absolute one ignores the descriptor, even a bad one.
    fn start_of(&self, dir_fd: u32, path: &[u8]) -> Sys<Ino> {
        if dir_fd == AT_FDCWD || path.starts_with(b"/") {
            return Ok(self.process().cwd);
        }
        self.files[self.file_of(dir_fd)?].node().ok_or(ENOTDIR)
    }

    pub fn slot_at(&mut self, dir_fd: u32, path: GuestAddress, follow: Follow) -> Sys<Slot> {
        let path = self.load_path(path)?;
        let start = self.start_of(dir_fd, &path)?;
        self.show_process(&path)?;
        let slot = self.fs.locate(start, &path, follow);
        if !slot.as_ref().is_ok_and(|slot| slot.ino.is_some()) {
            self.note_missing_from(start, &path);
        }
        slot
    }

    /// A relative path is seldom an official one, and making it absolute takes time.
    fn note_missing_from(&mut self, start: Ino, path: &[u8]) {
        if path.starts_with(b"/") {
            self.note_missing(path);
        } else if path.starts_with(b".git")
            && let Ok(folder) = self.fs.path_of(start)
        {
            self.note_missing(&[&folder[..], path].join(&b'/'));
        }
    }

    /// The inode that a call of the `*at` family names, under its `AT_` flags.
    pub fn node_at(&mut self, dir_fd: u32, path: GuestAddress, flags: u32) -> Sys<Ino> {
        let path = self.load_path(path)?;
        let start = self.start_of(dir_fd, &path)?;
        if path.is_empty() && flags & AT_EMPTY_PATH != 0 {
            return Ok(start);
        }
        let follow = if flags & AT_SYMLINK_NOFOLLOW != 0 { Follow::No } else { Follow::Yes };
        self.show_process(&path)?;
        let ino = self.fs.resolve(start, &path, follow).inspect_err(|_| self.note_missing_from(start, &path))?;
        Ok(if follow == Follow::Yes { self.behind_descriptor(ino) } else { ino })
    }

    pub fn path_node(&mut self, path: GuestAddress) -> Sys<Ino> {
        self.node_at(AT_FDCWD, path, 0)
    }

    pub fn descriptor_node(&self, fd: u32) -> Sys<Ino> {
        self.files[self.file_of(fd)?].node().ok_or(EINVAL)
    }

    pub fn writable_node(&self, fd: u32) -> Sys<Ino> {
        let file = &self.files[self.file_of(fd)?];
        file.node().filter(|_| file.writable()).ok_or(EINVAL)
    }

    pub fn sys_chdir(&mut self, ino: Ino) -> Sys {
        self.fs.dir(ino)?;
        self.process_mut().cwd = ino;
        Ok(0)
    }

    pub fn sys_getcwd(&mut self, buffer: GuestAddress, size: u32) -> Sys {
        let mut path = self.fs.path_of(self.process().cwd)?;
        path.push(0);
        if path.len() > size as usize { Err(ERANGE) } else { self.store(buffer, &path).and(Ok(path.len() as u32)) }
    }
}
