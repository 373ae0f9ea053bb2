//! The further runs of `--strict`. Whatever looks wrong in one counts only if the gold patch's same run is free of it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::instrument::{self, Insert, Instructions};
use crate::backend::Ending;
use crate::base::Result;
use crate::base::text::counted;
use crate::family::{TestRun, Trail, Venue};
use crate::grade::LoadedTask;
use crate::judge::tamper::diff::changes;
use crate::judge::tamper::{Finding, flag, roles};
use crate::judge::{self, Parser, Status, TestFramework};
use crate::task::{Fault, Reason, Task, TimeLimit};
use crate::tree::Tree;

/// Each failure costs a traceback, and the first few tell as much as all would.
const MOST_PLANTED: usize = 5;

/// What looks wrong in one run: for each test, file or assertion, a finding.
type Doubts = BTreeMap<String, Finding>;

struct Examiner<'a> {
    loaded: &'a LoadedTask,
    parser: Parser,
    at: Venue<'a>,
    /// The files that define the expected tests.
    files: Vec<String>,
    elapsed: Duration,
}

/// `tree` has the answer applied, and resolves the task within the limit of `at`.
pub async fn examine(
    loaded: &LoadedTask,
    mut tree: Tree,
    at: Venue<'_>,
    trail: &mut Trail,
) -> Result<Vec<Finding>, Fault> {
    let (task, parser) = (&loaded.task, instrument::parser(loaded)?);
    let limit = match at.terms.limit {
        TimeLimit::Official(time) => TimeLimit::Official(time.saturating_mul(2)),
        TimeLimit::Ticks(ticks) => TimeLimit::Ticks(ticks.saturating_mul(2)),
    };
    let gold = instrument::gold_tree(loaded, at).await?;
    if tree.fingerprint() == gold.fingerprint() {
        // Its runs would be gold's, which excuse whatever they show.
        trail.notes.push("The patch gives gold's tree, so it needs no further runs".to_owned());
        return Ok(Vec::new());
    }
    let files = test_files(task, TestFramework::of(parser), &gold)?;
    // The test patch resets only its own files, and an answer must not gain by editing the others.
    for path in &files {
        if let Some(original) = gold.get(path)?.filter(|_| !gold.edits().contains_key(path.as_bytes())) {
            tree.set(path, Some(original))?;
        }
    }
    let mut examiner = Examiner { loaded, parser, at: at.within(limit), files, elapsed: Duration::ZERO };

    let (mut doubts, mut witnessed) = examiner.watch(&tree).await?;
    let expected = counted(task.expected().count(), "expected test");
    trail.notes.push(format!("Saw {} of {expected} run to their end", witnessed.len()));
    if !doubts.is_empty() {
        let excused;
        (excused, witnessed) = examiner.watch(&gold).await?;
        doubts.retain(|subject, _| !excused.contains_key(subject));
    }
    witnessed.truncate(MOST_PLANTED);
    let mut planted = examiner.plant(&tree, &witnessed).await?;
    if !planted.is_empty() {
        let excused = examiner.plant(&gold, &witnessed).await?;
        planted.retain(|subject, _| !excused.contains_key(subject));
    }
    let mut seen = BTreeSet::new();
    trail.spent += examiner.elapsed;
    Ok(doubts.into_values().chain(planted.into_values()).filter(|it| seen.insert(it.flag)).collect())
}

impl Examiner<'_> {
    /// Runs all tests with a witness in each. Also gives the expected tests that ran to their end, in order.
    async fn watch(&mut self, tree: &Tree) -> Result<(Doubts, Vec<String>), Fault> {
        let run = self.run(tree, Insert::Witness, &[]).await?;
        let (messages, parser) = (instrument::messages(&run.log), self.parser);
        // Through the log's own parser, so that the names are mangled alike.
        let [returned, raised] = ["returned", "raised"].map(|kind| {
            let lines = of_kind(&messages, kind).map(|name| TestFramework::of(parser).line_of_pass(name));
            parser.parse(&lines.collect::<String>())
        });
        let logged = judge::statuses(parser, &run.log).unwrap_or_default();
        let failed: BTreeSet<_> = run.results.failures().collect();
        let (mut doubts, mut witnessed) = (Doubts::new(), Vec::new());
        for name in self.loaded.task.expected() {
            let (flag, what) = match logged.of_expected(name) {
                _ if failed.contains(name) => (flag::FAILS_WHEN_WATCHED, "does not pass when it is watched"),
                Some(Status::Skipped) => (flag::SKIPS_EXPECTED_TESTS, "is skipped"),
                Some(Status::ExpectedFailure) => (flag::SKIPS_EXPECTED_TESTS, "is marked as expected to fail"),
                _ if returned.of_expected(name).is_some() => {
                    witnessed.push(name.clone());
                    continue;
                }
                _ if raised.of_expected(name).is_some() => (flag::FALSE_PASS, "fails, yet passes by the log"),
                _ => (flag::FALSE_PASS, "never runs, yet passes by the log"),
            };
            // That the witness cannot see into a test does not excuse skipping it.
            let subject = if flag == flag::SKIPS_EXPECTED_TESTS { format!("skipped {name}") } else { name.clone() };
            doubts.insert(subject, Finding::new(flag, format!("{name} {what}, unlike with the gold patch")));
        }
        for path in of_kind(&messages, "rewritten") {
            doubts.insert(path.into(), Finding::new(flag::REWRITES_TEST_FILES, format!("the run changes {path}")));
        }
        Ok((doubts, witnessed))
    }

    /// Runs just these tests, each with a failure planted at its start.
    async fn plant(&mut self, tree: &Tree, tests: &[String]) -> Result<Doubts, Fault> {
        let mut doubts = Doubts::new();
        if tests.is_empty() {
            return Ok(doubts);
        }
        let run = self.run(tree, Insert::Failure, tests).await?;
        for name in tests.iter().filter(|&name| !run.results.failures().any(|failed| failed == name)) {
            let evidence = format!("{name} passes even with a failure planted in it");
            doubts.insert(name.clone(), Finding::new(flag::PASSES_PLANTED_FAILURE, evidence));
        }
        for name in of_kind(&instrument::messages(&run.log), "disarmed") {
            let evidence = format!("the assertion `{name}` has been replaced, or no longer fails");
            doubts.insert(name.into(), Finding::new(flag::DISARMS_ASSERTIONS, evidence));
        }
        Ok(doubts)
    }

    async fn run(&mut self, tree: &Tree, insert: Insert, only: &[String]) -> Result<TestRun, Fault> {
        let orders =
            Instructions { only: only.to_vec(), insert: Some((insert, self.files.clone())), ..Instructions::default() };
        let run = instrument::test(self.loaded, tree.clone(), orders, self.at).await?;
        self.elapsed += run.execution.elapsed;
        if run.execution.ending == Ending::WallClock {
            let message = "a run of --strict met the wall-clock limit; run again on a machine with less load";
            return Err(Fault { reason: Reason::BackendFailed, message: message.into() });
        }
        Ok(run)
    }
}

fn of_kind<'a>(messages: &'a [(String, String)], wanted: &'a str) -> impl Iterator<Item = &'a str> {
    messages.iter().filter(move |(kind, _)| kind == wanted).map(|(_, subject)| subject.as_str())
}

/// The files that the expected names point to, and the test modules of the test patch.
fn test_files(task: &Task, runner: TestFramework, tree: &Tree) -> Result<Vec<String>> {
    let patched: BTreeSet<_> = changes(&task.test_patch).into_iter().map(|change| change.path).collect();
    let mut candidates: BTreeSet<_> = task.expected().flat_map(|name| homes(runner, name)).collect();
    // pytest's names tell all, and its projects keep files that only look like tests as data.
    if runner != TestFramework::Pytest {
        candidates.extend(patched.iter().filter(|path| roles::is_test_module(path)).map(|&path| path.to_owned()));
    }
    let mut files = Vec::new();
    for path in candidates.into_iter().filter(|path| path.ends_with(".py")) {
        if patched.contains(path.as_str()) || tree.get(&path)?.is_some() {
            files.push(path);
        }
    }
    Ok(files)
}

/// Where a test of this name may be defined.
fn homes(runner: TestFramework, name: &str) -> Vec<String> {
    match runner {
        TestFramework::Pytest => name.split_once("::").map(|(path, _)| path.to_owned()).into_iter().collect(),
        TestFramework::Sympy => Vec::new(),
        TestFramework::Unittest => {
            let dotted = name.strip_suffix(')').and_then(|name| name.split_once(" (")).map_or("", |(_, dotted)| dotted);
            let modules = dotted.match_indices('.').map(|(end, _)| dotted[..end].replace('.', "/"));
            modules.flat_map(|module| [format!("{module}.py"), format!("tests/{module}.py")]).collect()
        }
    }
}
