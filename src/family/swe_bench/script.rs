//! `eval.sh`: the steps that grade a task in its image, and what a container with no network needs changed in them.

use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::Regex;

use crate::base::Result;
use crate::env::Environment;
use crate::env::command::{self, quote};
use crate::family::InstallStep;
use crate::judge::{END, START};
use crate::task::Task;
use crate::tree::Tree;

const ACTIVATE: &str = "source /opt/miniconda3/bin/activate\nconda activate testbed";
const INSTALL_FAILED: &str = ">>>>> Install Failed";
/// Where a container is given the releases that its install step may want.
pub const WHEELS: &str = "/.swegrade/wheels";
const PACKAGING_FILES: [&str; 3] = ["setup.py", "setup.cfg", "pyproject.toml"];

/// Does the same as the official script.
pub fn eval_script(environment: &Environment, task: &Task) -> String {
    let commit = quote(&task.base_commit);
    // One path at a time, since git restores nothing if the commit lacks any of them.
    let restore = |[old, _]: [&str; 2]| format!("git checkout {commit} -- {0} || rm -f -- {0}\n", quote(old));
    let reset: String = command::paths(&task.test_patch).map(restore).collect();
    steps(environment, task, environment.install_line(), &reset)
}

fn steps(environment: &Environment, task: &Task, install: &str, reset: &str) -> String {
    let spec = &environment.spec;
    let test_command = command::line(&spec.command, &environment.directives(task));
    let exports = spec.variables.iter().map(|(name, value)| format!("export {name}={}", quote(value)));
    let preparation: String = spec.prepare.iter().cloned().chain(exports).map(|line| line + "\n").collect();
    let mut delimiter = "EOF_114329324912".to_owned();
    while task.test_patch.contains(&delimiter) {
        delimiter.push('_');
    }
    let test_patch = &task.test_patch;
    // Where the bug is a patch, the tests are in the tree and the project is installed only once.
    let steps = format!("{install}\n{reset}git apply -v - <<'{delimiter}'\n{test_patch}\n{delimiter}\n");
    let steps = if task.bug.is_empty() { &steps } else { "" };
    format!(
        "#!/bin/bash\nset -uxo pipefail\n{ACTIVATE}\ncd /testbed\n{preparation}\
         git config --global --add safe.directory /testbed\n{steps}\
         : '{START}'\n{test_command}\n: '{END}'\n{reset}"
    )
}

/// As `eval_script`, for a container that is handed `tree` with the test patch's files already put back.
pub fn after_reset(environment: &Environment, task: &Task, tree: &Tree) -> Result<String> {
    let mut install = "";
    for name in PACKAGING_FILES {
        if tree.get(name)?.is_some() {
            install = environment.install_line();
        }
    }
    Ok(steps(environment, task, install, ""))
}

/// What a log says about the install step.
pub fn install_step(log: &str, is_needed: bool) -> InstallStep {
    let before_tests = log.split(&format!(": '{START}'\n")).next().unwrap_or(log).lines();
    let unmet = |line: &str| Some(line.split_once("No matching distribution found for ")?.1.trim().to_owned());
    let failed = before_tests.clone().any(|line| line == INSTALL_FAILED);
    InstallStep { failed, unmet: before_tests.filter_map(unmet).collect(), is_needed }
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
pub fn for_container(
    eval_script: &str,
    base_commit: &str,
    install: Install,
    has_wheels: bool,
    before_tests: &str,
) -> String {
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
        } else if line.contains(START) && !std::mem::replace(&mut started, true) && stands_alone {
            text += before_tests;
        }
        text.extend([rewritten.as_deref().unwrap_or(line), "\n"]);
    }
    text
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::dev;

    #[test]
    fn only_the_install_step_and_the_end_marker_of_an_official_script_change() {
        let Some(tasks) = dev::shared_tasks("swebench/verified.v5.parquet") else { return };
        for task in tasks {
            assert_eq!(crate::backend::image::official_name(&task, &Environment::of(&task).unwrap()), task.image);
            let official = task.eval_script.unwrap();
            let ours = for_container(&official, &task.base_commit, Install::Offline, true, "");
            let gone: Vec<_> = official.lines().filter(|line| !ours.contains(&format!("\n{line}\n"))).collect();
            assert!(matches!(gone.len(), 1 | 2), "{}: {gone:?}", task.instance_id);
            assert!(gone.iter().all(|line| ours.contains(&format!("\nswegrade_install {}\n", quote(line)))));
            assert!(ours.contains(&task.test_patch), "{}", task.instance_id);
            assert_eq!(ours.matches("\ntest_status=$?\n").count(), 1);
        }
    }

    #[test]
    fn the_table_gives_every_official_task_its_official_script_lines() {
        let Some(tasks) = dev::official_tasks() else { return };
        assert_eq!(tasks.len(), 800);
        for task in tasks {
            let classic = Task { eval_script: None, log_parser: None, ..task.clone() };
            let environment = Environment::of(&classic).unwrap();
            assert!(environment.parser == Environment::of(&task).unwrap().parser, "{}", task.instance_id);
            let (ours, official) = (eval_script(&environment, &classic), task.eval_script.unwrap());
            let test_line = |script: &str| {
                shlex::split(script.split_once("Start Test Output'\n").unwrap().1.lines().next().unwrap()).unwrap()
            };
            assert_eq!(test_line(&ours), test_line(&official), "{}", task.instance_id);
            for line in ours.split_once("git apply").unwrap().0.lines().filter(|line| !line.starts_with("git checkout"))
            {
                assert!(official.lines().any(|known| known == line), "{}: {line}", task.instance_id);
            }
        }
    }

    #[test]
    fn documents_continued_lines_and_the_tests_own_commands_are_left_alone() {
        let kept = format!("cat <<'E'\npip install a\n{END}\nE\npip install \\\n b\n: '{START}'\npip install c");
        let text = for_container(&format!("git checkout abc \n{kept}"), "abc", Install::Online, false, "");
        assert!(text.ends_with(&format!("}}\n:\n{kept}\n")), "{text}");
    }

    #[test]
    fn a_failed_install_counts_only_before_the_tests() {
        let failure = format!("ERROR: No matching distribution found for a>=1\n{INSTALL_FAILED}\n");
        let before = install_step(&format!("{failure}+ : '{START}'\n"), false);
        assert_eq!(before, InstallStep { failed: true, unmet: ["a>=1".to_owned()].into(), is_needed: false });
        let after = install_step(&format!("+{INSTALL_FAILED}\n+ : '{START}'\n{failure}"), false);
        assert_eq!(after, InstallStep { failed: false, unmet: BTreeSet::new(), is_needed: false });
    }
}
