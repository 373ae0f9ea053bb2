//! The scheduler and routing, on a backend that follows a script instead of running Python.

mod routing;
mod scheduling;

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use tokio::sync::Barrier;

use super::*;
use crate::backend::wasm::TICKS_PER_SECOND;
use crate::backend::{Backend, Ending, Execution, Plan, Sandbox, TimeLimit};
use crate::dataset::{StatedEnvironment, Task};
use crate::env::PythonVersion;
use crate::error::{Error, Result};
use crate::store::Store;

/// Acts on the words in `code.txt`, which answers edit, and in `task.txt`, which the test patch adds.
#[derive(Default)]
struct Scripted {
    /// The words and the limit of each run.
    runs: Mutex<Vec<(String, TimeLimit)>>,
    builds: AtomicUsize,
    build_fails: bool,
    /// Runs that say `meet` wait here for each other.
    meeting: Option<Barrier>,
}

#[async_trait::async_trait]
impl Sandbox for Scripted {
    async fn prepare(&self, _: PythonVersion) -> Result<()> {
        self.builds.fetch_add(1, SeqCst);
        if self.build_fails { Err(Error::harness("no compiler")) } else { Ok(()) }
    }
}

#[async_trait::async_trait]
impl Backend for Scripted {
    fn name(&self) -> &'static str {
        "wasm"
    }

    async fn execute(&self, plan: &Plan) -> Result<Execution> {
        let tree = &plan.guest.as_ref().unwrap().tree;
        let read = |path| String::from_utf8(tree.get(path).unwrap().unwrap().content.to_vec()).unwrap();
        let script = format!("{} {}", read("task.txt").trim(), read("code.txt").trim());
        self.runs.lock().unwrap().push((script.clone(), plan.limit));
        let says = |word| script.split(' ').any(|said| said == word);
        let values = |prefix| script.split(' ').filter_map(move |word: &str| word.strip_prefix::<&str>(prefix));
        assert!(!says("panic"), "a scripted panic");
        if says("crash") {
            return Err(Error::harness("the worker died"));
        }
        if says("meet") {
            self.meeting.as_ref().unwrap().wait().await;
        }
        if says("hang") {
            std::future::pending::<()>().await;
        }
        let status = |passes| if passes { "PASSED" } else { "FAILED" };
        let (new, old) = (status(says("fixed") && !says("hopeless")), status(!says("breaks")));
        let endings = [
            ("loops", Ending::OutOfTime),
            ("stalls", Ending::WallClock),
            ("waits", Ending::Deadlock),
            ("floods", Ending::Limit("output".into())),
        ];
        Ok(Execution {
            output: format!("{new} t.py::new\n{old} t.py::old\n").into(),
            ending: endings.into_iter().find(|(word, _)| says(word)).map_or(Ending::Exited(0), |(_, ending)| ending),
            ticks: values("seconds=").map(|seconds| seconds.parse::<u64>().unwrap() * TICKS_PER_SECOND).sum(),
            gaps: values("gap=").map(|module| format!("module {module}")).collect(),
            digest: Some("digest".into()),
            cached: false,
            files: Default::default(),
        })
    }
}

/// A patch that makes `code.txt` say `words`.
fn saying(words: &str) -> String {
    format!("diff --git a/code.txt b/code.txt\n--- a/code.txt\n+++ b/code.txt\n@@ -1 +1 @@\n-bug\n+{words}\n")
}

struct World {
    root: TempDir,
    store: Store,
    commit: String,
    backend: Arc<Scripted>,
    workers: usize,
    options: Options,
}

impl World {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let repository = root.path().join("mirrors/owner__name");
        fs_err::create_dir_all(&repository).unwrap();
        fs_err::write(repository.join("code.txt"), "bug\n").unwrap();
        let git = |arguments: &str| {
            let mut command = Command::new("git");
            command.args(["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]);
            let output = command.args(arguments.split(' ')).current_dir(&repository).output().unwrap();
            assert!(output.status.success(), "{output:?}");
            String::from_utf8(output.stdout).unwrap().trim().to_owned()
        };
        let [.., commit] = ["init", "add .", "commit -m base", "rev-parse HEAD"].map(git);
        let mut store = Store::open(Some(root.path().join("cache")), true).unwrap();
        store.mirrors = Some(root.path().join("mirrors"));
        Self { root, store, commit, backend: Arc::default(), workers: 1, options: Options::default() }
    }

    /// A task named by the first of the words that all its runs say.
    fn task(&self, words: &str) -> Task {
        Task {
            instance_id: words.split(' ').next().unwrap().into(),
            repo: "owner/name".into(),
            base_commit: self.commit.clone(),
            patch: saying("fixed"),
            test_patch: format!(
                "diff --git a/task.txt b/task.txt\nnew file mode 100644\n--- /dev/null\n+++ b/task.txt\n\
                 @@ -0,0 +1 @@\n+{words}\n"
            ),
            fail_to_pass: vec!["t.py::new".into()],
            pass_to_pass: vec!["t.py::old".into()],
            environment: Some(StatedEnvironment {
                python: "3.8".into(),
                test_command: "python run.py".into(),
                ..StatedEnvironment::default()
            }),
            ..Task::default()
        }
    }

    fn case(&self, task: &Task) -> Arc<Case> {
        Arc::new(Case::new(task.clone(), &Calibrations::open(&self.store).unwrap()))
    }

    fn bench(&self) -> Bench {
        Bench::new(self.store.clone(), self.backend.clone(), self.workers, Events::new(|_| {})).unwrap()
    }

    fn folder(&self) -> RunFolder {
        RunFolder::open(self.root.path(), "r").unwrap()
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.root.path().join(LOGS).join("r").join(name)
    }

    fn read(&self, name: &str) -> String {
        fs_err::read_to_string(self.path(name)).unwrap()
    }

    /// Answers to one task must be next to each other.
    fn jobs(&self, answers: &[(&Task, String)]) -> Vec<Job> {
        let of_one_task = answers.chunk_by(|one, other| one.0 == other.0).flat_map(|answers| {
            let case = self.case(answers[0].0);
            answers.iter().zip(1..).map(move |((_, patch), number)| Job {
                case: case.clone(),
                model: "m".into(),
                answer_id: number.to_string(),
                patch: Patch::Given(patch.clone()),
            })
        });
        of_one_task.collect()
    }

    async fn grade(&self, answers: &[(&Task, String)]) -> Vec<Outcome> {
        batch::grade_all(&self.bench(), &self.folder(), &self.jobs(answers), &self.options, 0).await.unwrap()
    }

    /// What has run since the last call.
    fn runs(&self) -> Vec<String> {
        self.backend.runs.lock().unwrap().drain(..).map(|(script, _)| script).collect()
    }
}

fn reasons(outcomes: &[Outcome]) -> Vec<&str> {
    outcomes.iter().map(|outcome| outcome.reason.as_deref().unwrap_or("resolved")).collect()
}
