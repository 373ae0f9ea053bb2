//! Making, removing and renaming names.

use super::content::ENTRY_BYTES;
use super::inode::{Content, Node, S_IFIFO, S_IFMT, S_IFREG, S_IFSOCK};
use super::resolve::{AT_EMPTY_PATH, AT_SYMLINK_NOFOLLOW, Slot};
use super::{FileSystem, Follow, Ino, ROOT};
use crate::backend::wasm::kernel::Kernel;
use crate::backend::wasm::kernel::abi::GuestAddress;
use crate::backend::wasm::kernel::errno::{
    EBUSY, EEXIST, EINVAL, EISDIR, ENOENT, ENOTDIR, ENOTEMPTY, EPERM, EROFS, Sys,
};

const AT_REMOVEDIR: u32 = 0x200;
const AT_SYMLINK_FOLLOW: u32 = 0x400;
const RENAME_NOREPLACE: u32 = 1;

impl FileSystem {
    fn check_changeable(&self, dir: Ino) -> Sys<()> {
        match &self[dir] {
            inode if inode.read_only => Err(EROFS),
            inode if inode.links == 0 => Err(ENOENT),
            _ => Ok(()),
        }
    }

    pub(super) fn create(&mut self, slot: &Slot, node: Node, mode: u32) -> Sys<Ino> {
        self.check_free(slot, matches!(node, Node::Dir(_)))?;
        let target = if let Node::Symlink(Content::Written(target)) = &node { target.len() } else { 0 };
        self.charge(ENTRY_BYTES + target as u64)?;
        let ino = self.add(node, mode & 0o7777);
        self.link(slot, ino).and(Ok(ino))
    }

    fn check_free(&self, slot: &Slot, for_dir: bool) -> Sys<()> {
        match slot.ino {
            Some(_) => Err(EEXIST),
            None if slot.wants_dir && !for_dir => Err(ENOENT),
            None => self.check_changeable(slot.dir),
        }
    }

    fn link(&mut self, slot: &Slot, ino: Ino) -> Sys<()> {
        self.check_free(slot, self[ino].is_dir())?;
        self.dir(slot.dir)?.entries.insert(slot.name.clone(), ino);
        self[ino].links += 1;
        self.stamp(slot.dir, ino);
        Ok(())
    }

    fn unlink(&mut self, slot: &Slot, ino: Ino) -> Sys<()> {
        self.check_changeable(slot.dir)?;
        self.dir(slot.dir)?.entries.remove(&slot.name);
        self[ino].links -= 1;
        self.stamp(slot.dir, ino);
        self.free_if_unreachable(ino);
        Ok(())
    }

    fn stamp(&mut self, dir: Ino, entry: Ino) {
        let now = self.now;
        self[dir].touch(now);
        self[entry].changed = now.into();
    }

    /// `/` is writable, so a read-only folder in it has to hold on to its own name, as a mount point does.
    fn is_mount_point(&self, ino: Ino) -> bool {
        self[ino].read_only && matches!(&self[ino].node, Node::Dir(dir) if dir.parent == ROOT)
    }

    /// Whether `ino` may be removed or replaced by a call that means a folder, or one that means anything else.
    fn check_removable(&mut self, ino: Ino, as_dir: bool) -> Sys<()> {
        match as_dir {
            true if !self.listed_dir(ino)?.entries.is_empty() => Err(ENOTEMPTY),
            true if self.is_mount_point(ino) => Err(EBUSY),
            false if self[ino].is_dir() => Err(EISDIR),
            _ => Ok(()),
        }
    }

    fn is_within(&mut self, mut dir: Ino, ancestor: Ino) -> Sys<bool> {
        while dir != ancestor && dir != ROOT {
            dir = self.dir(dir)?.parent;
        }
        Ok(dir == ancestor)
    }

    fn rename(&mut self, from: &Slot, to: Slot) -> Sys<()> {
        let ino = self.occupant(from)?;
        let is_dir = self[ino].is_dir();
        if from.is_unnamed() || to.is_unnamed() || self.is_mount_point(ino) {
            return Err(EBUSY);
        }
        if to.wants_dir && !is_dir {
            return Err(ENOTDIR);
        }
        if to.ino == Some(ino) {
            return Ok(());
        }
        if is_dir && self.is_within(to.dir, ino)? {
            return Err(EINVAL);
        }
        self.check_changeable(from.dir)?;
        if let Some(replaced) = to.ino {
            self.check_removable(replaced, is_dir)?;
            self.unlink(&to, replaced)?;
        }
        let parent = to.dir;
        self.link(&Slot { ino: None, ..to }, ino)?;
        if let Node::Dir(dir) = &mut self[ino].node {
            dir.parent = parent;
        }
        self.unlink(from, ino)
    }
}

impl Kernel {
    fn create_at(&mut self, slot: &Slot, node: Node, mode: u32) -> Sys<Ino> {
        self.fs.create(slot, node, mode & !self.process().umask)
    }

    pub fn sys_mkdirat(&mut self, dir_fd: u32, path: GuestAddress, mode: u32) -> Sys {
        let slot = self.slot_at(dir_fd, path, Follow::No)?;
        self.create_at(&slot, Node::dir(slot.dir), mode & 0o1777).and(Ok(0))
    }

    pub fn sys_mknodat(&mut self, dir_fd: u32, path: GuestAddress, mode: u32) -> Sys {
        let node = match mode & S_IFMT {
            0 | S_IFREG => Node::empty_file(),
            S_IFIFO => Node::Fifo,
            S_IFSOCK => Node::Socket,
            _ => return Err(EPERM),
        };
        let slot = self.slot_at(dir_fd, path, Follow::No)?;
        self.create_at(&slot, node, mode).and(Ok(0))
    }

    pub fn create_socket_file(&mut self, path: &[u8]) -> Sys<Ino> {
        let slot = self.fs.locate(self.process().cwd, path, Follow::No)?;
        self.create_at(&slot, Node::Socket, 0o777)
    }

    pub fn sys_symlinkat(&mut self, target: GuestAddress, dir_fd: u32, path: GuestAddress) -> Sys {
        let target = Some(self.load_path(target)?).filter(|target| !target.is_empty()).ok_or(ENOENT)?;
        let slot = self.slot_at(dir_fd, path, Follow::No)?;
        self.fs.create(&slot, Node::Symlink(Content::Written(target)), 0o777).and(Ok(0))
    }

    pub fn sys_readlinkat(&mut self, dir_fd: u32, path: GuestAddress, buffer: GuestAddress, size: u32) -> Sys {
        let ino = self.node_at(dir_fd, path, AT_SYMLINK_NOFOLLOW)?;
        let target = match self.fs[ino].node {
            Node::Symlink(_) => self.fs.whole(ino)?,
            Node::Descriptor(fd) => self.descriptor_target(fd)?.into(),
            _ => return Err(EINVAL),
        };
        let length = target.len().min(size as usize);
        self.store(buffer, &target[..length]).and(Ok(length as u32))
    }

    pub fn sys_linkat(&mut self, from: (u32, GuestAddress), to: (u32, GuestAddress), flags: u32) -> Sys {
        let follow = if flags & AT_SYMLINK_FOLLOW != 0 { 0 } else { AT_SYMLINK_NOFOLLOW };
        let ino = self.node_at(from.0, from.1, follow | flags & AT_EMPTY_PATH)?;
        let slot = self.slot_at(to.0, to.1, Follow::No)?;
        if self.fs[ino].is_dir() {
            return Err(EPERM);
        }
        self.fs.link(&slot, ino)?;
        self.fs.charge(ENTRY_BYTES).and(Ok(0))
    }

    pub fn sys_unlinkat(&mut self, dir_fd: u32, path: GuestAddress, flags: u32) -> Sys {
        let (slot, as_dir) = (self.slot_at(dir_fd, path, Follow::No)?, flags & AT_REMOVEDIR != 0);
        let ino = self.fs.occupant(&slot)?;
        if as_dir && slot.is_unnamed() {
            return Err(if slot.name == b".." { ENOTEMPTY } else { EINVAL });
        }
        self.fs.check_removable(ino, as_dir)?;
        self.fs.unlink(&slot, ino).and(Ok(0))
    }

    pub fn sys_renameat(&mut self, from: (u32, GuestAddress), to: (u32, GuestAddress), flags: u32) -> Sys {
        let (from, to) = (self.slot_at(from.0, from.1, Follow::No)?, self.slot_at(to.0, to.1, Follow::No)?);
        match flags {
            RENAME_NOREPLACE if to.ino.is_some() => Err(EEXIST),
            0 | RENAME_NOREPLACE => self.fs.rename(&from, to).and(Ok(0)),
            _ => Err(EINVAL),
        }
    }
}
