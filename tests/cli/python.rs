//! The Python package and the recipes, whose tests are in `python/tests`.

use std::io::Write;

use super::*;

#[test]
fn the_python_tests_pass() {
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
    let pytest = || {
        let mut command = Command::new(std::env::var_os("SWEGRADE_TEST_PYTHON").unwrap_or("python3".into()));
        command.args(["-B", "-m", "pytest", "-q"]).current_dir(&root).env("PYTHONPATH", root.join("python"));
        command.env("SWEGRADE_BIN", env!("CARGO_BIN_EXE_swegrade"));
        command
    };
    let output = if pytest().arg("--version").output().is_ok_and(|output| output.status.success()) {
        finish(&mut pytest(), 0).stdout
    } else {
        assert!(std::env::var_os("CI").is_none(), "CI needs pytest");
        "SKIPPED the Python tests: python3 has no pytest; install it, or set SWEGRADE_TEST_PYTHON".to_owned()
    };
    // Directly, as the test runner hides `eprintln!`.
    for line in output.lines().filter(|line| line.starts_with("SKIPPED")) {
        writeln!(std::io::stderr(), "{line}").unwrap();
    }
}
