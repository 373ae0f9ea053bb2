//! What the file system holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use super::observe::Origin;
use super::{Access, Ino};
use crate::backend::wasm::kernel::descriptor::Object;
use crate::tree::{Files, NodeId};

pub const S_IFIFO: u32 = 0o01_0000;
pub const S_IFCHR: u32 = 0o02_0000;
pub const S_IFDIR: u32 = 0o04_0000;
pub const S_IFREG: u32 = 0o10_0000;
pub const S_IFLNK: u32 = 0o12_0000;
pub const S_IFSOCK: u32 = 0o14_0000;
pub const S_IFMT: u32 = 0o17_0000;

/// Nanoseconds since 1970, wide enough for anything that `utimensat` can set.
pub type Timestamp = i128;

pub struct Inode {
    pub node: Node,
    /// The permission bits. They are kept and reported, but the guest is root, so only `x` ever refuses it.
    pub mode: u32,
    pub owner: [u32; 2],
    pub links: u32,
    pub opens: u32,
    pub read_only: bool,
    pub number: Option<u64>,
    /// Set for what the run was given in the project's tree.
    pub origin: Option<Origin>,
    pub accessed: Timestamp,
    pub modified: Timestamp,
    pub changed: Timestamp,
}

pub enum Node {
    Dir(Dir),
    File(Content),
    Symlink(Content),
    Device(Object),
    /// `/dev/stdout`, `/proc/self/fd/3` and their like: leads to what the caller has open.
    Descriptor(u32),
    Fifo,
    Socket,
}

pub struct Dir {
    pub parent: Ino,
    pub entries: BTreeMap<Vec<u8>, Ino>,
    /// Folders of mounted trees whose entries belong here and have not been read yet.
    pub unread: Vec<(Arc<dyn Files>, NodeId, Access)>,
}

pub enum Content {
    Unread(Arc<dyn Files>, NodeId),
    Pristine(Bytes, NodeId),
    Written(Vec<u8>),
}

impl Node {
    pub fn dir(parent: Ino) -> Self {
        Self::Dir(Dir { parent, entries: BTreeMap::new(), unread: Vec::new() })
    }

    pub fn empty_file() -> Self {
        Self::File(Content::Written(Vec::new()))
    }

    pub fn file_type(&self) -> u32 {
        match self {
            Self::Dir(_) => S_IFDIR,
            Self::File(_) => S_IFREG,
            Self::Symlink(_) => S_IFLNK,
            Self::Device(_) => S_IFCHR,
            Self::Fifo | Self::Descriptor(_) => S_IFIFO,
            Self::Socket => S_IFSOCK,
        }
    }
}

impl Inode {
    pub fn new(node: Node, mode: u32, now: u64) -> Self {
        let now = now.into();
        let (owner, links, opens, read_only) = ([0; 2], 0, 0, false);
        let (number, origin) = (None, None);
        Self { node, mode, owner, links, opens, read_only, number, origin, accessed: now, modified: now, changed: now }
    }

    pub fn is_dir(&self) -> bool {
        matches!(self.node, Node::Dir(_))
    }

    pub fn is_regular(&self) -> bool {
        matches!(self.node, Node::File(_))
    }

    /// The hash of a file's content, if it is still as the run received it. This is not noted as asked.
    pub fn pristine_id(&self) -> Option<NodeId> {
        match self.node {
            Node::File(Content::Unread(_, id) | Content::Pristine(_, id)) => Some(id),
            _ => None,
        }
    }

    pub fn touch(&mut self, now: u64) {
        (self.modified, self.changed) = (now.into(), now.into());
    }
}
