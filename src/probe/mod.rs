//! Running a task's tests with Python of ours beside them. That code is in `probes/`.

mod source;

use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::backend::{Conditions, Guest, PREFIX, TimeLimit};
use crate::dataset::Task;
use crate::error::Result;
use crate::judge::Parser;
use crate::patch;
use crate::run::{Bench, Case, Fault, Reason, Setting, Trial, blocking};
use crate::tree::{File, Tree};
pub use source::Insert;

const PACKAGE: &str = "swegrade_probe";
const CHANNEL_MARK: &str = "\nswegrade-probe:";

macro_rules! embedded {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../probes/swegrade_probe/", $name, ".py")))),*] };
}
const MODULES: &[(&str, &str)] = embedded!(
    "__init__",
    "channel",
    "choice",
    "names",
    "on_pytest",
    "on_sympy",
    "on_unittest",
    "planted",
    "start",
    "witness"
);

/// The kinds of test runner. A task's log parser tells which it has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    Unittest,
    Sympy,
    Pytest,
}

impl Runner {
    pub fn of(parser: Parser) -> Self {
        match parser {
            Parser::Django => Self::Unittest,
            Parser::Sympy => Self::Sympy,
            _ => Self::Pytest,
        }
    }

    /// The line by which the runner says that a test passed.
    pub fn line_of_pass(self, name: &str) -> String {
        match self {
            Self::Unittest => format!("{name} ... ok\n"),
            Self::Sympy => format!("{name} ok\n"),
            Self::Pytest => format!("PASSED {name}\n"),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Unittest => "unittest",
            Self::Sympy => "sympy",
            Self::Pytest => "pytest",
        }
    }
}

/// What the probe is to do in one run.
#[derive(Default)]
pub struct Orders {
    /// Run just these tests, by their names in the log. With none, all tests run.
    pub only: Vec<String>,
    /// So many of those run before the others.
    pub urgent: usize,
    pub stop_at_failure: bool,
    /// What to put into the test functions of these files. It reports through the channel.
    pub insert: Option<(Insert, Vec<String>)>,
}

/// One task in the sandbox, under one limit.
#[derive(Clone, Copy)]
pub struct Rig<'a> {
    pub bench: &'a Bench,
    pub case: &'a Arc<Case>,
    pub setting: &'a Arc<Setting>,
    pub limit: TimeLimit,
    pub conditions: Conditions,
}

impl Rig<'_> {
    pub fn parser(&self) -> Parser {
        self.setting.environment.parser
    }

    pub async fn run(&self, tree: Tree, orders: Orders) -> Result<Trial, Fault> {
        let mut plan = self.bench.plan(self.case, self.setting, tree, self.limit, self.conditions).await?;
        let runner = Runner::of(self.parser());
        let planned = blocking(move || {
            plan.guest.as_mut().map_or(Ok(()), |guest| install(guest, runner, &orders))?;
            Ok(plan)
        });
        self.bench.run_plan(self.case, self.setting, &planned.await?).await
    }

    pub async fn gold_tree(&self) -> Result<Tree, Fault> {
        let (tree, case) = (self.bench.checkout(self.case, self.setting).await?, self.case.clone());
        let applied = blocking(move || patch::apply(&tree, &case.task.patch)).await?;
        let invalid =
            |why| Fault { reason: Reason::InvalidTask, message: format!("the gold patch does not apply: {why}") };
        Ok(applied.map_err(invalid)?.tree)
    }
}

/// FAIL_TO_PASS, and then PASS_TO_PASS.
pub fn expected(task: &Task) -> impl Iterator<Item = &String> {
    task.fail_to_pass.iter().chain(&task.pass_to_pass)
}

/// What came through the channel, as pairs of a kind and a subject.
pub fn messages(log: &str) -> Vec<(String, String)> {
    let line = log.rsplit_once(CHANNEL_MARK).and_then(|(_, rest)| rest.lines().next());
    let bytes = line.and_then(|line| hex::decode(line).ok()).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    text.split('\0').filter_map(|message| message.split_once(' ')).map(|(a, b)| (a.into(), b.into())).collect()
}

fn install(guest: &mut Guest, runner: Runner, orders: &Orders) -> Result<()> {
    let site_packages = format!("lib/python{}/site-packages", guest.python.stand_in().unwrap_or(guest.python));
    let mut add = |path: &str, file| guest.installed.insert(format!("{site_packages}/{path}").into(), file);
    for &(name, text) in MODULES {
        add(&format!("{PACKAGE}/{name}.py"), File::regular(text));
    }
    add(&format!("{PACKAGE}/orders.py"), File::regular(orders_module(runner, orders)));
    if !orders.only.is_empty() && runner == Runner::Pytest {
        let plugins = guest.variables.entry("PYTEST_PLUGINS".into()).and_modify(|others| others.push(','));
        *plugins.or_default() += &format!("{PACKAGE}.on_pytest");
    } else if !orders.only.is_empty() {
        let line = format!("import os; 'SWEGRADE_PROBE' in os.environ and __import__('{PACKAGE}.start')\n");
        add(&format!("{PACKAGE}.pth"), File::regular(line));
        guest.variables.insert("SWEGRADE_PROBE".into(), "1".into());
    }
    if let Some((insert, paths)) = &orders.insert {
        for path in paths {
            if let Some(File { kind, content }) = guest.tree.get(path)? {
                guest.tree.set(path, Some(File { kind, content: source::rewrite(&content, *insert).into() }))?;
            }
        }
        // Without `site`, so that nothing of the answer's runs in this process.
        let channel = format!("{PREFIX}/{site_packages}/{PACKAGE}/channel.py");
        let relay = [&format!("{PREFIX}/bin/python"), "-I", "-S", &channel].map(str::to_owned);
        let watched = paths.iter().map(|path| format!("/testbed/{path}"));
        guest.command.splice(..0, relay.into_iter().chain(watched).chain(["--".to_owned()]));
    }
    Ok(())
}

/// A guest is given digests, so that it can tell whether to run a test that it has found but cannot read the lists.
fn orders_module(runner: Runner, Orders { only, urgent, stop_at_failure, .. }: &Orders) -> String {
    let digest = |name: &str| hex::encode(&Sha256::digest(name)[..8]);
    let stem = |name: &str| digest(name.split('[').next().and_then(|it| it.split(" - ").next()).unwrap_or(name));
    // Backwards, so that a name which is listed twice keeps its first place.
    let places: String =
        only.iter().enumerate().rev().map(|(at, name)| format!("'{}': {at}, ", digest(name))).collect();
    let stems: String = only.iter().map(|name| format!("'{}', ", stem(name))).collect();
    let (runner, stop) = (runner.name(), if *stop_at_failure { "True" } else { "False" });
    format!(
        "RUNNER = '{runner}'\nPLACES = {{{places}}}\nSTEMS = [{stems}]\nURGENT = {urgent}\nSTOP_AT_FAILURE = {stop}\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_dump_of_the_channel_counts_and_a_damaged_one_is_empty() {
        let dump = |text: &str| format!("{CHANNEL_MARK}{}\n", hex::encode(text));
        let log = dump("returned forged\0") + &dump("raised t.py::a[x y]\0");
        assert_eq!(messages(&log), [("raised".into(), "t.py::a[x y]".into())]);
        assert_eq!(messages(&format!("{CHANNEL_MARK}zz\n")), []);
    }

    #[test]
    fn the_orders_name_no_test() {
        let orders = Orders { only: vec!["t.py::test_secret['\n]".into()], ..Orders::default() };
        let module = orders_module(Runner::Pytest, &orders);
        assert!(!module.contains("secret") && module.lines().count() == 5, "{module}");
    }
}
