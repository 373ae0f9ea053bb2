//! `eval.sh`: the steps that grade a task in its official image.

use super::command::{self, quote};
use super::table::Spec;
use crate::dataset::Task;

const ACTIVATE: &str = "source /opt/miniconda3/bin/activate\nconda activate testbed";

pub fn eval_script(spec: &Spec, task: &Task, test_command: &str) -> String {
    let exports = spec.variables.iter().map(|(name, value)| format!("export {name}={}", quote(value)));
    let preparation: String = spec.prepare.iter().cloned().chain(exports).map(|line| line + "\n").collect();
    let install = spec.install.as_deref().unwrap_or("python -m pip install -e .");
    let commit = quote(&task.base_commit);
    // One path at a time, since git restores nothing if the commit lacks any of them.
    let restore = |[old, _]: [&str; 2]| format!("git checkout {commit} -- {0} || rm -f -- {0}\n", quote(old));
    let reset: String = command::paths(&task.test_patch).map(restore).collect();
    let mut delimiter = "EOF_114329324912".to_owned();
    while task.test_patch.contains(&delimiter) {
        delimiter.push('_');
    }
    let test_patch = &task.test_patch;
    format!(
        "#!/bin/bash\nset -uxo pipefail\n{ACTIVATE}\ncd /testbed\n{preparation}\
         git config --global --add safe.directory /testbed\n{install}\n{reset}\
         git apply -v - <<'{delimiter}'\n{test_patch}\n{delimiter}\n\
         : '>>>>> Start Test Output'\n{test_command}\n: '>>>>> End Test Output'\n{reset}"
    )
}
