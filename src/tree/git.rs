//! A commit's tree, read straight from git objects. Consecutive tasks share most of their files, so the
//! opened repository and what was read from it stay in the process, within fixed bounds.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use gix::ObjectId;
use gix::objs::tree::EntryKind;
use gix::objs::{CommitRefIter, Data, Find, FindHeader, TreeRefIter};

use super::{Entry, Files, Kind, NodeId};
use crate::base::recent::Recent;
use crate::base::{Context, Error, Result};

const KEPT_REPOSITORIES: usize = 2;
const DELTA_BASE_BYTES: usize = 16 << 20;
const CONTENT_BYTES: usize = 32 << 20;
const LISTING_BYTES: usize = 12 << 20;
const SIZE_BYTES: usize = 4 << 20;
pub const SHA1: gix::hash::Kind = gix::hash::Kind::Sha1;

static RECENT: Mutex<Vec<Arc<Repository>>> = Mutex::new(Vec::new());

pub struct Commit {
    repository: Arc<Repository>,
    root: NodeId,
}

impl Commit {
    /// `objects` is a repository's folder of that name; nothing else of the repository is read.
    pub fn open(objects: &Path, commit: &str) -> Result<Self> {
        Self::find(objects, commit)?
            .ok_or_else(|| Error::harness(format!("{} does not have the commit {commit}", objects.display())))
    }

    /// Has the repository opened afresh on its next use.
    pub fn forget(objects: &Path) {
        RECENT.lock().unwrap_or_else(PoisonError::into_inner).retain(|known| known.objects != objects);
    }

    pub fn find(objects: &Path, commit: &str) -> Result<Option<Self>> {
        let id = ObjectId::from_hex(commit.as_bytes()).context(format_args!("reading the commit id {commit:?}"))?;
        let mut recent = RECENT.lock().unwrap_or_else(PoisonError::into_inner);
        let known = recent.iter().position(|known| known.objects == objects).map(|index| recent.remove(index));
        // A handle has room for only so many new packs, so one that lacks the commit is opened afresh.
        let repository = match known.filter(|known| matches!(known.tree_of(id), Ok(Some(_)))) {
            Some(known) => known,
            None => Arc::new(Repository::open(objects)?),
        };
        recent.insert(0, repository.clone());
        recent.truncate(KEPT_REPOSITORIES);
        Ok(repository.tree_of(id)?.map(|root| Self { repository, root }))
    }
}

struct Repository {
    objects: PathBuf,
    reader: Mutex<Reader>,
}

struct Reader {
    database: gix::odb::Handle,
    buffer: Vec<u8>,
    listings: Recent<NodeId, Arc<[Entry]>>,
    sizes: Recent<NodeId, u64>,
    contents: Recent<NodeId, Bytes>,
}

impl Repository {
    fn open(objects: &Path) -> Result<Self> {
        let reader = Reader {
            database: open_objects(objects, DELTA_BASE_BYTES)?,
            buffer: Vec::new(),
            listings: Recent::new(LISTING_BYTES),
            sizes: Recent::new(SIZE_BYTES),
            contents: Recent::new(CONTENT_BYTES),
        };
        Ok(Self { objects: objects.to_owned(), reader: Mutex::new(reader) })
    }

    fn reader(&self) -> MutexGuard<'_, Reader> {
        self.reader.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn tree_of(&self, commit: ObjectId) -> Result<Option<NodeId>> {
        let Reader { database, buffer, .. } = &mut *self.reader();
        let object = database.try_find(&commit, buffer).context(self.objects.display())?;
        let Some(object) = object.filter(|object| object.kind == gix::objs::Kind::Commit) else { return Ok(None) };
        let tree = CommitRefIter::from_bytes(object.data, SHA1).tree_id().context(self.objects.display())?;
        Ok(Some(node_id(&tree)))
    }
}

pub fn open_objects(objects: &Path, cache_bytes: usize) -> Result<gix::odb::Handle> {
    let mut database = gix::odb::at(objects, SHA1).context(format_args!("opening {}", objects.display()))?;
    database.set_pack_cache(move || Box::new(gix::odb::pack::cache::lru::MemoryCappedHashmap::new(cache_bytes)));
    Ok(database)
}

pub fn read<'a>(database: &gix::odb::Handle, id: ObjectId, buffer: &'a mut Vec<u8>) -> Result<Data<'a>> {
    found(database, id, database.try_find(&id, buffer))
}

fn found<T>(database: &gix::odb::Handle, id: ObjectId, object: Result<Option<T>, impl std::fmt::Display>) -> Result<T> {
    let objects = database.store_ref().path().display();
    let lacking = || format!("{objects} lacks the object {id}; if it is a partial clone, use a full one");
    object.context(&objects)?.ok_or_else(|| Error::harness(lacking()))
}

fn node_id(id: &gix::oid) -> NodeId {
    let mut padded = [0; 32];
    padded.iter_mut().zip(id.as_bytes()).for_each(|(to, from)| *to = *from);
    NodeId(padded)
}

fn object_id(id: NodeId) -> ObjectId {
    ObjectId::from_bytes_or_panic(&id.0[..SHA1.len_in_bytes()])
}

impl Files for Commit {
    fn root(&self) -> NodeId {
        self.root
    }

    fn list(&self, dir: NodeId) -> Result<Arc<[Entry]>> {
        let Reader { database, buffer, listings, .. } = &mut *self.repository.reader();
        if let Some(entries) = listings.get(dir) {
            return Ok(entries);
        }
        let empty = ObjectId::empty_tree(SHA1);
        if object_id(dir) == empty {
            return Ok(Arc::new([]));
        }
        let tree = read(database, object_id(dir), buffer)?;
        let mut entries = Vec::new();
        for entry in TreeRefIter::from_bytes(tree.data, SHA1) {
            let entry = entry.context(self.repository.objects.display())?;
            let (kind, id) = match entry.mode.kind() {
                EntryKind::Tree => (Kind::Dir, entry.oid),
                EntryKind::Blob => (Kind::File, entry.oid),
                EntryKind::BlobExecutable => (Kind::Executable, entry.oid),
                EntryKind::Link => (Kind::Symlink, entry.oid),
                // A plain clone leaves a submodule as an empty folder.
                EntryKind::Commit => (Kind::Dir, empty.as_ref()),
            };
            entries.push(Entry { name: entry.filename.to_vec().into(), kind, id: node_id(id) });
        }
        let weight = entries.iter().map(|entry| size_of::<Entry>() + entry.name.len()).sum();
        Ok(listings.insert(dir, entries.into(), weight))
    }

    fn size(&self, file: NodeId) -> Result<u64> {
        let Reader { database, sizes, .. } = &mut *self.repository.reader();
        if let Some(size) = sizes.get(file) {
            return Ok(size);
        }
        let header = found(database, object_id(file), database.try_header(&object_id(file)))?;
        Ok(sizes.insert(file, header.size, 0))
    }

    fn read(&self, file: NodeId) -> Result<Bytes> {
        let Reader { database, buffer, contents, .. } = &mut *self.repository.reader();
        if let Some(content) = contents.get(file) {
            return Ok(content);
        }
        let blob = read(database, object_id(file), buffer)?;
        Ok(contents.insert(file, Bytes::copy_from_slice(blob.data), blob.data.len()))
    }
}
