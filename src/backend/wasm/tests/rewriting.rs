//! When pytest gets a clean guest's rewriting of a test file, and when it must do its own.

use super::*;
use crate::backend::wasm::install::package;

const PYTEST: [&str; 6] =
    ["exceptiongroup==1.2.2", "iniconfig==2.0.0", "packaging==24.1", "pluggy==1.5.0", "pytest==7.4.4", "tomli==2.0.2"];
/// pytest saves what it has rewritten itself.
const TESTS: &str = "import glob
def test_fails(): assert 1 + 1 == len('abc')
def test_passes(): assert print('own:', bool(glob.glob('__pycache__/test_it*'))) is None
";

fn output_with(python: u8, files: &[(&str, &str)]) -> String {
    let mut job = job(python, &["python", "-m", "pytest", "-s"], &[&[("test_it.py", TESTS)], files].concat());
    job.packages = PYTEST.map(|pin| package(&shared_store(), pin).unwrap()).into();
    run(&job).output.to_string()
}

#[track_caller]
fn assert_has(output: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| output.contains(part)), "{output}");
}

#[test]
fn an_unchanged_rewriter_is_spared_its_work() {
    for python in PYTHONS {
        assert_has(&output_with(python, &[]), &["own: False", "where 3 = len('abc')", "test_it.py:2: AssertionError"]);
    }
}

#[test]
fn a_changed_rewriter_does_its_own() {
    let start = "from _pytest.assertion import rewrite\n";
    for change in [
        "rewrite.AssertionRewriter.visit_Assert = lambda self, node: [node]",
        "rewrite.rewrite_asserts.__code__ = (lambda *_: None).__code__",
    ] {
        let output = output_with(9, &[("conftest.py", &format!("{start}{change}"))]);
        assert!(output.contains("own: True") && !output.contains("where 3"), "{output}");
    }
}

#[test]
fn so_does_one_that_has_another_setting_or_something_to_say() {
    let hook = "def pytest_assertion_pass(lineno): print('passed line', lineno)";
    let files = [("pytest.ini", "[pytest]\nenable_assertion_pass_hook = true"), ("conftest.py", hook)];
    assert_has(&output_with(9, &files), &["own: True", "passed line 3"]);
    assert_has(&output_with(9, &[("test_odd.py", "def test(): assert (0, 'why')")]), &["assertion is always true"]);
    assert_has(&output_with(9, &[("test_odd.py", "def test(:")]), &["SyntaxError"]);
}
