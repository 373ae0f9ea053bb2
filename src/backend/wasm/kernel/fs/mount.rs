//! Laying out the file system before a run, and reading mounted folders when the guest first looks into them.

use std::sync::Arc;

use bstr::ByteSlice;

use super::inode::{Content, Dir, Inode, Node};
use super::observe::Aspect;
use super::{FileSystem, Ino, ROOT};
use crate::backend::wasm::kernel::abi::NANOS;
use crate::backend::wasm::kernel::clock::START;
use crate::backend::wasm::kernel::descriptor::Object;
use crate::backend::wasm::kernel::errno::{ENOTDIR, Sys, SyscallError};
use crate::base::Result;
use crate::tree::{File, Files, Kind};

/// Everything that a run is given dates from an hour before it starts.
pub(super) const GIVEN_AT: u64 = START - 3600 * NANOS;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    ReadOnly,
    Writable,
}

fn placing(path: &[u8]) -> impl Fn(SyscallError) -> crate::base::Error {
    move |error| error.into_error(format_args!("placing {} in the sandbox", path.as_bstr()))
}

fn node_of(kind: Kind, content: Content, parent: Ino) -> (Node, u32) {
    match kind {
        Kind::File => (Node::File(content), 0o644),
        Kind::Executable => (Node::File(content), 0o755),
        Kind::Symlink => (Node::Symlink(content), 0o777),
        Kind::Dir => (Node::dir(parent), 0o755),
    }
}

impl FileSystem {
    /// Shows `files` at `path`. Folders merge with what is there, and files replace it.
    pub fn mount(&mut self, path: &[u8], files: Arc<dyn Files>, access: Access) -> Result<()> {
        let dir = self.make_dirs(path, access).map_err(placing(path))?;
        let root = files.root();
        self.dir(dir).map_err(placing(path))?.unread.push((files, root, access));
        Ok(())
    }

    pub fn add_scratch(&mut self, path: &[u8], mode: u32) -> Result<()> {
        let dir = self.make_dirs(path, Access::Writable).map_err(placing(path))?;
        (self[dir].mode, self[dir].read_only) = (mode, false);
        Ok(())
    }

    pub fn add_devices(&mut self) -> Result<()> {
        let dev = self.make_dirs(b"/dev", Access::ReadOnly).map_err(placing(b"/dev"))?;
        let devices = [
            ("null", Node::Device(Object::Null)),
            ("zero", Node::Device(Object::Zero)),
            ("random", Node::Device(Object::Random)),
            ("urandom", Node::Device(Object::Random)),
            ("stdin", Node::Descriptor(0)),
            ("stdout", Node::Descriptor(1)),
            ("stderr", Node::Descriptor(2)),
        ];
        for (name, node) in devices {
            self.give(dev, name.as_bytes(), (node, 0o666), Access::Writable);
        }
        Ok(())
    }

    pub fn put(&mut self, path: &[u8], file: &File, access: Access) -> Result<()> {
        let (folder, name) = path.rsplit_once_str("/").unwrap_or((b"", path));
        let dir = self.make_dirs(folder, access).map_err(placing(path))?;
        self.give(dir, name, node_of(file.kind, Content::Pristine(file.content.clone(), file.id()), dir), access);
        Ok(())
    }

    /// Removes `path` from the folder `top`, and with it the folders that it leaves empty, as git does.
    pub fn delete(&mut self, top: &[u8], path: &[u8]) -> Result<()> {
        let top = self.make_dirs(top, Access::Writable).map_err(placing(path))?;
        self.delete_below(top, path).map_err(placing(path))
    }

    fn delete_below(&mut self, dir: Ino, path: &[u8]) -> Sys<()> {
        let (name, rest) = path.split_once_str("/").unwrap_or((path, b""));
        let Some(&child) = self.dir(dir)?.entries.get(name) else { return Ok(()) };
        if !rest.is_empty() {
            self.delete_below(child, rest)?;
        }
        if rest.is_empty() || self.dir(child)?.entries.is_empty() {
            self.dir(dir)?.entries.remove(name);
        }
        Ok(())
    }

    /// The folder at `path`, read and ready for more entries. Whatever else is in the way is replaced.
    fn make_dirs(&mut self, path: &[u8], access: Access) -> Sys<Ino> {
        let mut dir = ROOT;
        for name in path.split_str("/").filter(|name| !name.is_empty()) {
            self.dir(dir)?;
            dir = self.subdir(dir, name, access);
        }
        self.dir(dir).and(Ok(dir))
    }

    fn subdir(&mut self, dir: Ino, name: &[u8], access: Access) -> Ino {
        let Node::Dir(Dir { entries, .. }) = &self[dir].node else { return dir };
        let existing = entries.get(name).copied().filter(|child| self[*child].is_dir());
        existing.unwrap_or_else(|| self.give(dir, name, (Node::dir(dir), 0o755), access))
    }

    pub(super) fn give(&mut self, dir: Ino, name: &[u8], (node, mode): (Node, u32), access: Access) -> Ino {
        let ino = Ino(self.inodes.len());
        let (read_only, origin) = (access == Access::ReadOnly, self[dir].origin.map(|origin| origin.child(name)));
        self.inodes.push(Inode { links: 1, read_only, origin, ..Inode::new(node, mode, GIVEN_AT) });
        if let Node::Dir(dir) = &mut self[dir].node {
            dir.entries.insert(name.to_vec(), ino);
        }
        ino
    }

    /// The folder `ino`, for a caller that tells the guest what it holds.
    pub(super) fn listed_dir(&mut self, ino: Ino) -> Sys<&mut Dir> {
        self.note(ino, Aspect::Listing);
        self.dir(ino)
    }

    /// The folder `ino`, with everything mounted on it read in.
    pub(super) fn dir(&mut self, ino: Ino) -> Sys<&mut Dir> {
        for (files, id, access) in std::mem::take(&mut self.unread_dir(ino)?.unread) {
            for entry in files.list(id)?.iter() {
                if entry.kind == Kind::Dir {
                    let child = self.subdir(ino, &entry.name, access);
                    self.unread_dir(child)?.unread.push((files.clone(), entry.id, access));
                } else {
                    let content = Content::Unread(files.clone(), entry.id);
                    self.give(ino, &entry.name, node_of(entry.kind, content, ino), access);
                }
            }
        }
        self.unread_dir(ino)
    }

    fn unread_dir(&mut self, ino: Ino) -> Sys<&mut Dir> {
        if let Node::Dir(dir) = &mut self[ino].node { Ok(dir) } else { Err(ENOTDIR) }
    }
}
