//! CPython's own tests of what the kernel implements, against `tests/guest/cpython_failures.txt`.

use std::collections::BTreeSet;

use super::*;
use crate::backend::wasm::runtime::{test_package, test_suite};

const QUICK_MODULES: &str = "os shutil tempfile time queue select thread sqlite ctypes";
const SLOW_MODULES: &str = "io signal threading subprocess socket asyncio";
/// The part of the slow modules that always runs.
const QUICK_PARTS: [(&str, &str); 6] = [
    ("io", r"\.CSignalsTest\."),
    ("signal", r"\.(Posix|Itimer|Siginterrupt|PendingSignals)Tests?\."),
    ("threading", r"\.(Barrier|Condition|Timer)Tests\."),
    ("subprocess", r"\.RunFuncTestCase\."),
    ("socket", r"\.(BasicTCPTest|BasicUDPTest|NonBlockingTCPTests|TestUnixDomain)\."),
    ("asyncio", r"\.test_sock_lowlevel\.Poll"),
];

fn guest_file(name: &str) -> String {
    fs_err::read_to_string(format!("{}/tests/guest/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The patterns listed for this version and module.
fn listed(python: u8, module: &str) -> Vec<regex::Regex> {
    let versions = ["*", &format!("3.{python}")];
    let text = guest_file("cpython_failures.txt");
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let applying = lines.filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [version, name, pattern] => (name == module && versions.contains(&version)).then_some(pattern),
        _ => panic!("malformed: {line}"),
    });
    applying.map(|pattern| regex::Regex::new(&format!(r"\b(?:{pattern})$")).unwrap()).collect()
}

/// Each way in which the outcome differs from the list, for the tests whose id matches `part`.
fn surprises(python: u8, module: &str, part: &str) -> Vec<String> {
    let name = if python > 9 && module == "sqlite" { "sqlite3" } else { module };
    let runner = guest_file("run_cpython_test.py");
    let mut job = job(python, &["python", "run.py", &format!("test.test_{name}"), part], &[("run.py", &runner)]);
    job.packages.push(test_suite(&shared_store(), job.runtime.python).unwrap());
    job.packages.extend(test_package(&shared_store(), job.runtime.python, &guest_file("helpers.toml"), &[]));
    (job.budget.ticks, job.budget.idle) = (2_000_000_000, Duration::from_secs(1 << 20));
    let WorkerReply { output, ending, gaps, .. } = run(&job);
    let output = output.to_string();
    let marked = |mark| output.lines().filter_map(move |line| line.strip_prefix(mark));
    let failed = BTreeSet::from_iter(marked("@@ failed ").filter_map(|line| Some(line.rsplit_once(' ')?.0)));
    let expected = listed(python, module);
    println!("3.{python} {module}: {}", marked("@@ summary ").next().unwrap_or(&output));

    let unlisted = failed.iter().filter(|test| !expected.iter().any(|pattern| pattern.is_match(test)));
    let stale = expected.iter().filter(|pattern| part.is_empty() && !failed.iter().any(|test| pattern.is_match(test)));
    let mut surprises: Vec<_> = unlisted.map(|test| format!("{test} fails")).collect();
    if !surprises.is_empty() {
        println!("{output}{gaps:?}");
    }
    surprises.extend(stale.map(|pattern| format!("{pattern} no longer fails")));
    surprises.extend(gaps.into_iter().filter(|gap| gap.contains("indirect call")));
    if ending != Ending::Exited(0) {
        surprises.push(format!("ended with {ending:?}"));
    }
    surprises.into_iter().map(|surprise| format!("3.{python} {module}: {surprise}")).collect()
}

fn check<'a>(parts: impl Iterator<Item = (&'a str, &'a str)>) {
    let runs = parts.flat_map(|(module, part)| PYTHONS.map(|python| (python, module, part)));
    let surprises: Vec<_> = runs.flat_map(|(python, module, part)| surprises(python, module, part)).collect();
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}

#[test]
fn only_the_listed_tests_fail() {
    check(QUICK_MODULES.split(' ').map(|module| (module, "")).chain(QUICK_PARTS));
}

/// `SWEGRADE_CPYTHON` may name other modules, with spaces between them.
#[test]
#[ignore = "takes minutes"]
fn only_the_listed_tests_of_the_slow_modules_fail() {
    check(std::env::var("SWEGRADE_CPYTHON").as_deref().unwrap_or(SLOW_MODULES).split(' ').map(|module| (module, "")));
}
