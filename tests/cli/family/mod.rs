//! SWE-bench Pro and SWE-Lancer. The container flows run on the images that `tests/stand_ins/build.sh` makes.

mod lancer;
mod pro;

use super::testing::skip;
use super::*;

/// The image that stands in for the benchmark's. Without it the test skips, except in CI, where it must run.
fn stand_in(benchmark: &str) -> Option<String> {
    let prefix = std::env::var("SWEGRADE_TEST_STAND_INS").ok();
    if prefix.is_none() {
        assert!(std::env::var_os("CI").is_none(), "CI needs SWEGRADE_TEST_STAND_INS");
        skip("SWEGRADE_TEST_STAND_INS is not set; see .ci/family.sh");
    }
    prefix.map(|prefix| format!("{prefix}-{benchmark}"))
}

/// A command that may use the machine's engine, and cannot pull.
fn with_engine(desk: &Desk, line: &str) -> Command {
    let mut command = desk.command(&format!("{line} --offline"));
    match std::env::var_os("DOCKER_HOST") {
        Some(host) => command.env("DOCKER_HOST", host),
        None => command.env_remove("DOCKER_HOST"),
    };
    command
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}
