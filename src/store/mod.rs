//! The content-addressed cache, and getting things into it.

pub mod access_log;
mod debian;
mod download;
mod github;
pub mod history;
mod http;
pub mod hub;
pub mod index;
pub mod pack;
mod repository;
mod seal;
pub mod tar_entry;
#[cfg(test)]
mod tests;
mod unpack;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use etcetera::BaseStrategy;

pub use self::access_log::AccessLog;
pub use self::debian::debian_mirrors;
pub use self::download::{download, sha256_of};
pub use self::http::{async_http_client, http_client, with_causes};
pub use self::repository::{commit_source, fetch_commits, fixed_branch_source, mirror_of};
pub use self::unpack::files_of_tar;
use crate::base::progress::Progress;
use crate::base::{Context, Error, Result};

/// The cache's folders. A change of format raises the folder's suffix, and so needs no migration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bucket {
    Downloads,
    Datasets,
    Repositories,
    Packages,
    Runtimes,
    Compiled,
    Bytecode,
    Executions,
    Calibrations,
    Containers,
}

impl Bucket {
    pub const ALL: [Self; 10] = [
        Self::Downloads,
        Self::Datasets,
        Self::Repositories,
        Self::Packages,
        Self::Runtimes,
        Self::Compiled,
        Self::Bytecode,
        Self::Executions,
        Self::Calibrations,
        Self::Containers,
    ];

    pub fn folder(self) -> &'static str {
        match self {
            Self::Downloads => "downloads-v1",
            Self::Datasets => "datasets-v1",
            Self::Repositories => "repositories-v1",
            Self::Packages => "packages-v1",
            Self::Runtimes => "runtimes-v1",
            Self::Compiled => "compiled-v1",
            Self::Bytecode => "bytecode-v1",
            Self::Executions => "executions-v2",
            Self::Calibrations => "calibrations-v1",
            Self::Containers => "containers-v1",
        }
    }
}

#[derive(Clone)]
pub struct Store {
    root: PathBuf,
    dir: Arc<cap_std::fs::Dir>,
    pub offline: bool,
    pub mirrors: Option<PathBuf>,
    pub progress: Progress,
    pub access_log: AccessLog,
    /// How many bytes an archive or a wheel may expand to.
    pub most_unpacked: u64,
    checked: seal::Checked,
    unwritable: Arc<Once>,
    refusal: github::Refusal,
}

impl Store {
    /// Opens the cache at `root`, or in the platform's cache folder.
    pub fn open(root: Option<PathBuf>, offline: bool) -> Result<Self> {
        let root = match root {
            Some(root) => std::path::absolute(root)?,
            None => {
                let platform = etcetera::choose_base_strategy().context("finding a cache folder; pass --cache-dir")?;
                platform.cache_dir().join("swegrade")
            }
        };
        fs_err::create_dir_all(&root).context("making the cache folder; pass another --cache-dir")?;
        let dir = cap_std::fs::Dir::open_ambient_dir(&root, cap_std::ambient_authority()).context(root.display())?;
        let (most_unpacked, checked) = (unpack::MOST_UNPACKED, seal::Checked::default());
        Ok(Self {
            root,
            dir: Arc::new(dir),
            offline,
            mirrors: None,
            access_log: AccessLog::default(),
            most_unpacked,
            checked,
            unwritable: Arc::new(Once::new()),
            refusal: github::Refusal::default(),
            progress: Progress::default(),
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, bucket: Bucket, name: &str) -> PathBuf {
        self.access_log.saw(bucket, name);
        self.root.join(bucket.folder()).join(name)
    }

    /// A damaged entry reads as absent.
    pub fn read(&self, bucket: Bucket, name: &str) -> Option<Vec<u8>> {
        self.access_log.saw(bucket, name);
        self.unless_damaged(bucket, name, || self.dir.read(Path::new(bucket.folder()).join(name)).ok())
    }

    /// Stores an entry, which appears whole or not at all.
    pub fn write(&self, bucket: Bucket, name: &str, content: &[u8]) -> Result<PathBuf> {
        self.put(bucket, name, &self.seal(bucket, name, content)?)
    }

    /// Takes the outcome of storing what only saves work. A full or read-only cache costs one warning.
    pub fn warn_if_unsaved<T>(&self, written: Result<T>) {
        if let Err(error) = written {
            let warning = format!("warning: the cache cannot be written, so no run is reused ({error})");
            self.unwritable.call_once(|| self.progress.notice(&warning));
        }
    }

    /// A file that becomes an entry by being renamed. It follows the umask, so that users can share a cache.
    fn draft(&self, bucket: Bucket) -> std::io::Result<tempfile::NamedTempFile> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        builder.tempfile_in(self.root.join(bucket.folder()))
    }

    fn put(&self, bucket: Bucket, name: &str, content: &[u8]) -> Result<PathBuf> {
        let (entry, path) = (self.make_parent(bucket, name)?, self.path(bucket, name));
        let writing = || format!("writing {}", path.display());
        let mut file = self.draft(bucket).context(writing())?;
        file.write_all(content).context(writing())?;
        let temporary = Path::new(bucket.folder()).join(file.path().file_name().unwrap_or_default());
        self.dir.rename(temporary, &self.dir, entry).context(writing())?;
        Ok(path)
    }

    /// Waits until no other thread or process is making this entry, and keeps them out until dropped.
    pub fn lock(&self, bucket: Bucket, name: &str) -> Result<std::fs::File> {
        let entry = self.make_parent(bucket, &format!("{name}.lock"))?;
        let locking = || format!("locking {}", self.path(bucket, name).display());
        // Another user's lock file may only be readable, which is enough.
        let file = self.dir.create(&entry).or_else(|error| self.dir.open(&entry).map_err(|_| error));
        let file = file.context(locking())?.into_std();
        file.lock().context(locking())?;
        Ok(file)
    }

    /// The path of an entry, made by `make` if it is missing or damaged.
    pub fn get_or_make(&self, bucket: Bucket, name: &str, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<PathBuf> {
        self.get_or_make_with(bucket, name, &[], make)
    }

    /// As [`get_or_make`](Self::get_or_make), for a program of this machine.
    pub fn get_or_make_program(&self, name: &str, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<PathBuf> {
        let path = self.get_or_make(Bucket::Runtimes, name, make)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            let mode = fs_err::metadata(&path)?.permissions().mode();
            if mode & 0o100 == 0 {
                fs_err::set_permissions(&path, PermissionsExt::from_mode(mode | (mode & 0o444) >> 2))?;
            }
        }
        Ok(path)
    }

    /// Fails under `--offline`, saying that `what` is missing and how to get it.
    pub fn require_online(&self, what: impl std::fmt::Display) -> Result<()> {
        if self.offline {
            return Err(Error::harness(format!(
                "{what} is not in the cache, and --offline forbids getting it; run `swegrade fetch` while online"
            )));
        }
        Ok(())
    }

    fn make_parent(&self, bucket: Bucket, name: &str) -> Result<PathBuf> {
        let entry = Path::new(bucket.folder()).join(name);
        let parent = entry.parent().unwrap_or(&entry);
        self.dir.create_dir_all(parent).context(format_args!("making {}", self.root.join(parent).display()))?;
        Ok(entry)
    }
}
