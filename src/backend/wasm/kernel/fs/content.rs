//! Files' content: read from its tree when first needed, and copied when first written.

use bytes::Bytes;

use super::inode::{Content, Node};
use super::observe::Aspect;
use super::{FileSystem, Ino};
use crate::backend::wasm::kernel::errno::{EFBIG, EINVAL, EISDIR, EROFS, Sys, SyscallError};
use crate::base::Result;
use crate::base::limits::Limit;
use crate::tree::NodeId;

/// What a new file or name counts as, besides its content. It is not given back.
pub const ENTRY_BYTES: u64 = 512;

impl FileSystem {
    pub fn nameless_file(&mut self, content: Bytes, mode: u32) -> Sys<Ino> {
        self.charge(ENTRY_BYTES + content.len() as u64)?;
        Ok(self.add(Node::File(Content::Written(content.into())), mode))
    }

    pub(super) fn charge(&mut self, bytes: u64) -> Sys<()> {
        self.written += bytes;
        if self.written > self.most_written { Err(SyscallError::Limit(Limit::Disk)) } else { Ok(()) }
    }

    /// The hash of a file's content, if it is still as the run received it.
    pub fn pristine_id(&self, ino: Ino) -> Option<NodeId> {
        self.note(ino, Aspect::Content);
        self[ino].pristine_id()
    }

    pub fn hold(&mut self, ino: Ino) {
        self[ino].opens += 1;
    }

    pub fn release(&mut self, ino: Ino) {
        self[ino].opens -= 1;
        self.free_if_unreachable(ino);
    }

    pub(super) fn free_if_unreachable(&mut self, ino: Ino) {
        let inode = &mut self.inodes[ino.0];
        if let (0, 0, Node::File(Content::Written(bytes))) = (inode.links, inode.opens, &mut inode.node) {
            self.written -= std::mem::take(bytes).len() as u64;
        }
    }

    pub fn size(&self, ino: Ino) -> Sys<u64> {
        self.note(ino, Aspect::Size);
        Ok(match &self[ino].node {
            Node::File(content) | Node::Symlink(content) => match content {
                Content::Unread(files, id) => files.size(*id)?,
                Content::Pristine(bytes, _) => bytes.len() as u64,
                Content::Written(bytes) => bytes.len() as u64,
            },
            Node::Dir(_) => 4096,
            _ => 0,
        })
    }

    /// A file's content or a symlink's target, and nothing for anything else.
    pub fn whole(&self, ino: Ino) -> Result<Bytes> {
        self.note(ino, Aspect::Content);
        self.unnoted(ino)
    }

    /// For a caller that does not show it to the guest.
    pub fn unnoted(&self, ino: Ino) -> Result<Bytes> {
        match &self[ino].node {
            Node::File(content) | Node::Symlink(content) => match content {
                Content::Unread(files, id) => files.read(*id),
                Content::Pristine(bytes, _) => Ok(bytes.clone()),
                Content::Written(bytes) => Ok(Bytes::copy_from_slice(bytes)),
            },
            _ => Ok(Bytes::new()),
        }
    }

    pub fn read_at(&mut self, ino: Ino, offset: u64, length: usize) -> Sys<Vec<u8>> {
        self.note(ino, Aspect::Content);
        if let Node::File(Content::Unread(_, id)) = self[ino].node {
            self[ino].node = Node::File(Content::Pristine(self.whole(ino)?, id));
        }
        let bytes: &[u8] = match &self[ino].node {
            Node::File(Content::Pristine(bytes, _)) => bytes,
            Node::File(Content::Written(bytes)) => bytes,
            Node::Dir(_) => return Err(EISDIR),
            _ => return Err(EINVAL),
        };
        let rest = &bytes[offset.min(bytes.len() as u64) as usize..];
        Ok(rest[..length.min(rest.len())].to_vec())
    }

    pub fn write_at(&mut self, ino: Ino, offset: u64, data: &[u8]) -> Sys<()> {
        if !data.is_empty() {
            let size = self.size(ino)?.max(offset.saturating_add(data.len() as u64));
            self.resized(ino, size)?[offset as usize..][..data.len()].copy_from_slice(data);
        }
        Ok(())
    }

    pub fn truncate(&mut self, ino: Ino, size: u64) -> Sys<()> {
        self.resized(ino, size).map(drop)
    }

    /// The guest's own copy of a file, brought to `size` and stamped as modified.
    fn resized(&mut self, ino: Ino, size: u64) -> Sys<&mut [u8]> {
        match &self[ino] {
            inode if inode.is_dir() => return Err(EISDIR),
            inode if inode.read_only => return Err(EROFS),
            _ if size > self.most_written / 2 => return Err(EFBIG),
            inode if inode.pristine_id().is_some() => {
                let copy = if size == 0 { Vec::new() } else { self.whole(ino)?.into() };
                self.written += copy.len() as u64;
                self[ino].node = Node::File(Content::Written(copy));
            }
            _ => {}
        }
        let inode = &mut self.inodes[ino.0];
        inode.touch(self.now);
        let Node::File(Content::Written(bytes)) = &mut inode.node else { return Err(EINVAL) };
        let written = self.written - bytes.len() as u64 + size;
        if written > self.most_written {
            return Err(SyscallError::Limit(Limit::Disk));
        }
        self.written = written;
        if size < bytes.len() as u64 {
            bytes.truncate(size as usize);
            bytes.shrink_to_fit();
        }
        bytes.resize(size as usize, 0);
        Ok(bytes)
    }
}
