//! `eval.sh`: the steps that grade a task in its image, and what a container with no network needs changed in them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::Environment;
use super::command::{self, quote};
use super::table::Spec;
use crate::dataset::Task;
use crate::error::Result;
use crate::tree::Tree;

const ACTIVATE: &str = "source /opt/miniconda3/bin/activate\nconda activate testbed";
const START: &str = ">>>>> Start Test Output";
const END: &str = ">>>>> End Test Output";
const INSTALL_FAILED: &str = ">>>>> Install Failed";
/// Where a container is given the releases that its install step may want.
pub const WHEELS: &str = "/.swegrade/wheels";
const PACKAGING_FILES: [&str; 3] = ["setup.py", "setup.cfg", "pyproject.toml"];

pub fn eval_script(spec: &Spec, task: &Task, test_command: &str) -> String {
    let commit = quote(&task.base_commit);
    // One path at a time, since git restores nothing if the commit lacks any of them.
    let restore = |[old, _]: [&str; 2]| format!("git checkout {commit} -- {0} || rm -f -- {0}\n", quote(old));
    let reset: String = command::paths(&task.test_patch).map(restore).collect();
    let install = spec.install.as_deref().unwrap_or("python -m pip install -e .");
    steps(spec, task, install, &reset, test_command)
}

fn steps(spec: &Spec, task: &Task, install: &str, reset: &str, test_command: &str) -> String {
    let exports = spec.variables.iter().map(|(name, value)| format!("export {name}={}", quote(value)));
    let preparation: String = spec.prepare.iter().cloned().chain(exports).map(|line| line + "\n").collect();
    let mut delimiter = "EOF_114329324912".to_owned();
    while task.test_patch.contains(&delimiter) {
        delimiter.push('_');
    }
    let test_patch = &task.test_patch;
    format!(
        "#!/bin/bash\nset -uxo pipefail\n{ACTIVATE}\ncd /testbed\n{preparation}\
         git config --global --add safe.directory /testbed\n{install}\n{reset}\
         git apply -v - <<'{delimiter}'\n{test_patch}\n{delimiter}\n\
         : '{START}'\n{test_command}\n: '{END}'\n{reset}"
    )
}

impl Environment {
    /// The name under which the SWE-bench project publishes the task's image.
    pub fn official_image(&self, task: &Task) -> Option<String> {
        let id = task.instance_id.to_lowercase().replace("__", "_1776_");
        (!self.stated).then(|| format!("swebench/sweb.eval.x86_64.{id}:latest"))
    }

    /// As `eval_script`, for a container that is handed `tree` with the test patch's files already put back.
    pub fn script_after_reset(&self, task: &Task, tree: &Tree) -> Result<String> {
        if let Some(script) = &task.eval_script {
            return Ok(script.clone());
        }
        let mut install = "";
        for name in PACKAGING_FILES {
            if tree.get(name)?.is_some() {
                install = self.install_line();
            }
        }
        Ok(steps(&self.spec, task, install, "", &command::line(&self.spec.command, &self.directives(task))))
    }
}

/// Whether a change to this file has no effect until the project is installed again.
pub fn is_build_input(path: &[u8]) -> bool {
    const SOURCES: [&str; 14] =
        ["c", "cc", "cpp", "cxx", "f", "f90", "h", "hpp", "pxd", "pxi", "pyx", "rs", "templ", "tp"];
    let name = path.rsplit_str("/").next().unwrap_or(path).to_str_lossy();
    let is_source = name.rsplit_once('.').is_some_and(|(_, extension)| SOURCES.contains(&extension));
    is_source || name == "meson.build" || PACKAGING_FILES.iter().any(|file| path == file.as_bytes())
}

/// How the install step is to be run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Install {
    Online,
    /// What the image has installed will do, if it cannot be redone faithfully.
    Offline,
    /// The patch changes what is built, so a build with other tools than the project asks for is better than none.
    OfflineAtAnyCost,
}

impl Install {
    /// Settings for pip, to try in turn. An isolated build needs its tools as files; failing that, they may be installed.
    fn attempts(self) -> &'static [&'static str] {
        // pip reads the 0 as "no isolation".
        const OFFLINE: [&str; 3] = [
            "PIP_NO_INDEX=1",
            "PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0 PIP_CHECK_BUILD_DEPENDENCIES=1",
            "PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0",
        ];
        match self {
            Self::Online => &[""],
            Self::Offline => &OFFLINE[..2],
            Self::OfflineAtAnyCost => &OFFLINE,
        }
    }
}

/// `eval_script` with its install step made to work offline and to say when it fails, and with the tests' exit status
/// recorded as the official harness records it.
pub fn for_container(eval_script: &str, base_commit: &str, install: Install, has_wheels: bool) -> String {
    static INSTALLS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(python[0-9.]* -m pip|pip[0-9.]*) install |^python[0-9.]* setup\.py "));
    static HERE_DOCUMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:^|[^<])<<-? *['"]?([A-Za-z_]\w*)"#));

    let wheels = if has_wheels { format!(" PIP_FIND_LINKS={WHEELS}") } else { String::new() };
    let attempt = |pip| format!("    {pip}{wheels} eval \"$1\" && return\n");
    let attempts: String = install.attempts().iter().map(attempt).collect();
    let mut text = format!("swegrade_install() {{\n{attempts}    echo; echo '{INSTALL_FAILED}'; return 1\n}}\n");
    let (mut delimiter, mut started, mut ended, mut continued) = (None, false, false, false);
    // With no paths, this would drop the commit that holds the image's set-up.
    let bare_checkout = format!("git checkout {base_commit}");
    for line in eval_script.split('\n') {
        let stands_alone = !std::mem::replace(&mut continued, line.ends_with('\\')) && !continued;
        let mut rewritten = None;
        if let Some(word) = delimiter {
            delimiter = Some(word).filter(|&word| word != line.trim_start_matches('\t'));
        } else if let Some(found) = HERE_DOCUMENT.captures(line) {
            delimiter = found.get(1).map(|word| word.as_str());
        } else if line.contains(END) && !std::mem::replace(&mut ended, true) {
            rewritten = Some(format!("test_status=$?\n{line}\necho \">>>>> Test Exit Code: $test_status\""));
        } else if line.trim_end() == bare_checkout {
            rewritten = Some(":".to_owned());
        } else if !started && stands_alone && INSTALLS.is_match(line) {
            rewritten = Some(format!("swegrade_install {}", quote(line)));
        } else {
            started |= line.contains(START);
        }
        text.extend([rewritten.as_deref().unwrap_or(line), "\n"]);
    }
    text
}

/// What a log says about the install step.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Installation {
    pub failed: bool,
    /// The requirements that pip could not find, in any attempt.
    pub unmet: BTreeSet<String>,
}

impl Installation {
    pub fn in_log(log: &str) -> Self {
        let before_tests = log.split(&format!(": '{START}'\n")).next().unwrap_or(log).lines();
        let unmet = |line: &str| Some(line.split_once("No matching distribution found for ")?.1.trim().to_owned());
        Self {
            failed: before_tests.clone().any(|line| line == INSTALL_FAILED),
            unmet: before_tests.filter_map(unmet).collect(),
        }
    }
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{dataset, testing};

    #[test]
    fn only_the_install_step_and_the_end_marker_of_an_official_script_change() {
        let Some(path) = testing::shared_data("swebench/verified.v5.parquet") else { return };
        let tasks = dataset::load(&testing::shared_store(), path.to_str().unwrap(), "test").unwrap().tasks;
        for task in tasks {
            assert_eq!(Environment::of(&task).unwrap().official_image(&task), task.image);
            let official = task.eval_script.unwrap();
            let ours = for_container(&official, &task.base_commit, Install::Offline, true);
            let gone: Vec<_> = official.lines().filter(|line| !ours.contains(&format!("\n{line}\n"))).collect();
            assert!(matches!(gone.len(), 1 | 2), "{}: {gone:?}", task.instance_id);
            assert!(gone.iter().all(|line| ours.contains(&format!("\nswegrade_install {}\n", quote(line)))));
            assert!(ours.contains(&task.test_patch), "{}", task.instance_id);
            assert_eq!(ours.matches("\ntest_status=$?\n").count(), 1);
        }
    }

    #[test]
    fn documents_continued_lines_and_the_tests_own_commands_are_left_alone() {
        let kept = format!("cat <<'E'\npip install a\n{END}\nE\npip install \\\n b\n: '{START}'\npip install c");
        let text = for_container(&format!("git checkout abc \n{kept}"), "abc", Install::Online, false);
        assert!(text.ends_with(&format!("}}\n:\n{kept}\n")), "{text}");
    }

    #[test]
    fn a_failed_install_counts_only_before_the_tests() {
        let failure = format!("ERROR: No matching distribution found for a>=1\n{INSTALL_FAILED}\n");
        let before = Installation::in_log(&format!("{failure}+ : '{START}'\n"));
        assert_eq!(before, Installation { failed: true, unmet: ["a>=1".to_owned()].into() });
        let after = Installation::in_log(&format!("+{INSTALL_FAILED}\n+ : '{START}'\n{failure}"));
        assert_eq!(after, Installation { failed: false, unmet: BTreeSet::new() });
    }
}
