//! The guest's `/bin/sh` and its programs, against those of the official images.

use std::process::{Command, Stdio};

use bstr::ByteSlice;

use super::{job, output_of, run};
use crate::backend::Ending;
use crate::tree::File;

#[test]
fn output_and_status_are_those_of_dash() {
    for script in include_str!("shell_cases.txt").lines() {
        let folder = tempfile::tempdir().unwrap();
        let mut dash = Command::new("dash");
        dash.args(["-c", script])
            .current_dir(&folder)
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("TZ", "UTC")
            .stdin(Stdio::null());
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
        ("git log", "git history"),
        ("git commit", "git commit"),
        ("sed 1d", "program sed"),
    ] {
        let gaps = run(&job(11, &["sh", "-c", script], &[])).gaps;
        assert!(gaps.iter().any(|found| found.ends_with(gap)), "{script}: {gaps:?}");
    }
}

#[test]
fn git_answers_as_it_does_in_a_repository_with_one_commit() {
    let committed = [(".gitignore", "*.log\n/build/\n!kept.log\n"), ("a.py", "1"), ("d/b.py", "2"), ("d/c.txt", "3")];
    let written = ["a.py", "build/x", "d/build/y", "d/new.py", "e/f/g", "kept.log", "run.log"];
    let script = "git status --porcelain; git status -s -uall; git ls-files; git ls-files '*.py'; \
                  git ls-files -o --exclude-standard; git rev-parse --is-inside-work-tree --git-dir; cd d; git ls-files; \
                  git rev-parse --show-prefix --show-cdup; git status -s -uno; git rev-parse HEAD | wc -c; \
                  git log -1 --format=%ct | wc -c; git rev-parse --short HEAD | wc -c";
    let folder = tempfile::tempdir().unwrap();
    let on_host = |files: &[(&str, &str)], script: &str| {
        for (path, text) in files {
            fs_err::create_dir_all(folder.path().join(path).parent().unwrap()).unwrap();
            fs_err::write(folder.path().join(path), text).unwrap();
        }
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&folder).env_clear().env("PATH", "/usr/bin:/bin");
        shell.output().ok().filter(|output| output.status.success()).map(|output| output.stdout)
    };
    let commit = "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a; rm d/c.txt";
    let Some(_) = on_host(&committed, commit) else { return crate::dev::skip("git is not installed") };
    let expected = on_host(&written.map(|path| (path, "new")), script).unwrap();

    let mut job = job(9, &["sh", "-ec", script], &committed);
    job.edits.extend(written.map(|path| (path.into(), Some(File::regular("new")))));
    job.edits.insert("d/c.txt".into(), None);
    assert_eq!(output_of(&job), expected.to_str_lossy());
}
