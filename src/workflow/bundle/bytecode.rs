//! Which of the cache's bytecode is of use to a bundle.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use crate::base::Result;
use crate::store::{Bucket, Store};
use crate::tree::{Kind, NodeId, Source};

/// The runtimes and the source files that a bundle holds.
#[derive(Default)]
pub struct Sources {
    runtimes: BTreeSet<String>,
    files: HashSet<String>,
}

impl Sources {
    pub fn add_runtime(&mut self, wasm: &Path) -> Result<()> {
        self.runtimes.insert(blake3::hash(&fs_err::read(wasm)?).to_hex()[..16].to_owned());
        Ok(())
    }

    pub fn add_git_object(&mut self, id: &gix::oid) {
        self.files.insert(format!("{:0<width$}", id.to_string(), width = 2 * size_of::<NodeId>()));
    }

    /// Any other kind of file holds no sources.
    pub fn add_if_archive(&mut self, path: &Path) -> Result<()> {
        let Ok(files) = Source::Archive(path.to_owned()).open() else { return Ok(()) };
        let mut pending = vec![files.root()];
        while let Some(dir) = pending.pop() {
            for entry in files.list(dir)?.iter() {
                match entry.kind {
                    Kind::Dir => pending.push(entry.id),
                    _ => _ = self.files.insert(hex::encode(entry.id.0)),
                }
            }
        }
        Ok(())
    }

    /// Their bytecode, by path below the cache's root. A path begins with its runtime and ends with its source's id.
    pub fn bytecode(&self, store: &Store) -> Result<BTreeSet<String>> {
        let children = |dir: &str| -> Result<Vec<(String, bool)>> {
            let child = |entry: fs_err::DirEntry| {
                Ok((entry.file_name().to_string_lossy().into_owned(), entry.file_type()?.is_dir()))
            };
            fs_err::read_dir(store.root().join(dir)).into_iter().flatten().map(|entry| child(entry?)).collect()
        };
        let (top, mut found) = (Bucket::Bytecode.folder(), BTreeSet::new());
        let is_ours = |name: &str| self.runtimes.iter().any(|runtime| name.starts_with(runtime));
        let ours = children(top)?.into_iter().filter(|(name, _)| is_ours(name));
        let mut pending: Vec<_> = ours.map(|(name, _)| format!("{top}/{name}")).collect();
        while let Some(dir) = pending.pop() {
            for (name, is_dir) in children(&dir)? {
                if is_dir {
                    pending.push(format!("{dir}/{name}"));
                } else if self.files.contains(&name) {
                    found.insert(format!("{dir}/{name}"));
                }
            }
        }
        Ok(found)
    }
}
