//! File trees that are never checked out: a read-only source, and edits held in memory.

pub mod archive;
pub mod git;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use bstr::{BString, ByteSlice};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::base::Result;

/// Names a file or folder within [`Files`]. A file's id is a hash of its content alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub [u8; 32]);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    File,
    Executable,
    Symlink,
    Dir,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub name: BString,
    pub kind: Kind,
    pub id: NodeId,
}

/// A read-only tree, read lazily.
pub trait Files: Send + Sync {
    fn root(&self) -> NodeId;
    fn list(&self, dir: NodeId) -> Result<Arc<[Entry]>>;
    fn size(&self, file: NodeId) -> Result<u64>;
    /// A file's content, or a symlink's target.
    fn read(&self, file: NodeId) -> Result<Bytes>;
}

/// Anything but a folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    pub kind: Kind,
    pub content: Bytes,
}

impl File {
    pub fn regular(content: impl Into<Bytes>) -> Self {
        Self { kind: Kind::File, content: content.into() }
    }

    pub fn executable(content: impl Into<Bytes>) -> Self {
        Self { kind: Kind::Executable, content: content.into() }
    }

    pub fn id(&self) -> NodeId {
        NodeId(blake3::hash(&self.content).into())
    }
}

/// Files to write, or with `None` to delete, by relative path with `/` between its parts.
pub type Edits = BTreeMap<BString, Option<File>>;

/// Where a read-only tree is on this machine, in a form that can be sent to a worker.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Source {
    Archive(PathBuf),
    /// A commit, and the `objects` folder of a repository that has it.
    Git {
        objects: PathBuf,
        commit: String,
    },
}

impl Source {
    pub fn open(&self) -> Result<Arc<dyn Files>> {
        match self {
            Self::Archive(path) => Ok(Arc::new(archive::Archive::open(path)?)),
            Self::Git { objects, commit } => Ok(Arc::new(git::Commit::open(objects, commit)?)),
        }
    }
}

/// A source with edits on top. Cloning copies no file content.
#[derive(Clone)]
pub struct Tree {
    source: Source,
    base: Arc<dyn Files>,
    edits: Edits,
}

impl Tree {
    pub fn open(source: Source) -> Result<Self> {
        Ok(Self { base: source.open()?, source, edits: Edits::new() })
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Only real differences from the source, so equal trees have equal edits however they were reached.
    pub fn edits(&self) -> &Edits {
        &self.edits
    }

    /// The same source with no edits.
    pub fn pristine(&self) -> Self {
        Self { source: self.source.clone(), base: self.base.clone(), edits: Edits::new() }
    }

    /// The file at `path`. Symlinks are never followed.
    pub fn get(&self, path: impl AsRef<[u8]>) -> Result<Option<File>> {
        match self.edits.get(path.as_ref().as_bstr()) {
            Some(edit) => Ok(edit.clone()),
            None => self.base_file(path.as_ref()),
        }
    }

    pub fn set(&mut self, path: impl AsRef<[u8]>, file: Option<File>) -> Result<()> {
        let path = path.as_ref();
        if self.base_file(path)? == file {
            self.edits.remove(path.as_bstr());
        } else {
            self.edits.insert(path.into(), file);
        }
        Ok(())
    }

    /// The sorted paths of all files below the folder `dir`, or of the whole tree if it is empty.
    pub fn paths_under(&self, dir: impl AsRef<[u8]>) -> Result<Vec<BString>> {
        let dir = dir.as_ref();
        let prefix = if dir.is_empty() { Vec::new() } else { [dir, b"/"].concat() };
        let mut paths = Vec::new();
        let mut pending = match self.base_node(dir)? {
            Some((Kind::Dir, id)) => vec![(prefix.clone(), id)],
            _ => Vec::new(),
        };
        while let Some((parent, id)) = pending.pop() {
            for entry in self.base.list(id)?.iter() {
                let path = BString::from([parent.as_slice(), &entry.name].concat());
                if entry.kind == Kind::Dir {
                    pending.push(([path.as_slice(), b"/"].concat(), entry.id));
                } else if !self.edits.contains_key(&path) {
                    paths.push(path);
                }
            }
        }
        let written = self.edits.iter().filter(|(path, file)| file.is_some() && path.starts_with(&prefix));
        paths.extend(written.map(|(path, _)| path.clone()));
        paths.sort();
        Ok(paths)
    }

    /// The sorted paths at which the two sources have different files. Edits are not looked at.
    pub fn source_differences(&self, other: &Self) -> Result<BTreeSet<BString>> {
        let (mut paths, mut pending) =
            (BTreeSet::new(), vec![(Vec::new(), [self, other].map(|it| Some(it.base.root())))]);
        while let Some((parent, ids)) = pending.pop() {
            let mut entries = BTreeMap::<_, [Option<(Kind, NodeId)>; 2]>::new();
            for (side, (tree, id)) in [self, other].into_iter().zip(ids).enumerate() {
                for entry in id.map(|id| tree.base.list(id)).transpose()?.iter().flat_map(|entries| entries.iter()) {
                    entries.entry([&parent[..], &entry.name].concat()).or_default()[side] =
                        Some((entry.kind, entry.id));
                }
            }
            for (path, sides) in entries.into_iter().filter(|(_, [old, new])| old != new) {
                let dirs = sides.map(|side| side.and_then(|(kind, id)| (kind == Kind::Dir).then_some(id)));
                pending.push(([&path[..], b"/"].concat(), dirs));
                paths.extend(sides.iter().flatten().any(|(kind, _)| *kind != Kind::Dir).then(|| path.into()));
            }
        }
        Ok(paths)
    }

    /// A hash of the whole content, equal on every machine.
    pub fn fingerprint(&self) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&self.base.root().0);
        for (path, file) in &self.edits {
            hasher.update(&(path.len() as u64).to_le_bytes()).update(path);
            match file {
                Some(file) => hasher.update(&[1 + file.kind as u8]).update(&file.id().0),
                None => hasher.update(&[0]),
            };
        }
        hasher.finalize()
    }

    fn base_node(&self, path: &[u8]) -> Result<Option<(Kind, NodeId)>> {
        let mut node = (Kind::Dir, self.base.root());
        for name in path.split_str("/").filter(|_| !path.is_empty()) {
            if node.0 != Kind::Dir {
                return Ok(None);
            }
            match self.base.list(node.1)?.iter().find(|entry| entry.name == name) {
                Some(entry) => node = (entry.kind, entry.id),
                None => return Ok(None),
            }
        }
        Ok(Some(node))
    }

    fn base_file(&self, path: &[u8]) -> Result<Option<File>> {
        match self.base_node(path)? {
            Some((kind, id)) if kind != Kind::Dir => Ok(Some(File { kind, content: self.base.read(id)? })),
            _ => Ok(None),
        }
    }
}

#[cfg(test)]
impl Tree {
    /// A tree whose source holds just these files.
    pub fn of<P: AsRef<[u8]>>(files: impl IntoIterator<Item = (P, File)>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("tree");
        let files = files.into_iter().map(|(path, file)| (path.as_ref().into(), file)).collect();
        fs_err::write(&path, archive::encode(&files).unwrap()).unwrap();
        Self::open(Source::Archive(path)).unwrap()
    }
}
