//! The library's public interface. All else in the crate is private, and free to change.

mod backend;
mod builder;
mod verdict;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use self::backend::{Backend, Change};
pub use self::builder::Builder;
pub use self::verdict::Verdict;
use crate::base::Result;
use crate::grade::LoadedTask;
use crate::task::Answer;
use crate::workflow::Live;

static SERVES_WORKERS: AtomicBool = AtomicBool::new(false);

/// Call this first in `main`. The sandbox's workers are copies of your program, started with the one argument
/// `worker`: in those this never returns, and otherwise it returns at once.
pub fn serve_if_worker() {
    if std::env::args_os().skip(1).eq(["worker"]) {
        let served = crate::backend::wasm::serve_worker() == std::process::ExitCode::SUCCESS;
        std::process::exit(i32::from(!served));
    }
    SERVES_WORKERS.store(true, Ordering::Relaxed);
}

/// Grades patches against one dataset's tasks, and keeps its workers warm between them. It needs a tokio runtime.
///
/// Clones share the workers, which stop when the last one is dropped.
#[derive(Clone)]
pub struct Grader {
    live: Arc<Live>,
    tasks: Arc<[Task]>,
}

impl Grader {
    /// `dataset` is `sample`, `verified`, `lite`, `full`, a Hugging Face id, or a file.
    pub fn builder(dataset: impl Into<String>) -> Builder {
        Builder::new(dataset.into())
    }

    /// The dataset's tasks, in its order.
    pub fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    /// Grades one patch, first fetching and building whatever its task needs.
    ///
    /// Any number of calls may be under way; they wait their turn for a worker. Dropping the future stops its tests.
    ///
    /// # Errors
    ///
    /// Only if the dataset has no such task. Trouble in grading is a [`Verdict`] that is not
    /// [conclusive](Verdict::is_conclusive).
    pub async fn grade(&self, instance_id: &str, patch: &str) -> Result<Verdict> {
        self.grade_bytes(instance_id, patch.as_bytes()).await
    }

    /// As [`grade`](Self::grade), for a patch that need not be UTF-8, such as one that adds a Latin-1 file.
    ///
    /// # Errors
    ///
    /// Only if the dataset has no such task.
    pub async fn grade_bytes(&self, instance_id: &str, patch: &[u8]) -> Result<Verdict> {
        let answer = Answer::new(instance_id, "unnamed", patch);
        self.live.grade(answer).await.map(|(outcome, output)| Verdict::new(outcome, output))
    }
}

/// One record of a dataset.
#[derive(Clone)]
pub struct Task(Arc<LoadedTask>);

impl Task {
    /// The id that answers name the task by.
    pub fn instance_id(&self) -> &str {
        &self.0.task.instance_id
    }

    /// The repository, as `owner/name`.
    pub fn repo(&self) -> &str {
        &self.0.task.repo
    }

    /// The commit that patches apply to.
    pub fn base_commit(&self) -> &str {
        &self.0.task.base_commit
    }

    /// The text of the issue to be resolved.
    pub fn problem_statement(&self) -> &str {
        &self.0.task.problem_statement
    }

    /// The reference patch.
    pub fn gold_patch(&self) -> &str {
        &self.0.task.patch
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_program_that_would_not_serve_workers_is_told_so() {
        let refusal = Grader::builder("sample").open().await.err().unwrap();
        assert!(refusal.to_string().contains("serve_if_worker"), "{refusal}");
    }

    #[tokio::test]
    async fn pro_takes_its_scripts_and_refuses_the_modes() {
        let folder = tempfile::tempdir().unwrap();
        let columns =
            "instance_id,repo,base_commit,before_repo_set_cmd,selected_test_files_to_run,fail_to_pass,pass_to_pass";
        let file = folder.path().join("pro.csv");
        fs_err::write(&file, format!("{columns}\na,o/n,abc,true,[],[],[]\n")).unwrap();
        fs_err::create_dir_all(folder.path().join("run_scripts/a")).unwrap();
        let builder = || Grader::builder(file.to_str().unwrap()).cache_dir(folder.path()).containers_only(true);
        assert!(
            builder().strict(true).open().await.err().unwrap().to_string().starts_with("--strict is for SWE-bench")
        );
        let verdict = builder().scripts_dir(folder.path()).open().await.unwrap().grade("a", "diff").await.unwrap();
        assert!(verdict.message().unwrap().contains("run_script.sh"), "{verdict:?}");
    }

    #[tokio::test]
    async fn tasks_are_listed_and_answers_are_graded_from_any_thread() {
        let cache = tempfile::tempdir().unwrap();
        let grader = Grader::builder("sample").cache_dir(cache.path()).containers_only(true).open().await.unwrap();
        let id = grader.tasks()[0].instance_id().to_owned();
        assert!(grader.tasks()[0].gold_patch().starts_with("diff --git"));
        let unknown = grader.grade(&format!("{id}x"), "").await.unwrap_err();
        assert!(unknown.to_string().ends_with(&format!("did you mean {id}?")), "{unknown}");
        let verdict = tokio::spawn(async move { grader.grade(&id, "").await }).await.unwrap().unwrap();
        assert_eq!((verdict.resolved(), verdict.reason(), verdict.is_conclusive()), (false, Some("empty_patch"), true));
    }
}
