//! The file system: all in memory, filled lazily from read-only trees, and copied on write.

mod attributes;
mod content;
mod inode;
mod lock;
mod mount;
mod names;
mod open;
mod resolve;

use std::ops::{Index, IndexMut};

use inode::{Inode, Node};
pub use lock::{Lock, Owner};
pub use mount::Access;
pub use resolve::Follow;

use super::clock::START;

/// Inodes are numbered in the order they are first needed, which the guest alone decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ino(usize);

pub const ROOT: Ino = Ino(0);

impl Ino {
    fn number(self) -> u64 {
        self.0 as u64 + 2
    }
}

pub struct FileSystem {
    inodes: Vec<Inode>,
    /// The time that changes are stamped with, in nanoseconds.
    pub(super) now: u64,
    /// Bytes in files that the guest has written.
    written: u64,
}

impl FileSystem {
    pub fn new() -> Self {
        let mut fs = Self { inodes: Vec::new(), now: START, written: 0 };
        let root = fs.add(Node::dir(ROOT), 0o755);
        fs[root].links = 1;
        fs
    }

    /// A new inode with no name yet.
    fn add(&mut self, node: Node, mode: u32) -> Ino {
        self.inodes.push(Inode::new(node, mode, self.now));
        Ino(self.inodes.len() - 1)
    }
}

impl Index<Ino> for FileSystem {
    type Output = Inode;

    fn index(&self, ino: Ino) -> &Inode {
        &self.inodes[ino.0]
    }
}

impl IndexMut<Ino> for FileSystem {
    fn index_mut(&mut self, ino: Ino) -> &mut Inode {
        &mut self.inodes[ino.0]
    }
}
