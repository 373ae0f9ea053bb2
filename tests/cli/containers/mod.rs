//! `run`, `fetch` and the rest against a real engine. `.ci/oci.sh` starts one and names a base image.

mod blame;
mod lifecycle;
mod pulling;
mod routing;
mod third_backend;

use std::sync::OnceLock;

use super::*;

/// An image with bash, git, pip and Python 3.11 or later, on the engine that `DOCKER_HOST` names.
const BASE: &str = "SWEGRADE_TEST_IMAGE";
/// Lays the sample's toy project out as an official image does, with a file that only the image has.
const SET_UP: &str = "ln -sf \"$(command -v python3)\" /usr/local/bin/python; mkdir -p /testbed/tests; cd /testbed
    printf %s \"$1\" >durations.py; printf %s \"$2\" >tests/test_durations.py; echo set up >tox.ini
    touch -d 2001-01-01 durations.py tox.ini; git init -q; git add .; git -c user.name=t -c user.email=t commit -qm t";
const PROJECT: [&str; 2] = [
    include_str!("../../../src/env/sample_project/durations.py"),
    include_str!("../../../src/env/sample_project/tests/test_durations.py"),
];

/// The toy project's image. Without an engine the test skips, except in CI, where it must run.
pub fn toy_image() -> Option<&'static str> {
    static IMAGE: OnceLock<String> = OnceLock::new();
    let (Ok(base), Ok(_)) = (std::env::var(BASE), std::env::var("DOCKER_HOST")) else {
        assert!(std::env::var_os("CI").is_none(), "CI needs DOCKER_HOST and {BASE}");
        testing::skip(&format!("DOCKER_HOST or {BASE} is unset"));
        return None;
    };
    Some(IMAGE.get_or_init(|| {
        let base = docker(&["image", "inspect", "--format", "{{.Id}}", &base]);
        let hash = blake3::hash([&base, SET_UP, PROJECT[0], PROJECT[1]].concat().as_bytes());
        let name = format!("localhost/swegrade-test/toy:{}", &hash.to_hex()[..12]);
        if !has("image", &name) {
            let container =
                docker(&["create", "--network=none", &base, "bash", "-ec", SET_UP, "-", PROJECT[0], PROJECT[1]]);
            docker(&["start", &container]);
            assert_eq!(docker(&["wait", &container]), "0");
            docker(&["commit", &container, &name]);
            docker(&["rm", &container]);
        }
        name
    }))
}

#[track_caller]
fn docker(arguments: &[&str]) -> String {
    finish(Command::new("docker").args(arguments), 0).stdout.trim().to_owned()
}

/// Whether the engine has the `image` or `container`.
fn has(kind: &str, name: &str) -> bool {
    Command::new("docker").args([kind, "inspect", name]).output().unwrap().status.success()
}

impl Desk {
    /// As `command`, with the engine, and with none of the user's logins.
    pub fn with_engine(&self, line: &str) -> Command {
        let mut command = self.command(line);
        command.env("DOCKER_HOST", std::env::var("DOCKER_HOST").unwrap()).env("DOCKER_CONFIG", self.path("docker"));
        command
            .env_remove("REGISTRY_AUTH_FILE")
            .envs(["XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"].map(|it| (it, self.path(""))));
        command
    }

    /// The record of [`TASK`] on Python 3.11, with `image`.
    pub fn toy_record(&self, image: &str) -> Value {
        let mut record = self.record();
        let names = |tests: &[&str]| {
            Vec::from_iter(tests.iter().map(|test| format!("{test} (tests.test_durations.DurationTests.{test})")))
        };
        record["FAIL_TO_PASS"] = json!(names(&["test_days"]));
        record["PASS_TO_PASS"] = json!(names(&["test_parse", "test_spell"]));
        record["environment"]["python"] = json!("3.11");
        record["image"] = json!(image);
        record
    }

    /// Writes `tasks.jsonl` with a copy of the record for each patch, as the tasks `0`, `1`, ..., and `p.jsonl`.
    pub fn submit(&self, record: &Value, patches: &[&str]) {
        let (mut tasks, mut answers, mut record) = (String::new(), String::new(), record.clone());
        for (index, patch) in patches.iter().enumerate() {
            let id = index.to_string();
            record["instance_id"] = json!(id);
            tasks += &format!("{record}\n");
            answers += &format!("{}\n", json!({ "instance_id": id, "model_name_or_path": "m", "model_patch": patch }));
        }
        self.write("tasks.jsonl", &tasks);
        self.write("p.jsonl", &answers);
    }

    /// The command that grades what was submitted in containers, as the run `r`, with a cache of its own.
    fn grading(&self, options: &str) -> Command {
        self.with_engine(&format!(
            "run tasks.jsonl -p p.jsonl --run-id r --backend oci --offline --cache-dir cache {options}"
        ))
    }

    /// The log of the answer to `task` in the run `r`.
    pub fn output(&self, task: usize) -> String {
        self.read(&format!("logs/run_evaluation/r/m/{task}/test_output.txt"))
    }
}

/// A section of a patch that adds a file.
pub fn adding(path: &str, mode: &str, content: &str) -> String {
    let lines: String = content.lines().map(|line| format!("+{line}\n")).collect();
    let ending = if content.ends_with('\n') { "" } else { "\\ No newline at end of file\n" };
    let count = content.lines().count();
    format!(
        "diff --git a/{path} b/{path}\nnew file mode {mode}\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{count} @@\n{lines}{ending}"
    )
}

/// A section of a patch that runs this Python before any test.
pub fn before_tests(code: &str) -> String {
    adding("tests/__init__.py", "100644", &format!("{code}\n"))
}
