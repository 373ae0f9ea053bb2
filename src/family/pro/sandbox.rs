//! Testing an answer with no container. Pro's scripts need bash, so a table says what the known ones do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::time::Duration;

use bstr::ByteSlice;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::ProTask;
use super::container::rule;
use crate::backend::{About, CommandRun, PREFIX, Work};
use crate::base::hash::sha256;
use crate::base::{Context, Error, Result, blocking};
use crate::family::swe_bench::with_test_patch;
use crate::family::{TestRun, Venue};
use crate::patch::{self, Method};
use crate::task::{Conditions, Fault, Reason, StatedEnvironment, Task, Terms, TimeLimit};
use crate::tree::{File, Tree};

const TABLE: &str = include_str!("ansible.toml");
const FORKED_TESTS: &str = include_str!("forked_tests.py");
/// A guest has one stream of output, so what was written to stderr follows this line.
const STDERR_FOLLOWS: &str = ">>>>> Standard error";
const PARSER_LIMIT: TimeLimit = TimeLimit::Official(Duration::from_secs(600));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    repo: String,
    missing_modules: BTreeSet<String>,
    runner: Vec<Runner>,
    /// Oldest first.
    period: Vec<Period>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Runner {
    /// The first 16 digits of each script's SHA-256.
    scripts: Vec<String>,
    command: String,
    /// The command is run once for each selected file, and not once for all.
    each_file: bool,
    /// The folder outside which nothing that is selected runs.
    only: String,
    /// Pins that replace the period's.
    packages: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Period {
    since: String,
    packages: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Recipe {
    python: String,
    packages: Vec<String>,
    missing_modules: BTreeSet<String>,
    command: String,
    /// The arguments of each run of the command.
    runs: Vec<Vec<String>>,
    /// So that a change to the plugin calibrates the tasks again.
    plugin_sha256: String,
}

impl Recipe {
    /// `build` is the text of the task's build files. An error is a clause that says why the sandbox is of no use.
    pub(super) fn find(task: &Task, selection: &[String], script: &str, build: &str) -> Result<Self, String> {
        static PARSED: LazyLock<Table> = LazyLock::new(|| toml::from_str(TABLE).expect("the table is a constant"));
        static PYTHON: LazyLock<Regex> = LazyLock::new(|| pattern(r"python:?(3\.\d+)"));
        static DAY: LazyLock<Regex> = LazyLock::new(|| pattern(r"pypi-timemachine (\d{4}-\d\d-\d\d)"));

        if !task.repo.eq_ignore_ascii_case(&PARSED.repo) {
            return Err(format!("the sandbox has no environment for {}", task.repo));
        }
        let digest = sha256(script)[..16].to_owned();
        let runner = PARSED.runner.iter().find(|runner| runner.scripts.contains(&digest));
        let runner = runner.ok_or("its run_script.sh needs bash, and is not one whose meaning the sandbox knows")?;
        let stated = |pattern: &Regex| Some(pattern.captures(build)?[1].to_owned());
        let (python, day) = stated(&PYTHON).zip(stated(&DAY)).ok_or("its build files name no Python or no day")?;
        let period = PARSED.period.iter().rfind(|period| period.since <= day);
        let period = period.ok_or_else(|| format!("the sandbox has no packages of {day}"))?;
        if task.test_patch.trim().is_empty() || task.patch.trim().is_empty() {
            return Err("the record lacks the `patch` or the `test_patch` that the sandbox needs".to_owned());
        }
        let named = |pin: &String| (pin.split("==").next().unwrap_or_default().to_owned(), pin.clone());
        let packages: BTreeMap<_, _> = period.packages.iter().chain(&runner.packages).map(named).collect();
        Ok(Self {
            python,
            packages: packages.into_values().collect(),
            missing_modules: PARSED.missing_modules.clone(),
            command: runner.command.clone(),
            runs: runner.runs(selection),
            plugin_sha256: sha256(FORKED_TESTS)[..16].to_owned(),
        })
    }

    pub(super) fn environment(&self) -> StatedEnvironment {
        let Self { python, packages, command: test_command, .. } = self.clone();
        StatedEnvironment { python, packages, test_command, ..Default::default() }
    }
}

impl Runner {
    fn runs(&self, selection: &[String]) -> Vec<Vec<String>> {
        if !self.each_file {
            return vec![selection.to_vec()];
        }
        let mut seen = BTreeSet::new();
        let files = selection.iter().filter_map(|selected| selected.split("::").next());
        files.filter(|file| file.starts_with(&self.only) && seen.insert(*file)).map(|it| vec![it.to_owned()]).collect()
    }
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant")
}

pub async fn apply(tree: Tree, diff: bstr::BString, most_bytes: u64) -> Result<Tree, Fault> {
    let why = match blocking(move || patch::apply_within(&tree, &diff, most_bytes)).await? {
        Ok(applied) if applied.method == Method::GitApply => return Ok(applied.tree),
        Ok(applied) => format!("Pro tries only `git apply`, and it needs `{}`", applied.method),
        Err(why) => why.to_string(),
    };
    Err(Fault::new(Reason::PatchDidNotApply, format!("the patch does not apply: {why}")))
}

impl ProTask {
    /// Puts the hidden tests into `tree`, runs the selected ones, and has the task's own parser read their output.
    pub(super) async fn test_by_recipe(&self, tree: &Tree, at: Venue<'_>) -> Result<TestRun, Fault> {
        let tree = with_test_patch(&self.task, tree.clone(), Reason::BlocksTestPatch).await?;
        // Nothing is installed again after the patch, so the packages are those of the base commit.
        let tests = self.tests_run(at.on.install(tree.pristine()).await?, &tree, at.on.about())?;
        let mut execution = at.run(Work::Command(tests.clone()), Vec::new()).await?;
        let terms = Terms { limit: PARSER_LIMIT, conditions: Conditions::default(), ..at.terms };
        let parser = Work::Command(self.parser_run(tests, &execution.output)?);
        let parsed = Venue { terms, ..at }.run(parser, Vec::new()).await?;
        execution.elapsed += parsed.elapsed;
        let log = execution.output.to_string();
        Ok(TestRun::new(execution, log, Ok(rule(&self.task, &parsed.output.to_str_lossy()))))
    }

    /// `guest` has the base commit installed, and `tree` has the answer and the hidden tests.
    fn tests_run(&self, mut guest: CommandRun, tree: &Tree, about: &About) -> Result<CommandRun> {
        let scripts = self.scripts()?;
        let recipe = scripts.recipe.as_ref().map_err(Error::harness)?;
        for (path, file) in tree.edits() {
            guest.tree.set(path, file.clone())?;
        }
        guest.missing_modules.extend(recipe.missing_modules.iter().cloned());
        let plugin = format!("{}/forked_tests.py", about.site_packages());
        guest.installed.insert(plugin.into(), File::regular(FORKED_TESTS));
        let assignments = scripts.exports.iter().filter_map(|rest| shlex::split(rest)).flatten();
        guest.variables = assignments
            .filter_map(|word| word.split_once('=').map(|(name, value)| (name.into(), value.into())))
            .collect();

        let mut text = ": >/tmp/stderr.log\n".to_owned();
        for arguments in &recipe.runs {
            let arguments = shlex::try_join(arguments.iter().map(String::as_str)).context("quoting a test's name")?;
            text += &format!("{} {arguments} 2>>/tmp/stderr.log\n", recipe.command);
        }
        guest.command = shell(format!("{text}echo '{STDERR_FOLLOWS}'\ncat /tmp/stderr.log\n"));
        Ok(guest)
    }

    /// A guest that gives the tests' `output` to the task's own parser, out of the answer's reach.
    fn parser_run(&self, tests: CommandRun, output: &[u8]) -> Result<CommandRun> {
        let ([stdout, stderr], parser) = (official_logs(output), self.scripts()?.parser.as_bytes().to_vec());
        let files = [("parser.py", parser), ("stdout.log", stdout), ("stderr.log", stderr)];
        let installed = files.map(|(name, content)| (format!("workspace/{name}").into(), File::regular(content)));
        let parse = "python parser.py stdout.log stderr.log /tmp/output.json >/dev/null 2>&1";
        Ok(CommandRun {
            tree: tests.tree.pristine(),
            packages: Vec::new(),
            installed: installed.into(),
            variables: BTreeMap::new(),
            command: shell(format!("cd {PREFIX}/workspace; {parse}; cat /tmp/output.json")),
            ..tests
        })
    }
}

/// Standard output and error. A test's name may hold the path of the tree, which is elsewhere in Pro's images.
fn official_logs(output: &[u8]) -> [Vec<u8>; 2] {
    let (stdout, stderr) = output.rsplit_once_str(&format!("{STDERR_FOLLOWS}\n")).unwrap_or((output, b""));
    [stdout, stderr].map(|log| log.replace("/testbed/", "/app/"))
}

fn shell(text: String) -> Vec<String> {
    vec!["/bin/sh".to_owned(), "-c".to_owned(), text]
}

#[test]
fn the_parser_sees_the_tree_where_the_image_has_it() {
    let output = format!("test_read[/testbed/a.yml] PASSED\n{STDERR_FOLLOWS}\nwarning\n");
    assert_eq!(official_logs(output.as_bytes()), [&b"test_read[/app/a.yml] PASSED\n"[..], b"warning\n"]);
}
