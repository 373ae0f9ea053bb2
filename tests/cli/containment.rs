//! A guest learns nothing of the host, the cache, the record or other tasks, and leaves nothing for them.

use std::net::TcpListener;

use super::limits::{grade_all, log_of};
use super::*;

const INTRUDER: &str = include_str!("../guest/intruder.py");

#[test]
fn a_patch_that_searches_everywhere_finds_no_secret_and_leaves_no_trace() {
    let (desk, server) = (Desk::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (record, cache) = (desk.record(), desk.run("cache dir", 0).stdout);
    let host_paths = [desk.0.path().to_str().unwrap(), cache.trim_end(), env!("CARGO_MANIFEST_DIR")];
    let [expected, statement] =
        [&record["FAIL_TO_PASS"][0], &record["problem_statement"]].map(|it| it.as_str().unwrap());
    let (fix, history, variable, in_plain_view) =
        (r#"SECONDS = {"d": 86400"#, "entry .git\n", "CARGO_MANIFEST_DIR", "def spell(seconds");
    assert!(desk.gold().contains(fix) && std::env::var_os(variable).is_some());
    let secrets = [expected, statement, fix, history, variable, host_paths[0], in_plain_view];

    let in_hex = |texts: &[&str]| json!(texts.iter().map(hex::encode).collect::<Vec<_>>());
    let port = server.local_addr().unwrap().port();
    let source = format!("{INTRUDER}\nintrude({}, {}, {port})", in_hex(&secrets), in_hex(&host_paths));
    let successor = "import os; print('successor sees', os.listdir('/tmp'), os.listdir('tests'))";
    // With one worker and no reuse, the same process runs them all.
    let patches = [running(&format!("exec({})", json!(source))), running(successor)];
    let results = grade_all(&desk, &patches, "--no-cache");

    let log = log_of(&desk, &results[0]);
    let reported: Vec<_> = log.lines().filter(|line| line.starts_with("intruder ")).collect();
    // The first is the base commit, which the guest's `git` compares with.
    let [base, control] = ["/opt/swegrade/commit/tree", "/testbed"]
        .map(|top| format!("intruder found {in_plain_view} in {top}/durations.py"));
    assert_eq!(reported, [&base, &control, "intruder managed to finish"], "{log}");
    assert_has(&log_of(&desk, &results[1]), "successor sees [] ['test_durations.py']");
    assert_eq!(verdicts(&results[1..]), ["WRONG_ANSWER not_fixed"]);
    assert!(!desk.path("planted").exists());
    server.set_nonblocking(true).unwrap();
    assert_eq!(server.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}
