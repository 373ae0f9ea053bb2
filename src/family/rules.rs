//! What the pipeline asks of one task.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bstr::BString;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::backend::{Execution, Needs, Request, Testbed, Work};
use crate::base::limits::Limits;
use crate::base::{Error, Result};
use crate::judge::Parser;
use crate::judge::witness::Evidence;
use crate::model::Generator;
use crate::store::Store;
use crate::task::{Conditions, Facts, Fault, Options, Reason, Task, Terms, TestResults, TimeLimit};
use crate::tree::Tree;

/// One task's benchmark-specific part: what it needs, how an answer is applied, and how the tests are run and read.
#[async_trait::async_trait]
pub trait Rules: Send + Sync {
    fn task(&self) -> &Arc<Task>;

    fn key(&self) -> TaskKey;

    /// `None` if an answer is only compared with the right one. An error says what is wrong with the record.
    fn needs(&self) -> Result<Option<Needs>, String>;

    /// The task under its benchmark's column names, so that it can be read again.
    fn record(&self) -> Value;

    /// What its results have besides the usual fields.
    fn facts(&self) -> Facts {
        Facts::default()
    }

    /// The split that the record says it is in.
    fn split(&self) -> Option<&str> {
        None
    }

    /// Which of our parsers judges the log. The witness and the modes need one.
    fn parser(&self) -> Option<Parser> {
        None
    }

    fn check_options(&self, options: &Options) -> Result<()> {
        let refusal = |flag| Error::input(format!("{flag} is for SWE-bench, not SWE-bench Pro or SWE-Lancer; drop it"));
        options.mode().map(refusal).map_or(Ok(()), Err)
    }

    /// Refuses a run for which the user has yet to supply something.
    fn check_supplied(&self) -> Result<()> {
        Ok(())
    }

    /// Gets all that grading needs, so that it works offline.
    async fn fetch(&self, at: Venue<'_>) -> Result<(), Fault> {
        at.on.ready().await.map(drop)
    }

    /// The tree with the bug in it, which is all that a model may see.
    async fn source(&self, at: Venue<'_>) -> Result<Tree, Fault>;

    async fn ask(&self, model: &Generator, sample: usize, at: Venue<'_>) -> Result<String, Fault> {
        let diff = model.answer(self.task(), self.source(at).await?, sample).await;
        diff?.ok_or_else(|| Fault::new(Reason::NoDiffInReply, "the model's reply holds no diff"))
    }

    async fn apply(&self, answer: &[u8], repair: bool, at: Venue<'_>, trail: &mut Trail) -> Result<Patched, Fault>;

    /// `None` if the benchmark has no gold answer to check a testbed with.
    async fn gold(&self, mut at: Venue<'_>) -> Result<Option<Patched>, Fault> {
        if self.task().patch.trim().is_empty() {
            return self.without_gold();
        }
        at.terms.conditions.limits = Limits::default();
        match self.apply(self.task().patch.as_bytes(), false, at, &mut Trail::default()).await {
            Err(Fault { reason: Reason::PatchDidNotApply, message }) => {
                Err(Fault::new(Reason::InvalidTask, message.replacen("the patch", "the gold patch", 1)))
            }
            applied => applied.map(Some),
        }
    }

    fn without_gold(&self) -> Result<Option<Patched>, Fault> {
        Err(Fault::new(Reason::InvalidTask, "the record has no gold `patch` to check the tests with"))
    }

    async fn test(&self, patched: &Patched, at: Venue<'_>) -> Result<TestRun, Fault>;

    /// The same repository and issue, with nothing of the gold patch or the hidden tests. Its tests are `test_file`.
    fn blind(&self, _test_file: Option<&str>) -> Option<Arc<dyn Rules>> {
        None
    }

    /// For [`blind`](Self::blind) rules: runs the project's test command on `tree` as it is.
    async fn run_blind(&self, _tree: &Tree, _at: Venue<'_>) -> Result<Execution, Fault> {
        Err(Fault::new(Reason::InvalidTask, "the task's own tests cannot be run by themselves"))
    }
}

/// Hashes of a task. Stored runs and calibration tables hold them, so they must stay as they are.
#[derive(Clone)]
pub struct TaskKey {
    /// Of all that a verdict depends on, and so not of the id or the prose.
    pub content: String,
    /// Of what a result depends on besides, such as a price.
    pub listing: Option<String>,
}

impl TaskKey {
    /// `image` and `eval_script` only spell out what `repo` and `version` imply, and are left out so that both shapes
    /// of a record have one key.
    pub fn of(task: &Task) -> Self {
        let content = if task.bug.is_empty() { content(task) } else { serde_json::json!([content(task), task.bug]) };
        Self { content: hash(&content), listing: None }
    }

    /// For a family whose verdicts depend on `more`, and whose results show `facts`.
    pub fn with(task: &Task, more: Value, facts: &Facts) -> Self {
        let content = hash(&serde_json::json!([content(task), more]));
        Self { listing: Some(hash(&serde_json::json!([content, task.image, facts]))), content }
    }
}

fn content(task: &Task) -> Value {
    let Task { repo, version, base_commit, patch, test_patch, fail_to_pass, pass_to_pass, .. } = task;
    let parser = task.log_parser.as_deref().filter(|name| Parser::named(name) != Parser::of_repo(repo));
    let (fail_only, stated) = (task.fail_only, &task.environment);
    serde_json::json!([
        repo,
        version,
        base_commit,
        patch,
        test_patch,
        fail_to_pass,
        pass_to_pass,
        fail_only,
        parser,
        stated
    ])
}

fn hash(value: &Value) -> String {
    blake3::hash(value.to_string().as_bytes()).to_string()
}

/// Where tests run, and on what terms.
#[derive(Clone, Copy)]
pub struct Venue<'a> {
    pub store: &'a Store,
    pub on: &'a dyn Testbed,
    pub terms: Terms,
}

impl Venue<'_> {
    pub fn within(self, limit: TimeLimit) -> Self {
        Self { terms: Terms { limit, ..self.terms }, ..self }
    }

    pub async fn run(self, work: Work, collect: Vec<String>) -> Result<Execution, Fault> {
        self.on.run(Request { work, collect, terms: self.terms }).await
    }
}

/// An answer that is ready to be tested.
#[derive(Clone)]
pub enum Patched {
    Tree(Tree),
    /// The answer as it was given, for a script to apply or the rules to read.
    Text(BString),
    /// The gold answer, where only the task's image has it.
    GoldInImage,
}

impl Patched {
    pub fn tree(&self) -> Result<&Tree> {
        let Self::Tree(tree) = self else { return Err(Error::harness("the answer was not applied to a tree")) };
        Ok(tree)
    }

    /// Equal for answers that get the same run.
    pub fn fingerprint(&self) -> Option<blake3::Hash> {
        match self {
            Self::Tree(tree) => Some(tree.fingerprint()),
            Self::Text(text) => Some(blake3::hash(text)),
            Self::GoldInImage => None,
        }
    }
}

/// What grading an answer leaves behind, besides its verdict.
#[derive(Default)]
pub struct Trail {
    pub flags: Vec<String>,
    /// The lines of `run_instance.log`.
    pub notes: Vec<String>,
    /// Clauses for the message, should the tests fail.
    pub remarks: Vec<String>,
    /// For the answer's folder, by name.
    pub files: Vec<(&'static str, BString)>,
    /// On this answer's patch and tests, not on waiting, the model or gold.
    pub spent: Duration,
}

impl Trail {
    pub fn flag(&mut self, code: &str) {
        self.flags.push(code.to_owned());
    }
}

/// One run of a task's tests, judged.
pub struct TestRun {
    pub execution: Execution,
    /// The text of `test_output.txt`.
    pub log: String,
    pub results: TestResults,
    /// Why the run came to no results, where the benchmark names a reason.
    pub stopped: Option<Fault>,
    /// What kept a failing test from running, as a clause.
    pub cause: Option<String>,
    /// The text of `eval.sh`, where it is made for this run.
    pub script: Option<String>,
    pub install: InstallStep,
    /// The expected tests that `--fast` did not run, and that `results` therefore lacks.
    pub left_out: BTreeSet<String>,
}

impl TestRun {
    /// The output is dropped, since `log` has it.
    pub fn new(mut execution: Execution, log: String, results: Result<TestResults, Fault>) -> Self {
        execution.output = Default::default();
        let (stopped, results) = (results.clone().err(), results.unwrap_or_default());
        let (cause, script, install, left_out) = Default::default();
        Self { execution, log, results, stopped, cause, script, install, left_out }
    }

    /// `None` if the run was not watched.
    pub fn evidence(&self, parser: Option<Parser>) -> Option<Evidence<'_>> {
        Some(Evidence::of(self.execution.witness.as_ref()?, parser?, &self.log))
    }

    pub fn ran_out_of_disk(&self) -> bool {
        self.log.contains("No space left on device")
    }

    /// Whether this run, which had the official limit and the default conditions, is what `terms` would give.
    pub fn would_repeat_on(&self, terms: Terms) -> bool {
        let fits = match terms.limit {
            TimeLimit::Official(time) => time >= TimeLimit::OFFICIAL.duration(),
            TimeLimit::Ticks(ticks) => ticks > self.execution.ticks,
        };
        fits && terms.conditions == Conditions::default()
    }

    /// An unfinished run resolves nothing, whatever it printed.
    pub fn resolved(&self) -> bool {
        self.execution.finished() && self.results.resolved
    }
}

/// How installing the project went, where a script does that before the tests.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstallStep {
    pub failed: bool,
    /// The requirements that pip could not find, in any attempt.
    pub unmet: BTreeSet<String>,
    /// Whether the tests see all of the patch only if the step works.
    pub is_needed: bool,
}
