//! A whole tree in one file: runtimes and packages are mounted from these and never unpacked on the host.
//!
//! Layout: magic, the index's length (u64, little-endian), the index (postcard), then the files' content.

use std::collections::BTreeMap;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bstr::{BString, ByteSlice};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Entry, File, Files, Kind, NodeId};
use crate::base::{Context, Error, Result};

const MAGIC: &[u8; 8] = b"swgrarc1";

#[derive(Default, Serialize, Deserialize)]
struct Index {
    dirs: BTreeMap<NodeId, Arc<[Entry]>>,
    files: BTreeMap<NodeId, Range<usize>>,
}

/// The archive of `files`, which are keyed by relative path.
pub fn encode(files: &BTreeMap<BString, File>) -> Result<Vec<u8>> {
    let (mut index, mut content) = (Index::default(), Vec::new());
    let files = files.iter().map(|(path, file)| (path.as_slice(), file)).collect();
    let root = add_dir(files, &mut index, &mut content)?;
    let index = postcard::to_stdvec(&(root, index)).context("encoding an archive")?;
    Ok([MAGIC, &(index.len() as u64).to_le_bytes()[..], &index, &content].concat())
}

fn add_dir(files: Vec<(&[u8], &File)>, index: &mut Index, content: &mut Vec<u8>) -> Result<NodeId> {
    let mut entries = Vec::new();
    let mut subdirs = BTreeMap::<&[u8], Vec<_>>::new();
    for (path, file) in files {
        if let Some((dir, rest)) = path.split_once_str("/") {
            subdirs.entry(dir).or_default().push((rest, file));
            continue;
        }
        let id = file.id();
        index.files.entry(id).or_insert_with(|| {
            content.extend_from_slice(&file.content);
            content.len() - file.content.len()..content.len()
        });
        entries.push(Entry { name: path.into(), kind: file.kind, id });
    }
    for (name, files) in subdirs {
        entries.push(Entry { name: name.into(), kind: Kind::Dir, id: add_dir(files, index, content)? });
    }
    if let Some(entry) = entries.iter().find(|entry| matches!(entry.name.as_slice(), b"" | b"." | b"..")) {
        return Err(Error::input(format!("an archive holds a path with the part {:?}", entry.name)));
    }
    let id = NodeId(blake3::hash(&postcard::to_stdvec(&entries).context("encoding an archive")?).into());
    index.dirs.insert(id, entries.into());
    Ok(id)
}

/// The hash of all that an archive holds, which the index begins with.
pub fn root_of(path: &Path) -> Result<NodeId> {
    let (mut file, mut root) = (fs_err::File::open(path)?, [0; 32]);
    file.seek(SeekFrom::Start((MAGIC.len() + size_of::<u64>()) as u64))?;
    file.read_exact(&mut root)?;
    Ok(NodeId(root))
}

pub struct Archive {
    root: NodeId,
    index: Index,
    content: Bytes,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        let file = fs_err::File::open(path)?;
        // SAFETY: cache entries appear by rename and are never written again.
        let map = unsafe { memmap2::Mmap::map(file.file()) }.context(path.display())?;
        Self::decode(Bytes::from_owner(map))
            .ok_or_else(|| Error::harness(format!("{} is damaged; delete it and run again", path.display())))
    }

    fn decode(bytes: Bytes) -> Option<Self> {
        let (length, rest) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
        let (index, content) = rest.split_at_checked(usize::try_from(u64::from_le_bytes(*length)).ok()?)?;
        let (root, index): (NodeId, Index) = postcard::from_bytes(index).ok()?;
        let whole = index.files.values().all(|range| content.get(range.clone()).is_some());
        whole.then(|| Self { root, index, content: bytes.slice_ref(content) })
    }
}

fn missing() -> Error {
    Error::harness("an archive in the cache is damaged; run `swegrade cache clean`")
}

impl Files for Archive {
    fn root(&self) -> NodeId {
        self.root
    }

    fn list(&self, dir: NodeId) -> Result<Arc<[Entry]>> {
        self.index.dirs.get(&dir).cloned().ok_or_else(missing)
    }

    fn size(&self, file: NodeId) -> Result<u64> {
        Ok(self.index.files.get(&file).ok_or_else(missing)?.len() as u64)
    }

    fn read(&self, file: NodeId) -> Result<Bytes> {
        Ok(self.content.slice(self.index.files.get(&file).ok_or_else(missing)?.clone()))
    }
}
