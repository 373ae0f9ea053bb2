//! All that selection may see of a task, and all that it may do.
//!
//! The fields of both types are private to this file. The rest of the module is given no `Task`, `Case` or `Bench`,
//! so it has no way to the test patch, the gold patch, the expected tests or the calibration.

use std::sync::Arc;
use std::time::Duration;

use super::change;
use crate::backend::wasm::TICKS_PER_SECOND;
use crate::backend::{Conditions, Execution, Guest, Plan, Script, TimeLimit};
use crate::dataset::Task;
use crate::env::script::{Install, for_container, is_build_input};
use crate::env::{self, Environment};
use crate::error::{Error, Result};
use crate::model::Generator;
use crate::run::{Bench, Case, blocking, container};
use crate::store::Source;
use crate::tree::Tree;

/// A container installs the project before it tests it, which may compile it.
const INSTALL_TIME: Duration = Duration::from_secs(600);

/// A repository at its base commit, and the issue.
#[derive(Debug, Clone, PartialEq)]
pub struct Problem(Arc<Task>);

impl Problem {
    /// Names the fields that are kept, so that one added to `Task` is hidden too.
    ///
    /// `eval_script` holds the test patch, and the environment of a task of SWE-bench Pro comes from its hidden scripts.
    pub fn of(task: &Task) -> Self {
        Self(Arc::new(Task {
            instance_id: task.instance_id.clone(),
            repo: task.repo.clone(),
            version: task.version.clone(),
            base_commit: task.base_commit.clone(),
            problem_statement: task.problem_statement.clone(),
            image: task.image.clone(),
            log_parser: task.log_parser.clone(),
            environment: task.environment.clone().filter(|_| task.family.is_none()),
            ..Task::default()
        }))
    }

    pub fn instance_id(&self) -> &str {
        &self.0.instance_id
    }

    pub fn environment(&self) -> Result<Environment> {
        Environment::of(&self.0)
    }

    /// The diff in the model's reply, which is empty if it has none. Rounds count from 1.
    pub async fn ask(&self, model: &Generator, tree: Tree, round: usize) -> Result<String> {
        Ok(model.answer(&self.0, tree, round - 1).await.map_err(Error::harness)?.unwrap_or_default())
    }

    /// An environment runs the files that a task's test patch names, so this one's names `file` and changes nothing.
    fn testing(&self, file: &str) -> Task {
        Task { test_patch: format!("diff --git a/{file} b/{file}\n"), ..Task::clone(&self.0) }
    }
}

#[derive(Clone, Copy)]
pub struct Runner<'a>(&'a Bench);

impl<'a> Runner<'a> {
    pub fn on(bench: &'a Bench) -> Self {
        Self(bench)
    }

    pub async fn checkout(self, problem: &Problem) -> Result<Tree> {
        let (store, problem) = (self.0.store.clone(), problem.clone());
        blocking(move || problem.environment()?.checkout(&store, &problem.0)).await
    }

    pub async fn package(self, pin: &'static str) -> Result<Source> {
        let store = self.0.store.clone();
        blocking(move || env::package(&store, pin)).await
    }

    /// Whether there is anywhere to run the problem's tests.
    pub async fn can_test(self, problem: &Problem) -> bool {
        match problem.environment() {
            Ok(environment) => environment.needs_native.is_none() || self.0.containers().await.is_ok(),
            Err(_) => false,
        }
    }

    /// Runs the project's test command on one file of `tree`: in the sandbox, unless the environment rules that out.
    pub async fn run_tests(self, problem: &Problem, tree: &Tree, file: &str, seconds: u32) -> Result<Execution> {
        let environment = problem.environment()?;
        if let Some(lacking) = &environment.needs_native {
            let why = |remedy| Error::harness(format!("the tests need {lacking}, and so a container; {remedy}"));
            self.0.containers().await.map_err(why)?;
            return self.run_in_container(problem, tree, file, seconds).await;
        }
        let (store, task, tree) = (self.0.store.clone(), problem.testing(file), tree.clone());
        self.run_guest(blocking(move || environment.guest(&store, &task, tree)).await?, seconds).await
    }

    async fn run_in_container(self, problem: &Problem, tree: &Tree, file: &str, seconds: u32) -> Result<Execution> {
        let case = Arc::new(Case::new(Task::clone(&problem.0), &self.0.calibrations));
        let image = container::prepare(self.0, &case).await.map_err(|fault| Error::harness(fault.message))?;
        let changes = change::between(&self.checkout(problem).await?, tree)?;
        let mut script = Script { image: image.name.clone(), ..Script::default() };
        for change in &changes {
            script.files.insert(format!("/testbed/{}", change.path).into(), tree.get(&change.path)?);
        }
        let builds = changes.iter().any(|change| is_build_input(change.path.as_bytes()));
        let install = if builds { Install::OfflineAtAnyCost } else { Install::Offline };
        let text = problem.environment()?.script_after_reset(&problem.testing(file), tree)?;
        script.text = for_container(&text, &problem.0.base_commit, install, false);
        let limit = TimeLimit::Official(INSTALL_TIME + Duration::from_secs(seconds.into()));
        self.execute(&Plan { script, guest: None, limit, conditions: Conditions::default() }).await
    }

    /// The limit is counted in work, so that a choice does not depend on the machine.
    pub async fn run_guest(self, guest: Guest, seconds: u32) -> Result<Execution> {
        let limit = TimeLimit::Ticks(u64::from(seconds) * TICKS_PER_SECOND);
        self.execute(&Plan::for_guest(guest, limit, Conditions::default())).await
    }

    async fn execute(self, plan: &Plan) -> Result<Execution> {
        Ok(self.0.execute(plan).await.map_err(|fault| Error::harness(fault.message))?.0)
    }
}
