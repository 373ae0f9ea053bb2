//! Skipping a test where its needs are not met. The tests of the command include this file too.

use std::io::Write;
use std::path::{Path, PathBuf};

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
    std::io::stderr().write_all(format!("SKIPPED {test}: {why}\n").as_bytes()).unwrap();
}
