//! All that selection may see of a task, and all that it may do.
//!
//! The fields of both types are private to this file. The code that chooses is given no task and no pipeline, so it has
//! no way to the test patch, the gold patch, the expected tests or a baseline.

use std::sync::Arc;
use std::time::Duration;

use super::Effort;
use crate::backend::wasm::install;
use crate::backend::{CommandRun, Execution, Form, Nowhere, Role, Testbed, Work};
use crate::base::{Error, Result, blocking};
use crate::env::Environment;
use crate::family::{self, Rules, Venue};
use crate::grade::{LoadedTask, Pipeline};
use crate::model::Generator;
use crate::task::{BackendKind, Options, TICKS_PER_SECOND, TimeLimit};
use crate::tree::{Source, Tree};

/// A container installs the project before it tests it, which may compile it.
const INSTALL_TIME: Duration = Duration::from_secs(600);

/// A repository at its base commit, and the issue.
#[derive(Clone)]
pub struct Problem {
    instance_id: String,
    /// `None` if the task's family cannot tell its open parts from its hidden ones.
    blind: Option<Arc<dyn Rules>>,
}

impl Problem {
    pub fn of(loaded: &LoadedTask) -> Self {
        Self { instance_id: loaded.task.instance_id.clone(), blind: loaded.rules.blind(None) }
    }

    pub fn instance_id(&self) -> &str {
        &self.instance_id
    }

    pub fn environment(&self) -> Result<Environment> {
        Environment::of(self.rules(None)?.task())
    }

    /// The diff in the model's reply, which is empty if it has none. Rounds count from 1.
    pub async fn ask(&self, model: &Generator, tree: Tree, round: usize) -> Result<String> {
        Ok(model.answer(self.rules(None)?.task(), tree, round - 1).await?.unwrap_or_default())
    }

    fn rules(&self, test_file: Option<&str>) -> Result<Arc<dyn Rules>> {
        let rules = self.blind.as_ref().and_then(|blind| blind.blind(test_file));
        rules.ok_or_else(|| Error::input("the task's own tests cannot be run by themselves"))
    }
}

#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pipeline: &'a Pipeline,
    may_reuse: bool,
    role: Option<Role>,
}

impl<'a> Runner<'a> {
    pub fn on(pipeline: &'a Pipeline, effort: Effort) -> Self {
        let role = effort.backend.map(|backend| match backend {
            BackendKind::Wasm => Role::StandIn,
            BackendKind::Oci => Role::Official,
        });
        Self { pipeline, may_reuse: effort.may_reuse, role }
    }

    pub async fn checkout(self, problem: &Problem) -> Result<Tree> {
        problem.environment()?;
        Ok(problem.rules(None)?.source(self.venue(&Nowhere::default(), 0)).await?)
    }

    pub async fn package(self, pin: &'static str) -> Result<Source> {
        let store = self.pipeline.store.clone();
        blocking(move || install::package(&store, pin)).await
    }

    /// Whether there is anywhere to run the problem's tests.
    pub async fn can_test(self, problem: &Problem) -> bool {
        let Ok(rules) = problem.environment().and_then(|_| problem.rules(None)) else { return false };
        self.pipeline.any_testbed(&self.pipeline.load(rules), self.role).await.is_ok()
    }

    /// Runs the project's test command on one file of `tree`: in the sandbox, unless the environment rules that out.
    pub async fn run_tests(self, problem: &Problem, tree: &Tree, file: &str, seconds: u32) -> Result<Execution> {
        let loaded = self.pipeline.load(problem.rules(Some(file))?);
        let testbed = self.pipeline.any_testbed(&loaded, self.role).await?;
        Ok(loaded.rules.run_blind(tree, self.venue(&*testbed, seconds)).await?)
    }

    /// Runs a program of ours in the sandbox.
    pub async fn run_guest(self, guest: CommandRun, seconds: u32) -> Result<Execution> {
        let testbed =
            self.pipeline.any_testbed(&self.pipeline.load(family::bare(guest.python)), Some(Role::StandIn)).await?;
        Ok(self.venue(&*testbed, seconds).run(Work::Command(guest), Vec::new()).await?)
    }

    /// In the sandbox the limit is counted in work, so that a choice does not depend on the machine.
    fn venue(self, on: &'a dyn Testbed, seconds: u32) -> Venue<'a> {
        let at = self.pipeline.venue(on, &Options { no_cache: !self.may_reuse, ..Options::default() });
        at.within(match on.about().form {
            Form::Command => TimeLimit::Ticks(u64::from(seconds) * TICKS_PER_SECOND),
            Form::Script => TimeLimit::Official(INSTALL_TIME + Duration::from_secs(seconds.into())),
        })
    }
}
