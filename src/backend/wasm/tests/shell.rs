//! The guest's `/bin/sh`, against the shell of the official images.

use std::process::{Command, Stdio};

use bstr::ByteSlice;

use super::{job, run};
use crate::backend::Ending;

#[test]
fn output_and_status_are_those_of_dash() {
    for script in include_str!("shell_cases.txt").lines() {
        let folder = tempfile::tempdir().unwrap();
        let mut dash = Command::new("dash");
        dash.args(["-c", script]).current_dir(&folder).env_clear().env("PATH", "/usr/bin:/bin").stdin(Stdio::null());
        let Ok(expected) = dash.output() else { return crate::dev::skip("dash is not installed") };
        // The wording of errors is not compared.
        let ours = run(&job(9, &["sh", "-c", "exec sh -c \"$0\" 2>/dev/null", script], &[]));
        assert_eq!(ours.output, expected.stdout.as_bstr(), "{script}");
        assert_eq!(ours.ending, Ending::Exited(expected.status.code().unwrap()), "{script}");
        assert!(ours.gaps.is_empty(), "{script}: {:?}", ours.gaps);
    }
}

#[test]
fn what_it_lacks_is_a_gap() {
    for (script, gap) in [
        ("echo $((1 + 1))", "arithmetic"),
        ("f() { :; }", "functions"),
        ("cat <<END\nEND", "here-documents"),
        ("ls -l", "ls option -l"),
        ("git log", "program git"),
    ] {
        let gaps = run(&job(11, &["sh", "-c", script], &[])).gaps;
        assert!(gaps.iter().any(|found| found.ends_with(gap)), "{script}: {gaps:?}");
    }
}
