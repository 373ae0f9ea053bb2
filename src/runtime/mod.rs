//! Building CPython for the sandbox from pinned sources.

use std::path::PathBuf;

use crate::env::PythonVersion;
use crate::error::{Error, Result};
use crate::store::{Source, Store};

pub struct Runtime {
    pub wasm: PathBuf,
    /// Mounted at the guest's `/`.
    pub root: Source,
}

pub fn ensure(_: &Store, python: PythonVersion) -> Result<Runtime> {
    Err(Error::harness(format!("there is no recipe for Python {python} yet")))
}
