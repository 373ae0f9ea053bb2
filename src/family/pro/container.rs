//! Testing an answer in its task's image, and Pro's rule.

use std::collections::BTreeSet;
use std::time::Duration;

use bstr::{BString, ByteSlice};
use serde::Deserialize;

use super::ProTask;
use crate::backend::{ScriptRun, Work};
use crate::base::Result;
use crate::base::limits::Limits;
use crate::family::script::{PATCH_REFUSED, SETUP_FAILED, collected, stopped_early};
use crate::family::{TestRun, Venue};
use crate::task::{Fault, Task, Terms, TestResults, TimeLimit};
use crate::tree::File;

/// What upstream allows on Modal.
const OFFICIAL_LIMIT: Duration = Duration::from_secs(3600);
const OFFICIAL_MEMORY: u64 = 30 << 30;
const STDOUT: &str = "/workspace/stdout.log";
const STDERR: &str = "/workspace/stderr.log";
const OUTPUT: &str = "/workspace/output.json";

impl ProTask {
    pub(super) async fn test_in_image(&self, diff: &[u8], at: Venue<'_>) -> Result<TestRun, Fault> {
        let (scripts, task) = (self.scripts()?, &self.task);
        let exports: String = scripts.exports.iter().map(|rest| format!("export{rest}\n")).collect();
        // The selection is not quoted, since the expected results were made with what the shell leaves of it.
        let (base, checkout_tests, selection) = (&task.base_commit, &self.checkout_tests, self.selection.join(","));
        let text = format!(
            "{exports}# The tree, the answer, the hidden tests\n\
             cd /app && git reset --hard {base} && git checkout {base} || exit {SETUP_FAILED}\n\
             git apply -v /workspace/patch.diff || exit {PATCH_REFUSED}\n\
             {checkout_tests}\n\
             [ $? = 0 ] || exit {SETUP_FAILED}\n\
             bash /workspace/run_script.sh {selection} > {STDOUT} 2> {STDERR}\n\
             python /workspace/parser.py {STDOUT} {STDERR} {OUTPUT}\n\
             exit 0\n"
        );
        let files =
            [("patch.diff", diff), ("run_script.sh", scripts.run.as_bytes()), ("parser.py", scripts.parser.as_bytes())];
        let files =
            files.map(|(name, text)| (format!("/workspace/{name}").into(), Some(File::regular(text.to_owned()))));
        let script = ScriptRun { files: files.into(), text: text.clone(), ..ScriptRun::default() };
        let at = Venue { terms: with_upstreams_limits(at.terms), ..at };
        let execution = at.run(Work::Script(script), [STDOUT, STDERR, OUTPUT].map(str::to_owned).into()).await?;

        let [stdout, stderr, output] =
            [STDOUT, STDERR, OUTPUT].map(|path| collected(&execution, path).unwrap_or_default());
        let log = format!("{}{stdout}{stderr}", execution.output);
        let results = stopped_early(&execution).map_or_else(|| Ok(rule(task, &output)), Err);
        Ok(TestRun { script: Some(text), ..TestRun::new(execution, log, results) })
    }
}

/// In place of our defaults.
pub fn with_upstreams_limits(mut terms: Terms) -> Terms {
    if terms.limit == TimeLimit::OFFICIAL {
        terms.limit = TimeLimit::Official(OFFICIAL_LIMIT);
    }
    if terms.conditions.limits.memory == Limits::default().memory && !terms.conditions.keeps_usual_memory {
        terms.conditions.limits.memory = OFFICIAL_MEMORY;
    }
    terms
}

/// Grades what a task's parser wrote. A name passes if any of its entries does.
pub fn rule(task: &Task, output: &str) -> TestResults {
    #[derive(Deserialize)]
    struct Output {
        tests: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        name: serde_json::Value,
        status: serde_json::Value,
    }

    let passed = serde_json::from_str(output).ok().map(|Output { tests }| {
        let passed = tests.iter().filter(|test| test.status == "PASSED");
        passed.filter_map(|test| test.name.as_str().map(str::to_owned)).collect::<BTreeSet<_>>()
    });
    TestResults::of_passed(task, passed.as_ref())
}

/// The patch less its sections for binary files, which upstream never applies.
pub fn without_binary_files(patch: &[u8]) -> BString {
    let is_binary = |line: &&[u8]| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line == b"GIT binary patch"
            || line.strip_prefix(b"Binary files ").is_some_and(|rest| rest.ends_with(b" differ"))
    };
    let lines: Vec<_> = patch.lines_with_terminator().collect();
    let sections = lines.chunk_by(|_, next| !next.starts_with(b"diff --git "));
    sections.filter(|section| !section.iter().any(is_binary)).flatten().copied().collect()
}
