//! What a run has learnt of the project's tree, and what it could learn of the edits to it.
//!
//! All that a guest can find out about the tree as given is the answer to a [`FileQuery`]. Runs that get the same
//! answers are the same run.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::inode::{Content, Node};
use super::{FileSystem, Follow, Ino, ROOT};
use crate::backend::wasm::kernel::errno::Sys;
use crate::base::Result;

/// A hash (FNV-1a) of the path that something had in the tree as given. It stays when the guest renames the thing.
#[derive(Clone, Copy, PartialEq)]
pub struct Origin(u32);

#[derive(Clone, Copy)]
pub enum Aspect {
    /// Whether the name exists, and with what type and mode.
    Entry,
    /// A folder's names, each with its type.
    Listing,
    Size,
    Content,
}

/// An aspect of a path, hashed. A collision only makes a run seem to have looked at more than it did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileQuery(u32);

/// A hash of a path, an aspect and its value, wide enough that none collide.
pub type FileReply = [u8; 32];

impl FileQuery {
    /// What is asked by reading the file at this path of the tree.
    pub fn content_of(path: &[u8]) -> Self {
        Origin::of(path).question(Aspect::Content)
    }

    /// What is asked by looking for it.
    pub fn entry_of(path: &[u8]) -> Self {
        Origin::of(path).question(Aspect::Entry)
    }
}

impl Origin {
    const TOP: Self = Self(0x811c_9dc5);

    fn of(path: &[u8]) -> Self {
        path.split(|byte| *byte == b'/').fold(Self::TOP, Self::child)
    }

    pub fn child(self, name: &[u8]) -> Self {
        self.with(b"/").with(name)
    }

    fn question(self, aspect: Aspect) -> FileQuery {
        FileQuery(self.with(&[0, aspect as u8]).0)
    }

    fn with(self, bytes: &[u8]) -> Self {
        Self(bytes.iter().fold(self.0, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193)))
    }
}

#[derive(Default)]
pub struct Asked {
    in_order: Vec<FileQuery>,
    /// Whether the guest has had the answer itself, and not only code that may yet switch.
    is_seen: BTreeMap<FileQuery, bool>,
}

/// One path in two trees.
struct Pair {
    /// A hash of the path, wide enough that none collide.
    path: blake3::Hash,
    origin: Origin,
    old: Option<Ino>,
    new: Option<Ino>,
}

impl FileSystem {
    /// From now on, notes what is asked about anything that is placed in the empty folder `top`.
    pub fn watch(&mut self, top: &[u8]) -> Result<()> {
        let top = self.resolve(ROOT, top, Follow::No).map_err(|error| error.into_error("watching the tree"))?;
        (self[top].origin, self.watched) = (Some(Origin::TOP), Some(top));
        // What is there already owes nothing to the tree.
        (0..self.inodes.len()).for_each(|index| _ = self.number(Ino(index)));
        Ok(())
    }

    /// Each question that was asked, in the order of its first asking.
    pub fn questions(&self) -> Vec<FileQuery> {
        self.asked.borrow().in_order.clone()
    }

    /// Whether the tree as given had this very file at `path`, whose first part names the watched folder.
    pub(super) fn was_given_at(&self, ino: Ino, path: &[u8]) -> bool {
        self[ino].origin == Some(path.split(|byte| *byte == b'/').skip(2).fold(Origin::TOP, Origin::child))
    }

    pub(super) fn note(&self, ino: Ino, aspect: Aspect) {
        // Whatever a written file keeps of its first content was noted when it was copied.
        if !matches!(self[ino].node, Node::File(Content::Written(_))) {
            self.ask(self[ino].origin, aspect, true);
        }
    }

    /// A stored run depends on the file's content, while a checkpoint may still take another's.
    pub fn note_loaded(&self, ino: Ino) {
        self.ask(self[ino].origin, Aspect::Content, false);
    }

    pub(super) fn note_lookup(&self, dir: Ino, name: &[u8]) {
        self.ask(self[dir].origin.map(|origin| origin.child(name)), Aspect::Entry, true);
    }

    pub fn has_seen(&self, question: FileQuery) -> bool {
        self.asked.borrow().is_seen.get(&question) == Some(&true)
    }

    pub(super) fn has_looked_for(&self, dir: Ino, name: &[u8]) -> bool {
        self[dir].origin.is_none_or(|origin| self.has_seen(origin.child(name).question(Aspect::Entry)))
    }

    fn ask(&self, origin: Option<Origin>, aspect: Aspect, is_seen: bool) {
        let Some(question) = origin.map(|origin| origin.question(aspect)) else { return };
        let asked = &mut *self.asked.borrow_mut();
        *asked.is_seen.entry(question).or_insert_with(|| {
            asked.in_order.push(question);
            false
        }) |= is_seen;
    }

    /// Each question about `top` that may have another answer here than in `base`, from which this was made by edits.
    pub fn differences(&mut self, base: &mut Self, top: &[u8]) -> Result<Vec<(FileQuery, FileReply)>> {
        self.compare(base, top).map_err(|error| error.into_error("comparing a tree with its source"))
    }

    fn compare(&mut self, base: &mut Self, top: &[u8]) -> Sys<Vec<(FileQuery, FileReply)>> {
        let (old, new) = (base.resolve(ROOT, top, Follow::No)?, self.resolve(ROOT, top, Follow::No)?);
        let mut pending = vec![Pair { path: blake3::hash(b""), origin: Origin::TOP, old: Some(old), new: Some(new) }];
        let mut found = Vec::new();
        while let Some(Pair { path, origin, old, new }) = pending.pop() {
            let mut differs = |aspect: Aspect, value: &[u8]| {
                let answer =
                    blake3::Hasher::new_keyed(path.as_bytes()).update(&[aspect as u8]).update(value).finalize();
                found.push((origin.question(aspect), answer.into()));
            };
            if self.mode_of(new) != base.mode_of(old) {
                differs(Aspect::Entry, &self.mode_of(new).to_le_bytes());
            }
            // Nothing more can be asked about what is absent, or about what lay below it.
            let Some(new) = new else { continue };
            let old = old.filter(|old| base[*old].is_dir() == self[new].is_dir());
            match self[new].node {
                Node::File(Content::Pristine(_, id)) | Node::Symlink(Content::Pristine(_, id)) => {
                    differs(Aspect::Content, &id.0);
                    let size = self.size(new)?;
                    if old.map(|old| base.size(old)).transpose()? != Some(size) {
                        differs(Aspect::Size, &size.to_le_bytes());
                    }
                }
                Node::Dir(ref dir) if dir.unread.is_empty() => {
                    let listing = self.typed_names(new)?;
                    if old.map(|old| base.typed_names(old)).transpose()?.as_ref() != Some(&listing) {
                        differs(Aspect::Listing, &listing);
                    }
                    let before = old.map(|old| base.dir(old)).transpose()?.map(|dir| &dir.entries);
                    let after = &self.dir(new)?.entries;
                    let names: BTreeSet<_> = before.into_iter().flatten().chain(after).map(|(name, _)| name).collect();
                    pending.extend(names.into_iter().map(|name| Pair {
                        path: blake3::Hasher::new().update(path.as_bytes()).update(name).finalize(),
                        origin: origin.child(name),
                        old: before.and_then(|entries| entries.get(name).copied()),
                        new: after.get(name).copied(),
                    }));
                }
                // No edit reached it, so it is still the source's own.
                _ => {}
            }
        }
        Ok(found)
    }

    /// The type and permissions, or 0 for what is absent.
    fn mode_of(&self, ino: Option<Ino>) -> u32 {
        ino.map_or(0, |ino| self[ino].node.file_type() | self[ino].mode)
    }

    fn typed_names(&mut self, dir: Ino) -> Sys<Vec<u8>> {
        let entries = self.dir(dir)?.entries.clone().into_iter();
        Ok(entries
            .flat_map(|(name, ino)| [&[(self[ino].node.file_type() >> 12) as u8], &name[..], b"/"].concat())
            .collect())
    }
}
