//! The scheduler and routing, on an executor that follows a script instead of running Python.

mod extending;
mod routing;
mod scheduling;

use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tempfile::TempDir;
use tokio::sync::Barrier;

use super::*;
use crate::backend::wasm::runtime::runtime_for;
use crate::backend::{
    About, CommandRun, Ending, Execution, Executor, Form, Ground, Needs, Request, Role, Testbed, Work,
};
use crate::base::{Error, Result};
use crate::env::PythonVersion;
use crate::family;
use crate::grade::{AnswerSource, Job};
use crate::results::{LOGS, RunFolder};
use crate::store::Store;
use crate::task::{Fault, Options, Outcome, Reason, StatedEnvironment, TICKS_PER_SECOND, Task, TimeLimit};
use crate::tree::Tree;

/// Acts on the words in `code.txt`, which answers edit, and in `task.txt`, which the test patch adds.
#[derive(Default)]
struct Scripted {
    /// The words and the limit of each run.
    runs: Mutex<Vec<(String, TimeLimit)>>,
    runtime: &'static str,
    build_fails: bool,
    /// Runs that say `meet` wait here for each other.
    meeting: Option<Barrier>,
}

#[async_trait::async_trait]
impl Executor for Scripted {
    fn name(&self) -> &'static str {
        "wasm"
    }

    fn role(&self) -> Role {
        Role::StandIn
    }

    fn serves(&self, needs: &Needs) -> Result<About, String> {
        let python = needs.environment.as_ref()?.python;
        let python = Some(runtime_for(python).ok_or(format!("the sandbox lacks Python {python}"))?);
        Ok(About { form: Form::Command, python, runtime: Some(self.runtime.into()) })
    }

    fn testbed(self: Arc<Self>, _: Needs, about: About) -> Box<dyn Testbed> {
        Box::new((self, about))
    }
}

#[async_trait::async_trait]
impl Testbed for (Arc<Scripted>, About) {
    fn about(&self) -> &About {
        &self.1
    }

    async fn ready(&self) -> Result<Ground, Fault> {
        if self.0.build_fails { Err(Error::harness("no compiler").into()) } else { Ok(Ground::default()) }
    }

    async fn install(&self, tree: Tree) -> Result<CommandRun, Fault> {
        Ok(CommandRun::bare(PythonVersion(9), tree, ["run"]))
    }

    async fn run(&self, Request { work, terms, .. }: Request) -> Result<Execution, Fault> {
        let Work::Command(CommandRun { tree, .. }) = work else { panic!("it takes commands") };
        let read = |path| String::from_utf8(tree.get(path).unwrap().unwrap().content.to_vec()).unwrap();
        let script = format!("{} {}", read("task.txt").trim(), read("code.txt").trim());
        self.0.runs.lock().unwrap().push((script.clone(), terms.limit));
        let says = |word| script.split(' ').any(|said| said == word);
        let values = |prefix| script.split(' ').filter_map(move |word: &str| word.strip_prefix::<&str>(prefix));
        assert!(!says("panic"), "a scripted panic");
        if says("crash") {
            return Err(Fault::new(Reason::BackendFailed, "the worker died"));
        }
        if says("flaky") && self.0.runs.lock().unwrap().iter().filter(|(run, _)| *run == script).count() == 1 {
            return Err(Fault::new(Reason::BackendFailed, "the worker died"));
        }
        let time = Duration::from_secs(values("busy=").map(|seconds| seconds.parse::<u64>().unwrap()).sum());
        if terms.backstop.is_some_and(|backstop| time > backstop) {
            return Ok(Execution::new("", Ending::WallClock));
        }
        if says("meet") {
            self.0.meeting.as_ref().unwrap().wait().await;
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
            processor_time: time,
            ..Execution::new("", Ending::Exited(0))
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
            fail_to_pass: ["t.py::new"].into(),
            pass_to_pass: ["t.py::old"].into(),
            environment: Some(StatedEnvironment {
                python: "3.8".into(),
                test_command: "python run.py".into(),
                ..StatedEnvironment::default()
            }),
            ..Task::default()
        }
    }

    fn loaded(&self, task: &Task) -> Arc<LoadedTask> {
        self.driver().pipeline.load(family::of_swe_bench(task.clone()))
    }

    fn driver(&self) -> Driver {
        let pipeline = Pipeline::new(self.store.clone(), vec![self.backend.clone()], self.workers).unwrap();
        Driver { pipeline: Arc::new(pipeline), events: Events::new(|_| {}) }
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
            let loaded = self.loaded(answers[0].0);
            answers.iter().zip(1..).map(move |((_, patch), number)| Job {
                loaded: loaded.clone(),
                model: "m".into(),
                answer_id: number.to_string(),
                patch: AnswerSource::Given(patch.as_str().into()),
            })
        });
        of_one_task.collect()
    }

    async fn grade(&self, answers: &[(&Task, String)]) -> Vec<Outcome> {
        batch::grade_all(&self.driver(), &self.folder(), &self.jobs(answers), &self.options, 0).await.unwrap()
    }

    /// What has run since the last call.
    fn runs(&self) -> Vec<String> {
        self.backend.runs.lock().unwrap().drain(..).map(|(script, _)| script).collect()
    }
}

fn reasons(outcomes: &[Outcome]) -> Vec<&str> {
    outcomes.iter().map(|outcome| outcome.reason.as_deref().unwrap_or("resolved")).collect()
}
