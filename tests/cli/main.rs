//! The real binary, as a user runs it. It uses the user's own cache, so that each runtime is built once.

mod audit;
mod authoring;
mod backends;
#[cfg(target_os = "linux")]
mod branching;
mod building;
mod bundles;
mod causes;
mod cheats;
mod containers;
mod containment;
mod damage;
mod drop_in;
mod exec;
mod family;
mod fast;
mod faults;
mod field_reports;
mod files;
mod grading;
mod images;
mod limits;
mod model;
mod partial;
mod python;
mod reach;
mod released;
#[cfg(unix)]
mod resume;
mod select;
mod shards;
mod stream;
mod tampering;
#[path = "../../src/dev/needs.rs"]
mod testing;
mod usage;
mod verify;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

/// The sample's task for tests that bring their own answers. It needs no packages.
const TASK: &str = "durations-days";

/// An empty folder to run commands in.
struct Desk(tempfile::TempDir);

#[derive(Debug)]
struct Ran {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_swegrade"));
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path());
        // A test that wants an engine says so. No other may find the user's, and have it pull.
        command.env("DOCKER_HOST", format!("unix://{}", self.path("no-engine.sock").display()));
        command
    }

    /// Runs the command, which must exit with `status`.
    #[track_caller]
    fn run(&self, line: &str, status: i32) -> Ran {
        finish(&mut self.command(line), status)
    }

    fn write(&self, name: &str, content: &str) {
        fs_err::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs_err::read_to_string(self.path(name)).unwrap()
    }

    /// Writes `p.jsonl` with one answer to [`TASK`].
    fn predict(&self, model: &str, patch: &str) {
        let prediction = json!({ "instance_id": TASK, "model_name_or_path": model, "model_patch": patch });
        self.write("p.jsonl", &format!("{prediction}\n"));
    }

    fn results(&self, run_id: &str) -> Vec<Value> {
        json_lines(&self.read(&format!("logs/run_evaluation/{run_id}/results.jsonl")))
    }

    /// The sample's record of [`TASK`].
    fn record(&self) -> Value {
        json_lines(&self.run(&format!("list sample -i {TASK} --json"), 0).stdout).remove(0)
    }

    fn gold(&self) -> String {
        self.record()["patch"].as_str().unwrap().to_owned()
    }
}

#[track_caller]
fn finish(command: &mut Command, status: i32) -> Ran {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let ran = Ran { status: output.status.code().unwrap(), stdout, stderr };
    assert_eq!(ran.status, status, "{command:?}\n{}{}", ran.stdout, ran.stderr);
    ran
}

/// A patch that runs this line of Python when the toy project is imported.
fn running(line: &str) -> String {
    format!("--- a/durations.py\n+++ b/durations.py\n@@ -2,3 +2,4 @@\n \n import re\n+{line}\n \n")
}

/// A patch that adds a file.
fn creation(path: &str, text: &str) -> String {
    let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
    let header = format!("diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n");
    format!("{header}@@ -0,0 +1,{} @@\n{lines}", text.lines().count())
}

/// Makes the folder a repository with one commit, and gives that.
fn commit_all(folder: &Path) -> String {
    let git = |line: &str| {
        let line = format!("-c user.name=t -c user.email=t@example.com -c commit.gpgsign=false {line}");
        finish(Command::new("git").args(line.split(' ')).current_dir(folder), 0).stdout
    };
    let [.., commit] = ["init", "add .", "commit -m base", "rev-parse HEAD"].map(git);
    commit.trim().to_owned()
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Each result's tag and reason.
fn verdicts(results: &[Value]) -> Vec<String> {
    let verdict = |result: &Value| match (result["failure"].as_str(), result["reason"].as_str()) {
        (Some(tag), Some(reason)) => format!("{tag} {reason}"),
        _ => format!("resolved {}", result["resolved"]),
    };
    results.iter().map(verdict).collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
