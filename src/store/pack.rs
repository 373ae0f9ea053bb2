//! Commits without their history, as a git pack. Objects keep their ids, on which cached bytecode depends.

use std::collections::{BTreeMap, HashSet};
use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use gix::ObjectId;
use gix::objs::{CommitRefIter, Kind, TreeRefIter};
use gix::odb::pack::data::entry::Header;
use gix::odb::pack::{self, Bundle};

use super::{Bucket, Store, repository};
use crate::base::{Context, Result};
use crate::tree::git::{SHA1, open_objects, read};

const DELTA_BASE_BYTES: usize = 128 << 20;

/// The objects of some commits of one repository.
pub struct Objects {
    databases: Vec<gix::odb::Handle>,
    /// Each with its database's place. Versions of one path are together, as they are cheapest to read so.
    wanted: Vec<(Vec<u8>, usize, ObjectId)>,
    /// The commit of each submodule, by its path.
    pub submodules: BTreeMap<String, String>,
}

impl Objects {
    /// `commits` are by the `objects` folder that has them, which is a mirror's or the cache's.
    pub fn of(commits: &BTreeMap<PathBuf, Vec<String>>) -> Result<Self> {
        let mut this = Self { databases: Vec::new(), wanted: Vec::new(), submodules: BTreeMap::new() };
        let (mut seen, mut buffer) = (HashSet::new(), Vec::new());
        for (place, (folder, commits)) in commits.iter().enumerate() {
            let database = open_objects(folder, DELTA_BASE_BYTES)?;
            let mut pending = Vec::new();
            for commit in commits {
                pending.push((Vec::new(), ObjectId::from_hex(commit.as_bytes()).context(commit)?, Kind::Commit));
            }
            while let Some((path, id, kind)) = pending.pop() {
                if id.is_empty_tree() || !seen.insert(id) {
                    continue;
                }
                if kind == Kind::Commit {
                    let tree = CommitRefIter::from_bytes(read(&database, id, &mut buffer)?.data, SHA1).tree_id();
                    pending.push((Vec::new(), tree.context(id)?, Kind::Tree));
                } else if kind == Kind::Tree {
                    for entry in TreeRefIter::from_bytes(read(&database, id, &mut buffer)?.data, SHA1) {
                        let entry = entry.context(id)?;
                        let kind = if entry.mode.is_tree() { Kind::Tree } else { Kind::Blob };
                        let below = || [&path, b"/".as_slice(), entry.filename].concat();
                        if entry.mode.is_commit() {
                            this.submodules
                                .insert(String::from_utf8_lossy(&below()[1..]).into(), entry.oid.to_string());
                        } else if !seen.contains(entry.oid) {
                            pending.push((below(), entry.oid.into(), kind));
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
            let gix::objs::Data { kind, data: content, .. } = read(&self.databases[*place], *id, &mut buffer)?;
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

/// Adds a pack to the cache's repository `name`. Every id is computed afresh from its object's content.
pub fn add(store: &Store, name: &str, file: &Path) -> Result<()> {
    let (_lock, folder) = (store.lock(Bucket::Repositories, name)?, store.path(Bucket::Repositories, name));
    repository::discard_if_damaged(store, name)?;
    repository::create_if_absent(store, &folder)?;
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
    added.context(format_args!("adding commits to {}", folder.display()))?;
    repository::seal_packs(store, name)
}
