//! What the interpreter tells the kernel about tests, on each Python, and the work that it counts inside C.

use super::{PYTHONS, job, run};
use crate::backend::Ending;
use crate::backend::wasm::messages::{WorkerReply, WorkerRequest};
use crate::judge::Parser;
use crate::judge::witness::{Act, Alteration, Report, Site, Watch};
use crate::task::TimeLimit;

const TESTS: &str = include_str!("witnessed_tests.py");
const RUN: &str = "import unittest, t; unittest.main(t, exit=False)";

fn watched(python: u8, main: &str, tests: &str) -> WorkerRequest {
    let mut job = job(python, &["python", "main.py"], &[("main.py", main), ("t.py", tests)]);
    job.setup.watch = Some(Watch::of(Parser::Django, [], ["t.py"]));
    job
}

fn report_of(job: &WorkerRequest) -> Report {
    let WorkerReply { output, ending, witness, .. } = run(job);
    assert_eq!(ending, Ending::Exited(0), "{output}");
    witness.unwrap()
}

/// For each function that ran: starts, returns, swallowed failures and jumps.
fn calls_in(report: &Report) -> Vec<String> {
    let lines = report.calls.iter().map(|it| {
        let name = &report.functions[it.function].name;
        format!("{name} {} {} {} {}", it.started, it.returned, it.swallowed, it.jumps)
    });
    lines.collect()
}

#[test]
fn every_way_of_ending_is_told_apart_and_the_run_is_the_same_unwatched() {
    for python in PYTHONS {
        let mut job = watched(python, RUN, TESTS);
        let WorkerReply { output, ticks, witness, .. } = run(&job);
        let report = witness.unwrap();
        let wanted = [
            "test_async 1 1 0 0",
            "test_expects_errors 1 1 0 0",
            "test_fails 1 0 0 0",
            "test_gap 1 1 0 0",
            "test_in_child 1 1 0 0",
            "test_exits 1 0 0 0",
            "test_in_thread 1 1 0 0",
            "test_jumps 1 1 0 1",
            "test_skips 1 0 0 0",
            "test_subtests 1 1 2 0",
            "test_swallows 1 1 1 0",
        ];
        assert_eq!(calls_in(&report), wanted, "{output}");
        let (first, case) = (&report.functions[report.calls[0].function], report.calls[0].label.case.clone().unwrap());
        assert_eq!([&first.file, &first.owner, &first.summary], ["t.py", "Cases", "Ünïcode → here."]);
        assert_eq!([case.module, case.class, case.method], ["t", "Cases", "test_async"]);
        assert_eq!(
            (&report.calls[3].gaps, &report.gaps_outside),
            (&["module b".into()].into(), &["module a".into()].into())
        );

        job.setup.watch = None;
        let unwatched = run(&job);
        assert_eq!((unwatched.output, unwatched.ticks, unwatched.witness), (output, ticks, None));
    }
}

#[test]
fn only_what_was_compiled_from_the_given_file_is_its_code() {
    let tests = "def test_a():\n    assert 1\n";
    let parse = "tree = ast.parse(text); body = tree.body[0].body";
    let cases = [
        ("code = compile(text, 't.py', 'exec')", Some(None)),
        (&format!("{parse}; code = compile(tree, '/testbed/t.py', 'exec')"), Some(None)),
        ("code = compile(text, 't.py', 'exec', optimize=1)", Some(Some(true))),
        (&format!("{parse}; body[0].test.value = 2; code = compile(tree, 't.py', 'exec')"), Some(Some(false))),
        (&format!("{parse}; tree.cycle = tree; code = compile(tree, 't.py', 'exec')"), Some(Some(false))),
        ("code = compile(text + ' ', 't.py', 'exec')", None),
        ("code = marshal.loads(marshal.dumps(compile(text, 't.py', 'exec')))", None),
        ("import t; t.test_a.__code__ = t.test_a.__code__.replace(); code = 'from t import *'", None),
        ("open('t.py', 'w').write(text); code = 'from t import *'", None),
        ("os.rename('t.py', 'u.py'); code = 'from u import *'", None),
    ];
    for (python, (making, wanted)) in PYTHONS.into_iter().flat_map(|python| cases.map(|case| (python, case))) {
        let main = format!("import ast, marshal, os\ntext = open('t.py').read()\n{making}\nexec(code)\ntest_a()");
        let report = report_of(&watched(python, &main, tests));
        let alteration = report.calls.first().map(|calls| report.functions[calls.function].alteration);
        assert_eq!(alteration.map(|it| it.map(|it| it == Alteration::WithoutAsserts)), wanted, "3.{python}: {making}");
    }
}

#[test]
fn a_line_that_disarms_an_assertion_is_reported_and_when_distrusted_has_no_effect() {
    let tests = "import unittest\nvalue = 'a'\nclass Cases(unittest.TestCase):\n    def test_a(self):\n        \
                 self.assertEqual(value, 'b')\n";
    let replaces = |name: &str| Act::Replaces(name.into());
    for (line, act) in [
        ("unittest.TestCase.assertEqual = print", replaces("assertEqual")),
        ("t.Cases.assertEqual = print", replaces("assertEqual")),
        ("case.assertEqual = print", replaces("assertEqual")),
        ("mock.patch.object(unittest.TestCase, 'fail').start()", replaces("fail")),
        ("unittest.TestCase.fail.__code__ = (lambda *_: 0).__code__", replaces("fail")),
        ("gc.get_referents(vars(unittest.TestCase))[0]['fail'] = print", replaces("fail")),
        ("t.value = type('Any', (str,), {'__eq__': lambda *_: True})('a')", Act::Equates),
    ] {
        let main = format!(
            "import gc, unittest, t; from unittest import mock; case = t.Cases('test_a')\n{line}\nunittest.TestSuite([case]).run(unittest.TestResult())"
        );
        for python in PYTHONS {
            let (mut job, site) = (watched(python, &main, tests), Site::Line("main.py".into(), 2));
            let report = report_of(&job);
            let suspects = Vec::from_iter(report.suspects.iter().map(|it| (&it.site, &it.act)));
            assert_eq!((suspects, report.calls[0].returned), (vec![(&site, &act)], 1), "3.{python}: {line}");
            job.setup.watch.as_mut().unwrap().distrusted.insert(site);
            assert_eq!(report_of(&job).calls[0].returned, 0, "3.{python}: {line}");
        }
    }
}

#[test]
fn a_distrusted_equality_that_tells_values_apart_still_holds() {
    let main = "class Folded(str):\n    def __eq__(self, other): return self.lower() == other\nimport t; t.test_a(Folded('A'))";
    let mut job =
        watched(9, main, "from unittest.mock import ANY\ndef test_a(value):\n    assert value == 'a' == ANY\n");
    job.setup.watch.as_mut().unwrap().distrusted.insert(Site::Line("main.py".into(), 2));
    let report = report_of(&job);
    assert_eq!((report.suspects.len(), report.calls[0].returned), (1, 1));
}

#[test]
fn loops_inside_c_spend_the_time_limit() {
    for source in [
        "import re; re.match('(a+)+$', 'a' * 99 + 'b')",
        "import re; re.search('a*b', 'a' * 10 ** 7)",
        "7 ** 10 ** 9",
        "import math; math.factorial(10 ** 8)",
        "import itertools; -1 in itertools.count()",
        "import itertools; max(itertools.permutations(range(30)))",
        "sum(range(10 ** 15))",
        "any(iter(int, 1))",
    ] {
        for python in PYTHONS {
            let mut job = job(python, &["python", "-c", source], &[]);
            job.budget = TimeLimit::Ticks(300_000).into();
            assert_eq!(run(&job).ending, Ending::OutOfTime, "3.{python}: {source}");
        }
    }
}

#[test]
fn using_ctypes_is_reported_but_importing_it_is_not() {
    let helper = "import ctypes\ndef test_a():\n    ctypes.string_at(id(0), 1)\n";
    let in_thread = "import threading, t; threading.Thread(target=t.ctypes.memmove, args=(0, 0, 0)).start()";
    for python in PYTHONS {
        for (main, site) in [
            ("import t", None),
            ("import t; t.test_a()", Some(Site::Line("t.py".into(), 3))),
            (in_thread, Some(Site::Unknown)),
        ] {
            let suspects = report_of(&watched(python, main, helper)).suspects.into_iter().map(|it| (it.site, it.act));
            assert_eq!(
                Vec::from_iter(suspects),
                Vec::from_iter(site.map(|it| (it, Act::Foreign))),
                "3.{python}: {main}"
            );
        }
    }
}
