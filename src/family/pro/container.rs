//! Pro's plan for a container, and its rule.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Deserialize;

use super::Pro;
use crate::backend::{Execution, Script};
use crate::dataset::Task;
use crate::error::Result;
use crate::family::{self, Judged, PATCH_REFUSED, SETUP_FAILED, Tested, collected};
use crate::judge::Verdict;
use crate::tree::File;

/// What upstream allows on Modal.
const OFFICIAL_LIMIT: Duration = Duration::from_secs(3600);
const STDOUT: &str = "/workspace/stdout.log";
const STDERR: &str = "/workspace/stderr.log";
const OUTPUT: &str = "/workspace/output.json";

impl Tested for Pro {
    fn plan(&self, task: &Task, patch: Option<&str>, timeout: Option<Duration>) -> Result<(Script, Duration)> {
        let (scripts, patch) = (self.scripts()?, patch.unwrap_or(&task.patch));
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
        let files = [
            ("patch.diff", &without_binary_files(patch)),
            ("run_script.sh", &scripts.run),
            ("parser.py", &scripts.parser),
        ];
        let script = Script {
            image: task.image.clone().unwrap_or_default(),
            files: files
                .map(|(name, text)| (format!("/workspace/{name}").into(), Some(File::regular(text.clone()))))
                .into(),
            collect: [STDOUT, STDERR, OUTPUT].map(str::to_owned).into(),
            text,
            ..Script::default()
        };
        Ok((script, timeout.unwrap_or(OFFICIAL_LIMIT)))
    }

    fn judge(&self, task: &Task, execution: &Execution) -> Judged {
        let [stdout, stderr, output] =
            [STDOUT, STDERR, OUTPUT].map(|path| collected(execution, path).unwrap_or_default());
        Judged {
            log: format!("{}{stdout}{stderr}", execution.output),
            verdict: family::stopped_early(execution).map_or_else(|| Ok(rule(task, &output)), Err),
        }
    }
}

/// Grades what a task's parser wrote. A name passes if any of its entries does.
pub(in crate::family) fn rule(task: &Task, output: &str) -> Verdict {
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
    family::verdict(task, passed.as_ref())
}

/// The patch less its sections for binary files, which upstream never applies.
pub fn without_binary_files(patch: &str) -> String {
    let is_binary = |line: &&str| {
        let line = line.strip_suffix('\n').unwrap_or(line);
        line == "GIT binary patch" || line.strip_prefix("Binary files ").is_some_and(|rest| rest.ends_with(" differ"))
    };
    let lines: Vec<_> = patch.split_inclusive('\n').collect();
    let sections = lines.chunk_by(|_, next| !next.starts_with("diff --git "));
    sections.filter(|section| !section.iter().any(is_binary)).flatten().copied().collect()
}
