//! Skipping a test where its needs are not met, as `src/testing.rs` does for the unit tests.

use std::io::Write;
use std::path::{Path, PathBuf};

/// The real data in `../shared/data`. Without it the test skips, except in CI, where it must run.
pub fn shared_data() -> Option<PathBuf> {
    let folder = Some(Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data")).filter(|folder| folder.exists());
    if folder.is_none() {
        assert!(std::env::var_os("CI").is_none(), "CI needs ../shared/data");
        skip("../shared/data is not here");
    }
    folder
}

/// Writes to stderr directly, as the test runner hides `eprintln!`.
pub fn skip(why: &str) {
    let line = format!("SKIPPED {}: {why}\n", std::thread::current().name().unwrap_or_default());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}
