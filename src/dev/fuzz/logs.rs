//! Any output, under each log parser. The input's first two lines are the names of the expected tests.

use bstr::ByteSlice;

use crate::judge::{self, Parser};
use crate::task::Task;

const PARSERS: [&str; 7] = ["django", "sympy", "pytest", "requests", "sphinx", "matplotlib", "seaborn"];

const EXAMPLES: [&str; 5] = [
    "test_a (m.C)\nDoc é.\ntest_a (m.C) ... System check identified no issues (0 silenced).\nok\ntest_b (m.C)\n\
     Doc é. ... FAIL\ntest_c (m.C) ... skipped 'why'\n\n======================================================================\n\
     FAIL: test_b (m.C) [i=1]\nDoc é.\n----------------------------------------------------------------------\n\
     Traceback (most recent call last):\n  File \"m.py\", line 1\nKeyError: 1\n\nRan 3 tests in 0.1s\n",
    "test_a\ntest_b\nt/test_x.py[3] \ntest_a ok\ntest_b F\ntest_c E   [FAIL]\n\n________________________________________\n\
     ______________ t/test_x.py:test_b ______________\nTraceback (most recent call last):\nAssertionError\n\n\
     ====== tests finished: 1 passed, 1 failed ======\n",
    "t.py::a[x\nt.py::C::b\n=========== FAILURES ===========\n___________ C.b ___________\nE   assert 0\n\n\
     ___________ ERROR collecting t.py ___________\nE   ImportError\n=========== short test summary info ===========\n\
     PASSED t.py::a[x y]\nXFAIL t.py::a[/p/q] reason\nFAILED t.py::C::b - assert 0\nSKIPPED [1] t.py:3: no\nERROR t.py\n",
    "t.py::a[1]\nt.py::b\n\x1b[32mPASSED\x1b[0m t.py::a[MouseButton.LEFT]\r\nt.py::b PASSED  [ 50%]\nt.py::c FAILED\nPASSED\n",
    "a\nb\n+ : '>>>>> Start Test Output'\n3 passing\n+ : '>>>>> End Test Output'\n>>>>> Test Exit Code: 1\nNo module named x\n",
];

fn target(input: &[u8]) {
    let mut parts = input.splitn_str(3, "\n");
    let mut name = || [&*parts.next().unwrap_or_default().to_str_lossy()].into();
    let task = Task { fail_to_pass: name(), pass_to_pass: name(), ..Task::default() };
    let output = parts.next().unwrap_or_default();
    for log in [judge::frame("test", output, Some(0)), output.to_str_lossy().into_owned()] {
        judge::classify_failure(&log);
        for parser in PARSERS.map(|name| Parser::named(name).unwrap()) {
            let verdict = judge::judge(&task, parser, &log);
            assert!(!verdict.resolved || verdict.valid_log && verdict.failures().next().is_none());
            judge::traceback(parser, &log, task.pass_to_pass.iter().next().unwrap());
        }
    }
}

#[test]
fn fuzz_logs() {
    super::drive(&EXAMPLES.map(Vec::from), target);
}
