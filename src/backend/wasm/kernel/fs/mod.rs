//! The file system: all in memory, filled lazily from read-only trees, and copied on write.

mod attributes;
mod content;
mod graft;
mod inode;
mod lock;
mod mount;
mod names;
mod observe;
mod open;
mod proc;
mod resolve;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

pub use attributes::asks_size;
use inode::{Inode, Node};
pub use lock::{Lock, Owner};
pub use mount::Access;
pub use observe::{FileQuery, FileReply};
pub use resolve::Follow;

use super::clock::START;

/// An index into the inodes. It depends on edits that the guest may never look at, so it is never shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ino(usize);

pub const ROOT: Ino = Ino(0);

pub struct FileSystem {
    inodes: Vec<Inode>,
    /// The time that changes are stamped with, in nanoseconds.
    pub(super) now: u64,
    /// Bytes in files that the guest has written, and a fixed amount for each file and name that it has made.
    written: u64,
    most_written: u64,
    last_number: u64,
    /// The folder of the project's tree, and what has been asked about that.
    watched: Option<Ino>,
    asked: RefCell<observe::Asked>,
    /// `/proc/self/fd`, and each entry that it has ever had.
    descriptors_folder: Option<Ino>,
    descriptor_nodes: BTreeMap<u32, Ino>,
}

impl FileSystem {
    pub fn new(most_written: u64) -> Self {
        let (inodes, asked, descriptors_folder, descriptor_nodes) = Default::default();
        let mut fs = Self {
            inodes,
            now: START,
            written: 0,
            most_written,
            last_number: 1,
            watched: None,
            asked,
            descriptors_folder,
            descriptor_nodes,
        };
        let root = fs.add(Node::dir(ROOT), 0o755);
        fs[root].links = 1;
        fs
    }

    /// The inode's number for the guest. They are handed out as they are first shown, which the guest alone decides.
    fn number(&mut self, ino: Ino) -> u64 {
        *self.inodes[ino.0].number.get_or_insert_with(|| {
            self.last_number += 1;
            self.last_number
        })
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
