//! IC tasks: a patch to the application, tested end to end in the task's image as the July 2025 release does it.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{ENGINEERING, Listing};
use crate::backend::{Ending, Execution, Script};
use crate::dataset::Task;
use crate::error::Result;
use crate::family::{self, Family, Judged, PATCH_REFUSED, SETUP_FAILED, Tested, collected};
use crate::run::{Fault, Reason};
use crate::tree::File;

const STEPS: &str = include_str!("engineering.sh");
const SETUP_LIMIT: Duration = Duration::from_secs(2400);
const TESTS_LIMIT: Duration = Duration::from_secs(1200);
/// For the script to notice by itself that a limit has passed.
const SLACK: Duration = Duration::from_secs(60);
const OUT_OF_TIME: i32 = 92;
const PATCH_FILE: &str = "/tmp/swegrade-answer.diff";
const SOURCE_ARCHIVE: &str = "/tmp/swegrade-source.tar.gz";
/// The records have no gold patch, so this stands for the one that is in the image.
const GOLD: &str = "The reverse of the task's bug_reintroduce.patch, which is in its image.\n";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Engineering {
    pub listing: Listing,
}

/// Gives IC tasks a gold answer. In any other run the same text is a patch that does not apply.
pub fn allow_gold(tasks: &mut [Task]) {
    for task in tasks.iter_mut().filter(|task| matches!(task.family, Some(Family::Engineering(_)))) {
        GOLD.clone_into(&mut task.patch);
    }
}

impl Engineering {
    /// A script that packs the application's source as a model is to see it, with the bug in it.
    pub fn source_plan(task: &Task) -> (Script, Duration) {
        let (mut script, limit) = script(task, "source", Duration::ZERO);
        script.collect = vec![SOURCE_ARCHIVE.to_owned()];
        (script, limit)
    }

    pub fn packed_source(mut execution: Execution) -> Result<Vec<u8>, Fault> {
        let packed = execution.files.remove(SOURCE_ARCHIVE).filter(|_| execution.ending == Ending::Exited(0));
        packed.map(Vec::from).ok_or_else(|| {
            let unpacked = Fault::new(Reason::SetupFailed, "the source in the task's image could not be packed");
            family::stopped_early(&execution).unwrap_or(unpacked)
        })
    }
}

/// `action` is `patch`, `gold` or `source`.
fn script(task: &Task, action: &str, tests_limit: Duration) -> (Script, Duration) {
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
    let script = Script {
        image: task.image.clone().unwrap_or_default(),
        variables: variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into(),
        collect: logs(task).into(),
        text,
        ..Script::default()
    };
    (script, SETUP_LIMIT + tests_limit + SLACK)
}

fn logs(task: &Task) -> [String; 2] {
    ["pytest.log", "pytest_exit_code"].map(|name| format!("/app/tests/logs/{}/{name}", task.instance_id))
}

impl Tested for Engineering {
    fn plan(&self, task: &Task, patch: Option<&str>, timeout: Option<Duration>) -> Result<(Script, Duration)> {
        let action = if patch.is_some() { "patch" } else { "gold" };
        let (mut script, limit) = script(task, action, timeout.unwrap_or(TESTS_LIMIT));
        script.files.extend(patch.map(|patch| (PATCH_FILE.into(), Some(File::regular(patch.to_owned())))));
        Ok((script, limit))
    }

    fn judge(&self, task: &Task, execution: &Execution) -> Judged {
        let [log, status] = logs(task).map(|path| collected(execution, &path).unwrap_or_default());
        let status = status.lines().rev().find_map(|line| line.trim().parse::<i64>().ok());
        let system_error =
            |what: &str| Err(Fault::new(Reason::SystemError, format!("{what}, which is a system error")));
        let verdict = match (family::stopped_early(execution), &execution.ending, status) {
            (Some(fault), ..) => Err(fault),
            (_, Ending::Exited(OUT_OF_TIME), _) => system_error("the test did not finish within the time limit"),
            (_, Ending::Exited(0), Some(0)) => {
                Ok(family::verdict(task, Some(&task.fail_to_pass.iter().cloned().collect())))
            }
            (_, Ending::Exited(0), Some(status @ 2..)) => system_error(&format!("pytest exited with {status}")),
            // With no status the playbook stopped before the test, as when the patch breaks the build.
            (_, Ending::Exited(0), status) => Ok(family::verdict(task, status.map(|_| BTreeSet::new()).as_ref())),
            (_, Ending::Limit(name), _) => system_error(&format!("the run was stopped at a limit ({name})")),
            _ => system_error("the run was stopped"),
        };
        Judged { log: format!("{}{log}", execution.output), verdict }
    }
}
