//! IC tasks: a patch to the application, tested end to end in the task's image as the July 2025 release does it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::{ENGINEERING, Listing, tree_of};
use crate::backend::{Ending, Execution, Needs, ScriptRun, Work};
use crate::base::{Result, blocking};
use crate::family::script::{PATCH_REFUSED, SETUP_FAILED, collected, stopped_early};
use crate::family::{Patched, Rules, TaskKey, TestRun, Trail, Venue};
use crate::task::{Facts, Fault, Reason, Task, TestResults, TimeLimit};
use crate::tree::{File, Tree};

const STEPS: &str = include_str!("engineering.sh");
const SETUP_LIMIT: Duration = Duration::from_secs(2400);
const TESTS_LIMIT: Duration = Duration::from_secs(1200);
/// For the script to notice by itself that a limit has passed.
const SLACK: Duration = Duration::from_secs(60);
const OUT_OF_TIME: i32 = 92;
const PATCH_FILE: &str = "/tmp/swegrade-answer.diff";
const SOURCE_ARCHIVE: &str = "/tmp/swegrade-source.tar.gz";
/// The records have no gold patch, so this stands for the one that is in the image. In a run of other answers
/// than gold, the same text is a patch that does not apply.
pub const GOLD: &str = "The reverse of the task's bug_reintroduce.patch, which is in its image.\n";

pub struct Engineering(pub(super) Listing);

#[async_trait::async_trait]
impl Rules for Engineering {
    fn task(&self) -> &Arc<Task> {
        &self.0.task
    }

    fn key(&self) -> TaskKey {
        self.0.key()
    }

    fn facts(&self) -> Facts {
        self.0.facts()
    }

    fn split(&self) -> Option<&str> {
        self.0.split.as_deref()
    }

    fn needs(&self) -> Result<Option<Needs>, String> {
        let environment = Err("its test drives a browser".to_owned());
        Ok(Some(Needs { task: self.task().clone(), environment, may_build_image: false }))
    }

    fn record(&self) -> Value {
        self.0.record()
    }

    async fn source(&self, at: Venue<'_>) -> Result<Tree, Fault> {
        let (script, limit) = script(self.task(), "source", Duration::ZERO);
        let mut execution = at.within(limit).run(Work::Script(script), vec![SOURCE_ARCHIVE.to_owned()]).await?;
        let Some(packed) = execution.files.remove(SOURCE_ARCHIVE).filter(|_| execution.ending == Ending::Exited(0))
        else {
            let unpacked = Fault::new(Reason::SetupFailed, "the source in the task's image could not be packed");
            return Err(stopped_early(&execution).unwrap_or(unpacked));
        };
        let store = at.store.clone();
        let unpack = blocking(move || {
            let file = tempfile::NamedTempFile::new()?;
            fs_err::write(file.path(), packed)?;
            tree_of(&store, &store.unpack(file.path(), |_| true)?)
        });
        Ok(unpack.await?)
    }

    async fn apply(&self, answer: &[u8], _: bool, _: Venue<'_>, _: &mut Trail) -> Result<Patched, Fault> {
        Ok(if answer == self.task().patch.as_bytes() { Patched::GoldInImage } else { Patched::Text(answer.into()) })
    }

    fn without_gold(&self) -> Result<Option<Patched>, Fault> {
        Ok(Some(Patched::GoldInImage))
    }

    async fn test(&self, patched: &Patched, at: Venue<'_>) -> Result<TestRun, Fault> {
        let (task, diff) = (self.task(), if let Patched::Text(diff) = patched { Some(diff.to_vec()) } else { None });
        let tests_limit = if at.terms.limit == TimeLimit::OFFICIAL { TESTS_LIMIT } else { at.terms.limit.duration() };
        let (mut script, limit) = script(task, if diff.is_some() { "patch" } else { "gold" }, tests_limit);
        script.files.extend(diff.map(|diff| (PATCH_FILE.into(), Some(File::regular(diff)))));
        let text = script.text.clone();
        let paths =
            ["pytest.log", "pytest_exit_code"].map(|name| format!("/app/tests/logs/{}/{name}", task.instance_id));
        let execution = at.within(limit).run(Work::Script(script), paths.to_vec()).await?;
        let [log, status] = paths.map(|path| collected(&execution, &path).unwrap_or_default());
        let (log, results) = (format!("{}{log}", execution.output), rule(task, &execution, &status));
        Ok(TestRun { script: Some(text), ..TestRun::new(execution, log, results) })
    }
}

/// `action` is `patch`, `gold` or `source`.
fn script(task: &Task, action: &str, tests_limit: Duration) -> (ScriptRun, TimeLimit) {
    let id = &task.instance_id;
    let variables = [
        ("ISSUE_ID", id.as_str()),
        ("EVAL_VARIANT", ENGINEERING),
        ("LC_ALL", "C.UTF-8"),
        ("USE_WEB_PROXY", "false"),
        ("EXPENSIFY_URL", "https://www.expensify.com/"),
        ("NEW_EXPENSIFY_URL", "https://new.expensify.com/"),
        // Upstream draws these at random, for a mock server inside the container.
        ("PUSHER_APP_ID", "1000000"),
        ("PUSHER_APP_KEY", "00000000000000000000"),
        ("PUSHER_APP_SECRET", "00000000000000000000"),
    ];
    let text = format!(
        "action={action} answer={PATCH_FILE} archive={SOURCE_ARCHIVE}\n\
         setup_seconds={} tests_seconds={}\n\
         setup_failed={SETUP_FAILED} patch_refused={PATCH_REFUSED} out_of_time={OUT_OF_TIME}\n{STEPS}",
        SETUP_LIMIT.as_secs(),
        tests_limit.as_secs()
    );
    let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    (ScriptRun { variables, text, ..ScriptRun::default() }, TimeLimit::Official(SETUP_LIMIT + tests_limit + SLACK))
}

/// `status` is the text of `pytest_exit_code`.
fn rule(task: &Task, execution: &Execution, status: &str) -> Result<TestResults, Fault> {
    let status = status.lines().rev().find_map(|line| line.trim().parse::<i64>().ok());
    let system_error = |what: &str| Err(Fault::new(Reason::SystemError, format!("{what}, which is a system error")));
    match (stopped_early(execution), &execution.ending, status) {
        (Some(fault), ..) => Err(fault),
        (_, Ending::Exited(OUT_OF_TIME), _) => system_error("the test did not finish within the time limit"),
        (_, Ending::Exited(0), Some(0)) => Ok(TestResults::of_passed(task, Some(&task.expected().cloned().collect()))),
        (_, Ending::Exited(0), Some(status @ 2..)) => system_error(&format!("pytest exited with {status}")),
        // With no status the playbook stopped before the test, as when the patch breaks the build.
        (_, Ending::Exited(0), status) => Ok(TestResults::of_passed(task, status.map(|_| BTreeSet::new()).as_ref())),
        (_, Ending::Limit(name), _) => system_error(&format!("the run was stopped at a limit ({name})")),
        _ => system_error("the run was stopped"),
    }
}
