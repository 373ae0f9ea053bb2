//! Running a task's tests with Python of ours beside them. That code is in `swegrade_probe/`.

mod source;

use std::collections::BTreeSet;

use crate::backend::{About, Adjusted, Adjustment, CommandRun, NOTE, Request};
use crate::base::hash::sha256;
use crate::base::{Error, Result};
use crate::family::{Patched, TestRun, Venue};
use crate::grade::LoadedTask;
use crate::judge::{Parser, TestFramework};
use crate::task::Fault;
use crate::tree::{File, Tree};

const PACKAGE: &str = "swegrade_probe";
/// Where `planted.py` lists the assertions that did not fail.
const DISARMED: &str = "/dev/shm/.swegrade-probe";
/// Where `reach.py` lists the functions that each test reaches.
const REACHED: &str = "/dev/shm/.swegrade-reached";

macro_rules! embedded {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("swegrade_probe/", $name, ".py")))),*] };
}
const MODULES: &[(&str, &str)] =
    embedded!("__init__", "choice", "on_pytest", "on_sympy", "on_unittest", "planted", "reach", "start");

/// What the probe is to do in one run.
#[derive(Clone, Default)]
pub struct Instructions {
    /// Run just these tests, by their names in the log. With none, all tests run. A [`NOTE`] can list places in this.
    pub only: Vec<String>,
    /// So many of those run before the others.
    pub urgent: usize,
    pub stop_at_failure: bool,
    /// For a tree whose functions are marked.
    pub records_reach: bool,
    /// Files whose test functions are made to fail as they end.
    pub plant_in: BTreeSet<String>,
}

/// Tests `tree` as the task's rules do, on a testbed that adds the probe to what it installs.
pub async fn test(
    loaded: &LoadedTask,
    tree: Tree,
    instructions: Instructions,
    at: Venue<'_>,
) -> Result<TestRun, Fault> {
    let on = Adjusted { inner: at.on, by: &Probe { framework: TestFramework::of(parser(loaded)?), instructions } };
    loaded.rules.test(&Patched::Tree(tree), Venue { on: &on, ..at }).await
}

pub fn parser(loaded: &LoadedTask) -> Result<Parser> {
    loaded.rules.parser().ok_or_else(|| Error::harness("the task's log is not read by a parser of ours"))
}

pub async fn gold_tree(loaded: &LoadedTask, at: Venue<'_>) -> Result<Tree, Fault> {
    Ok(loaded.rules.gold(at).await?.unwrap_or(Patched::GoldInImage).tree()?.clone())
}

struct Probe {
    framework: TestFramework,
    instructions: Instructions,
}

impl Adjustment for Probe {
    fn after_install(&self, run: &mut CommandRun, about: &About) -> Result<(), Fault> {
        Ok(add_probe(run, &about.site_packages(), self.framework, &self.instructions)?)
    }

    fn before_run(&self, mut request: Request) -> Result<Request, Fault> {
        request.collect.extend((!self.instructions.plant_in.is_empty()).then(|| DISARMED.to_owned()));
        request.collect.extend(self.instructions.records_reach.then(|| REACHED.to_owned()));
        Ok(request)
    }
}

/// The assertions that did not fail when a planted failure tried them.
pub fn disarmed(run: &TestRun) -> Vec<String> {
    written_to(DISARMED, run).lines().map(Into::into).collect()
}

pub fn reached(run: &TestRun) -> String {
    written_to(REACHED, run)
}

fn written_to(path: &str, run: &TestRun) -> String {
    run.execution.files.get(path).map(ToString::to_string).unwrap_or_default()
}

fn add_probe(guest: &mut CommandRun, site_packages: &str, runner: TestFramework, orders: &Instructions) -> Result<()> {
    let mut add = |path: &str, file| guest.installed.insert(format!("{site_packages}/{path}").into(), file);
    for &(name, text) in MODULES {
        add(&format!("{PACKAGE}/{name}.py"), File::regular(text));
    }
    add(&format!("{PACKAGE}/orders.py"), File::regular(orders_module(runner, orders)));
    if !orders.only.is_empty() && runner == TestFramework::Pytest {
        let plugins = guest.variables.entry("PYTEST_PLUGINS".into()).and_modify(|others| others.push(','));
        *plugins.or_default() += &format!("{PACKAGE}.on_pytest");
    } else if !orders.only.is_empty() {
        let line = format!("import os; 'SWEGRADE_PROBE' in os.environ and __import__('{PACKAGE}.start')\n");
        add(&format!("{PACKAGE}.pth"), File::regular(line));
        guest.variables.insert("SWEGRADE_PROBE".into(), "1".into());
    }
    for path in &orders.plant_in {
        if let Some(File { kind, content }) = guest.tree.get(path)? {
            guest.tree.set(path, Some(File { kind, content: source::with_failures(&content).into() }))?;
        }
    }
    Ok(())
}

/// A guest is given digests, so that it can tell whether to run a test that it has found but cannot read the lists.
fn orders_module(runner: TestFramework, orders: &Instructions) -> String {
    let Instructions { only, urgent, .. } = orders;
    let digest = |name: &str| sha256(name)[..16].to_owned();
    let stem = |name: &str| digest(name.split('[').next().and_then(|it| it.split(" - ").next()).unwrap_or(name));
    // Backwards, so that a name which is listed twice keeps its first place.
    let places: String =
        only.iter().enumerate().rev().map(|(at, name)| format!("'{}': {at}, ", digest(name))).collect();
    let stems: String = only.iter().map(|name| format!("'{}', ", stem(name))).collect();
    let [stop, reach] = [orders.stop_at_failure, orders.records_reach].map(|it| if it { "True" } else { "False" });
    format!(
        "RUNNER = '{}'\nPLACES = {{{places}}}\nSTEMS = [{stems}]\nURGENT = {urgent}\nNOTE = '/testbed/{NOTE}'\n\
         STOP_AT_FAILURE = {stop}\nRECORDS_REACH = {reach}\n",
        runner.name()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_orders_name_no_test() {
        let orders = Instructions { only: vec!["t.py::test_secret['\n]".into()], ..Instructions::default() };
        let module = orders_module(TestFramework::Pytest, &orders);
        assert!(!module.contains("secret") && module.lines().count() == 7, "{module}");
    }
}
