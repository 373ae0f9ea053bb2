//! Changing what a running guest was given, in places that it has not looked at.

use bstr::ByteSlice;

use super::inode::{Content, Node};
use super::mount::GIVEN_AT;
use super::{Access, FileSystem, Follow, Ino, ROOT};
use crate::backend::wasm::kernel::errno::Sys;
use crate::base::Result;

impl FileSystem {
    /// Makes `path`, below the watched folder `top`, as it is in `other`, which no guest has used. False if the guest's
    /// own changes are in the way.
    pub fn graft(&mut self, other: &mut Self, top: &[u8], path: &[u8]) -> Result<bool> {
        self.graft_below(other, top, path).map_err(|error| error.into_error("changing a run's tree"))
    }

    fn graft_below(&mut self, other: &mut Self, top: &[u8], path: &[u8]) -> Sys<bool> {
        let (Some(mut ours), mut theirs) = (self.watched, other.resolve(ROOT, top, Follow::No)?) else {
            return Ok(false);
        };
        for name in path.split_str("/") {
            let (old, new) =
                (self.dir(ours)?.entries.get(name).copied(), other.dir(theirs)?.entries.get(name).copied());
            let given_as = self[ours].origin.map(|origin| origin.child(name));
            match old.zip(new).filter(|(old, new)| self[*old].node.file_type() == other[*new].node.file_type()) {
                Some((old, _)) if self[old].origin != given_as => return Ok(false),
                Some((old, new)) if self[old].is_dir() => (ours, theirs) = (old, new),
                Some((old, _)) if self[old].changed != GIVEN_AT.into() => return Ok(false),
                // The inode stays, as the guest may know its number or have it open.
                Some((old, new)) => {
                    let Some(node) = copy_of_leaf(&other[new].node) else { return Ok(false) };
                    let inode = &mut self[old];
                    (inode.node, inode.mode, inode.read_only) = (node, other[new].mode, other[new].read_only);
                    break;
                }
                None if self.has_looked_for(ours, name) => return Ok(false),
                None => {
                    self.dir(ours)?.entries.remove(name);
                    new.into_iter().try_for_each(|new| self.copy_in(other, new, ours, name))?;
                    break;
                }
            }
        }
        Ok(true)
    }

    fn copy_in(&mut self, other: &mut Self, from: Ino, dir: Ino, name: &[u8]) -> Sys<()> {
        let mut pending = vec![(from, dir, name.to_vec())];
        while let Some((from, dir, name)) = pending.pop() {
            let node = copy_of_leaf(&other[from].node).unwrap_or_else(|| Node::dir(dir));
            let access = if other[from].read_only { Access::ReadOnly } else { Access::Writable };
            let copy = self.give(dir, &name, (node, other[from].mode), access);
            if other[from].is_dir() {
                pending.extend(other.dir(from)?.entries.iter().map(|(name, ino)| (*ino, copy, name.clone())));
            }
        }
        Ok(())
    }
}

fn copy_of_leaf(node: &Node) -> Option<Node> {
    let copy = |content: &Content| match content {
        Content::Unread(files, id) => Some(Content::Unread(files.clone(), *id)),
        Content::Pristine(bytes, id) => Some(Content::Pristine(bytes.clone(), *id)),
        Content::Written(_) => None,
    };
    match node {
        Node::File(content) => copy(content).map(Node::File),
        Node::Symlink(content) => copy(content).map(Node::Symlink),
        _ => None,
    }
}
