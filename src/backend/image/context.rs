//! The files that a layer's script works on, as an archive on disk, since packages can be large.

use std::io::{BufWriter, Seek};
use std::path::Path;

use bstr::ByteSlice;

use crate::base::{Context as _, Error, Result};
use crate::store::{Store, tar_entry};
use crate::tree::{File, Kind};

/// Where the files go in the container, below its root.
pub const FOLDER: &str = "swegrade-build";
/// Python's zipfile refuses files from before 1980.
const MODIFIED: u64 = 1_700_000_000;

pub struct Context(tar::Builder<BufWriter<std::fs::File>>);

impl Context {
    pub fn new(store: &Store) -> Result<Self> {
        let file =
            tempfile::tempfile_in(store.root()).context(format_args!("writing to {}", store.root().display()))?;
        Ok(Self(tar::Builder::new(BufWriter::new(file))))
    }

    pub fn add(&mut self, path: &str, content: &[u8]) -> Result<()> {
        self.append(Path::new(path), content.len() as u64, content)
    }

    /// A server chose `filename`, so it must not lead out of `folder`.
    pub fn add_download(&mut self, folder: &str, filename: &str, download: &Path) -> Result<()> {
        if !filename.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+!".contains(c)) {
            return Err(Error::harness(format!("{filename:?} is not the name of a package's file; check its server")));
        }
        let file = fs_err::File::open(download)?;
        self.append(&Path::new(folder).join(filename), file.metadata()?.len(), file)
    }

    pub fn add_file(&mut self, folder: &str, path: &[u8], file: &File) -> Result<()> {
        let path = Path::new(FOLDER).join(folder).join(path.to_path_lossy());
        tar_entry::append(&mut self.0, &path, file, MODIFIED).context(format_args!("packing {}", path.display()))
    }

    fn append(&mut self, path: &Path, size: u64, content: impl std::io::Read) -> Result<()> {
        let mut header = tar_entry::header(Kind::File, size, MODIFIED);
        let appended = self.0.append_data(&mut header, Path::new(FOLDER).join(path), content);
        appended.context(format_args!("packing {} in the cache folder", path.display()))
    }

    /// The archive, to be read from its start.
    pub fn finish(self) -> Result<std::fs::File> {
        let mut file = self.0.into_inner()?.into_inner().context("packing an image's files in the cache folder")?;
        file.rewind()?;
        Ok(file)
    }
}
