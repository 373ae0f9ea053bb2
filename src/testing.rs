//! What tests of several modules share.

pub mod server;

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::store::Store;

/// A file of the real data in `../shared/data`. Without it the test skips, except in CI, where it must run.
pub fn shared_data(path: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data").join(path);
    if path.exists() {
        return Some(path);
    }
    assert!(std::env::var_os("CI").is_none(), "CI needs {}", path.display());
    skip(&format!("{} is not here", path.display()));
    None
}

/// Says that a test did not run. Writes to stderr directly, as the test runner hides `eprintln!`.
pub fn skip(why: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    writeln!(std::io::stderr(), "SKIPPED {test}: {why}").unwrap();
}

/// The user's own cache, so that tests build each runtime once and share it with the command.
pub fn shared_store() -> Store {
    Store::open(std::env::var_os("SWEGRADE_CACHE").map(PathBuf::from), false).unwrap()
}
