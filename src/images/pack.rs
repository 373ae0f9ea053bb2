//! A git pack of one commit and its tree. Nothing else of the repository gets into an image.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use gix::ObjectId;
use gix::objs::{CommitRefIter, Find, Kind, TreeRefIter};

use crate::error::{Context, Error, Result};

const SHA1: gix::hash::Kind = gix::hash::Kind::Sha1;
const DELTA_BASE_BYTES: usize = 32 << 20;

/// The commit of each submodule, by its path.
pub type Links = BTreeMap<String, String>;

pub fn of_commit(objects: &Path, commit: &str) -> Result<(Vec<u8>, Links)> {
    let reading = format!("reading {commit} from {}", objects.display());
    let mut database = gix::odb::at(objects, SHA1).context(&reading)?;
    database.set_pack_cache(|| Box::new(gix::odb::pack::cache::lru::MemoryCappedHashmap::new(DELTA_BASE_BYTES)));
    let mut pending = vec![(ObjectId::from_hex(commit.as_bytes()).context(&reading)?, String::new())];
    let (mut seen, mut links, mut buffer) = (HashSet::new(), Links::new(), Vec::new());
    let mut pack = b"PACK\0\0\0\x02\0\0\0\0".to_vec();
    while let Some((id, path)) = pending.pop() {
        if !seen.insert(id) {
            continue;
        }
        let partial = || Error::harness(format!("{reading}: it lacks {id}; if it is a partial clone, use a full one"));
        let object = database.try_find(&id, &mut buffer).context(&reading)?.ok_or_else(partial)?;
        append(&mut pack, object.kind, object.data)?;
        if object.kind == Kind::Commit {
            pending.push((CommitRefIter::from_bytes(object.data, SHA1).tree_id().context(&reading)?, path));
        } else if object.kind == Kind::Tree {
            for entry in TreeRefIter::from_bytes(object.data, SHA1) {
                let entry = entry.context(&reading)?;
                if entry.mode.is_commit() {
                    links.insert(format!("{path}{}", entry.filename), entry.oid.to_string());
                } else {
                    pending.push((entry.oid.to_owned(), format!("{path}{}/", entry.filename)));
                }
            }
        }
    }
    pack[8..12].copy_from_slice(&u32::try_from(seen.len()).context(&reading)?.to_be_bytes());
    let mut hasher = gix::hash::hasher(SHA1);
    hasher.update(&pack);
    pack.extend(hasher.try_finalize().context(&reading)?.as_bytes());
    Ok((pack, links))
}

/// An entry is its type and size, in groups of seven bits, and then its compressed content.
fn append(pack: &mut Vec<u8>, kind: Kind, content: &[u8]) -> Result<()> {
    let kind: u8 = match kind {
        Kind::Commit => 1,
        Kind::Tree => 2,
        Kind::Blob => 3,
        Kind::Tag => 4,
    };
    let (mut byte, mut rest) = (kind << 4 | (content.len() & 0xf) as u8, content.len() >> 4);
    while rest > 0 {
        pack.push(byte | 0x80);
        (byte, rest) = ((rest & 0x7f) as u8, rest >> 7);
    }
    pack.push(byte);
    let mut encoder = ZlibEncoder::new(pack, Compression::fast());
    encoder.write_all(content)?;
    encoder.finish()?;
    Ok(())
}
