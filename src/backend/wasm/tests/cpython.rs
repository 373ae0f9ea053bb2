//! CPython's own tests of what the kernel implements, against `tests/guest/cpython_failures.txt`.

use std::collections::BTreeSet;

use super::*;

const MODULES: [&str; 8] = ["os", "shutil", "tempfile", "time", "queue", "select", "thread", "sqlite"];
const RUNNER: &str = include_str!("../../../../tests/guest/run_cpython_test.py");
const EXPECTED: &str = include_str!("../../../../tests/guest/cpython_failures.txt");

/// The patterns listed under `outcome` for this version and module.
fn listed(outcome: &str, python: u8, module: &str) -> Vec<&'static str> {
    let versions = ["*", &format!("3.{python}")];
    let lines = EXPECTED.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let applying = lines.filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [kind @ ("fails" | "hangs"), version, name, pattern] => {
            (kind == outcome && name == module && versions.contains(&version)).then_some(pattern)
        }
        _ => panic!("malformed: {line}"),
    });
    applying.collect()
}

/// Each way in which the module's outcome differs from the list.
fn surprises(python: u8, module: &str) -> Vec<String> {
    let name = if (python, module) == (11, "sqlite") { "sqlite3" } else { module };
    let test = format!("test.test_{name}");
    let command = [vec!["python", "run.py", &test], listed("hangs", python, module)].concat();
    let mut job = job(python, &command, &[("run.py", RUNNER)]);
    job.packages.push(crate::runtime::test_suite(&shared_store(), job.runtime.python).unwrap());
    job.budget.ticks = 300_000_000;
    let Finished { output, ending, gaps, .. } = run(&job);
    let output = output.to_string();
    let marked = |mark| output.lines().filter_map(move |line| line.strip_prefix(mark));
    let failed = BTreeSet::from_iter(marked("@@ failed "));
    let at_end = |pattern| regex::Regex::new(&format!(r"\b(?:{pattern})$")).unwrap();
    let expected: Vec<_> = listed("fails", python, module).into_iter().map(at_end).collect();
    println!("3.{python} {module}: {}", marked("@@ summary ").next().unwrap_or(&output));

    let unlisted = failed.iter().filter(|test| !expected.iter().any(|pattern| pattern.is_match(test)));
    let stale = expected.iter().filter(|pattern| !failed.iter().any(|test| pattern.is_match(test)));
    let mut surprises: Vec<_> = unlisted.map(|test| format!("{test} fails")).collect();
    if !surprises.is_empty() {
        println!("{output}");
    }
    surprises.extend(stale.map(|pattern| format!("{pattern} no longer fails")));
    surprises.extend(gaps.into_iter().filter(|gap| gap.contains("indirect call")));
    if ending != Ending::Exited(0) {
        surprises.push(format!("ended with {ending:?}"));
    }
    surprises.into_iter().map(|surprise| format!("3.{python} {module}: {surprise}")).collect()
}

#[test]
fn only_the_listed_tests_fail() {
    let runs = [9, 11].into_iter().flat_map(|python| MODULES.map(|module| (python, module)));
    let surprises: Vec<_> = runs.flat_map(|(python, module)| surprises(python, module)).collect();
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}
