//! Commits without their history, as a git pack. Objects keep their ids, on which cached bytecode depends.

use std::collections::{BTreeMap, HashSet};
use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use gix::ObjectId;
use gix::objs::{CommitRefIter, Find, Kind, TreeRefIter};
use gix::odb::pack::data::entry::Header;
use gix::odb::pack::{self, Bundle};

use crate::error::{Context, Error, Result};
use crate::store::{Bucket, Store};

const SHA1: gix::hash::Kind = gix::hash::Kind::Sha1;
const DELTA_BASE_BYTES: usize = 128 << 20;

/// The objects of some commits of one repository.
pub struct Objects {
    databases: Vec<gix::odb::Handle>,
    /// Each with its database's place. Versions of one path are together, as they are cheapest to read so.
    wanted: Vec<(Vec<u8>, usize, ObjectId)>,
}

impl Objects {
    /// `commits` are by the `objects` folder that has them, which is a mirror's or the cache's.
    pub fn of(commits: &BTreeMap<PathBuf, Vec<String>>) -> Result<Self> {
        let mut this = Self { databases: Vec::new(), wanted: Vec::new() };
        let (mut seen, mut buffer) = (HashSet::new(), Vec::new());
        for (place, (folder, commits)) in commits.iter().enumerate() {
            let mut database = gix::odb::at(folder, SHA1).context(format_args!("opening {}", folder.display()))?;
            database.set_pack_cache(|| Box::new(pack::cache::lru::MemoryCappedHashmap::new(DELTA_BASE_BYTES)));
            let mut pending = Vec::new();
            for commit in commits {
                pending.push((Vec::new(), ObjectId::from_hex(commit.as_bytes()).context(commit)?, Kind::Commit));
            }
            while let Some((path, id, kind)) = pending.pop() {
                if id.is_empty_tree() || !seen.insert(id) {
                    continue;
                }
                if kind == Kind::Commit {
                    let tree = CommitRefIter::from_bytes(read(&database, id, &mut buffer)?.1, SHA1).tree_id();
                    pending.push((Vec::new(), tree.context(id)?, Kind::Tree));
                } else if kind == Kind::Tree {
                    for entry in TreeRefIter::from_bytes(read(&database, id, &mut buffer)?.1, SHA1) {
                        let entry = entry.context(id)?;
                        let kind = if entry.mode.is_tree() { Kind::Tree } else { Kind::Blob };
                        // A submodule's commit is another repository's.
                        if !entry.mode.is_commit() && !seen.contains(entry.oid) {
                            pending.push(([&path, b"/".as_slice(), entry.filename].concat(), entry.oid.into(), kind));
                        }
                    }
                }
                this.wanted.push((path, place, id));
            }
            this.databases.push(database);
        }
        this.wanted.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(this)
    }

    pub fn ids(&self) -> impl Iterator<Item = &ObjectId> {
        self.wanted.iter().map(|(_, _, id)| id)
    }

    /// `progress` is given how many objects are written, and how many there are.
    pub fn write(&self, output: impl Write, progress: impl Fn(u64, u64)) -> Result<()> {
        let count = u32::try_from(self.wanted.len()).context("packing commits")?;
        let (mut output, mut buffer) = (gix::hash::io::Write::new(output, SHA1), Vec::new());
        output.write_all(&pack::data::header::encode(pack::data::Version::V2, count))?;
        for (done, (_, place, id)) in (1..).zip(&self.wanted) {
            let (kind, content) = read(&self.databases[*place], *id, &mut buffer)?;
            let header = match kind {
                Kind::Commit => Header::Commit,
                Kind::Tree => Header::Tree,
                Kind::Blob => Header::Blob,
                Kind::Tag => Header::Tag,
            };
            header.write_to(content.len() as u64, &mut output)?;
            let mut deflated = ZlibEncoder::new(&mut output, Compression::new(4));
            deflated.write_all(content)?;
            deflated.finish()?;
            progress(done, count.into());
        }
        Ok(output.inner.write_all(output.hash.try_finalize().context("packing commits")?.as_bytes())?)
    }
}

fn read<'a>(database: &gix::odb::Handle, id: ObjectId, buffer: &'a mut Vec<u8>) -> Result<(Kind, &'a [u8])> {
    let missing = || {
        let folder = database.store_ref().path().display();
        Error::harness(format!("{folder} lacks the object {id}; if it is a partial clone, use a full one"))
    };
    let object = database.try_find(&id, buffer).context(id)?.ok_or_else(missing)?;
    Ok((object.kind, object.data))
}

/// Adds a pack to the cache's repository `name`. Every id is computed afresh from its object's content.
pub fn add(store: &Store, name: &str, file: &Path) -> Result<()> {
    let (_lock, folder) = (store.lock(Bucket::Repositories, name)?, store.path(Bucket::Repositories, name));
    let adding = || format!("adding commits to {}", folder.display());
    if !folder.exists() {
        let new = tempfile::tempdir_in(store.path(Bucket::Repositories, ""))?;
        gix::init_bare(new.path().join("git")).context(adding())?;
        fs_err::rename(new.path().join("git"), &folder)?;
    }
    let options = pack::bundle::write::Options { alloc_limit_bytes: Some(1 << 30), ..Default::default() };
    let added = Bundle::write_to_directory(
        &mut BufReader::new(fs_err::File::open(file)?),
        Some(&folder.join("objects/pack")),
        &mut gix::progress::Discard,
        &AtomicBool::new(false),
        None::<gix::objs::find::Never>,
        SHA1,
        options,
    );
    // With no reference to these commits, the pack's `.keep` file stays to keep `git gc` away from it.
    added.map(drop).context(adding())
}
