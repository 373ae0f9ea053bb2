//! How the runtimes stand in for other versions. `tools/stand_in/compare.py` sets them beside the real ones.

use super::runtime::importing;
use super::{archive_of, job, output_of, run};

#[test]
fn additions_fail_before_the_version_that_brought_them() {
    let cases = [
        (5, 6, "f'{1}'", "SyntaxError"),
        (5, 6, "x: int = 1", "SyntaxError"),
        (6, 7, "from __future__ import annotations", "SyntaxError"),
        (6, 7, "import dataclasses", "ModuleNotFoundError"),
        (6, 7, "from contextlib import nullcontext", "ImportError"),
        (6, 7, "import datetime; datetime.date.fromisoformat('2020-01-02')", "AttributeError"),
        (6, 8, "(x := 1)", "SyntaxError"),
        (6, 8, "def f(a, /): pass", "SyntaxError"),
        (6, 8, "f'{1 + 1=}'", "SyntaxError"),
        (6, 8, "import functools; functools.cached_property", "AttributeError"),
        (6, 8, "import functools; functools.lru_cache(len)", "TypeError"),
        (6, 8, "reversed({})", "TypeError"),
        (8, 9, "'ab'.removeprefix('a')", "AttributeError"),
        (8, 9, "{} | {}", "TypeError"),
        (8, 9, "list[int]", "TypeError"),
        (8, 9, "with (open(__file__) as a, open(__file__) as b): pass", "SyntaxError"),
        (6, 7, "import subprocess; subprocess.run(['true'], text=True)", "TypeError"),
        (6, 7, "import collections; collections.namedtuple('a', 'b', defaults=[1])", "TypeError"),
        (6, 7, "breakpoint", "NameError"),
        (6, 7, "def __getattr__(name): return 1\nfrom project import anything", "ImportError"),
        (6, 7, "import re; re.split('(?=b)', 'ab')", "ValueError"),
        (6, 7, "import sys; sys.get_int_max_str_digits()", "AttributeError"),
        (7, 8, "from importlib import metadata", "ImportError"),
        (7, 8, "import importlib; importlib.import_module('importlib.metadata')", "ModuleNotFoundError"),
        (7, 8, "import itertools; itertools.accumulate([], initial=1)", "TypeError"),
        (7, 8, "def f(a): return 1, *a", "SyntaxError"),
        (7, 8, "for _ in ():\n    try: pass\n    finally: continue", "SyntaxError"),
        (8, 9, "import os; os.environ | {}", "TypeError"),
        (8, 9, "a = {}; a |= {}", "TypeError"),
        (8, 9, "import os; os.PathLike[str]", "TypeError"),
        (8, 9, "@[id][0]\ndef f(): pass", "SyntaxError"),
        (8, 9, "eval('[].append(1) or dict[int]')", "TypeError"),
        (10, 11, "[*tuple[int]]", "TypeError"),
        (10, 11, "import tomllib", "ModuleNotFoundError"),
        (10, 11, "from typing import Self", "ImportError"),
        (
            10,
            11,
            "def f(): ExceptionGroup\nfor _ in range(99):\n    try: f()\n    except NameError: pass\nf()",
            "NameError",
        ),
        (
            10,
            11,
            "import math\ndef f(): math.cbrt\nfor _ in range(99):\n    try: f()\n    except Exception: pass\nf()",
            "AttributeError",
        ),
        (10, 11, "def f(a): a[*a]", "SyntaxError"),
        (10, 11, "import glob; glob.glob('*', include_hidden=True)", "TypeError"),
        (12, 13, "import copy; copy.replace", "AttributeError"),
        (12, 13, "'a'.replace('a', 'b', count=1)", "TypeError"),
        (12, 13, "def f[T = int](): pass", "SyntaxError"),
        (10, 11, "try: pass\nexcept* OSError: pass", "SyntaxError"),
    ];
    for (before, since, source, error) in cases {
        let (last_line, _) = importing(before, source);
        assert!(last_line.starts_with(error), "{source} on 3.{before}: {last_line}");
        assert_eq!(importing(since, source).0, "fine", "{source} on 3.{since}");
    }
}

#[test]
fn what_is_valid_on_an_older_python_stays_valid() {
    let sources = [
        "import sys\nif sys.version_info >= (3, 7):\n    'ab'.removeprefix('a')",
        "from math import *\nassert 'prod' not in globals() and 'prod' not in dir(__import__('math'))",
        "import typing\nclass Both(dict, typing.Generic[typing.T]): pass\nBoth[int]",
        "import collections\ncollections.Counter() | collections.Counter(), {} | {}.keys()",
        "import functools\nfunctools.cache = lambda: 0\nfunctools.cache()",
        "import sys\nfrom unittest import mock\nwith mock.patch('sys.version_info', (2, 7)): assert sys.version_info[0] == 2",
        "import base64, time, threading, os, re\nbase64.encodestring(b''), time.clock(), threading.Thread().isAlive(), os.errno",
        "def f(): yield next(iter(()))\nassert list(f()) == []",
        "import re; assert re.sub('x*', '-', 'axb') == '-a-b-' and re.findall(r'^|\\w+', 'ab') == ['', 'b']",
        "assert hash((1, 2)) == 3713081631934410656 and repr(KeyError(1)) == 'KeyError(1,)' and str(10 ** 5000)",
        "import sys\nNEW = sys.version_info >= (3, 8)\ndef f():\n    if not NEW: return\n    import math; math.prod([])\nf()",
        "assert not hasattr(str, 'removeprefix')",
        "class Text(str):\n    def removeprefix(self): pass\nText().removeprefix()",
        "import asyncio, statistics, zipfile",
        "x = 1; assert f'x={x!r}{x:=3}' == 'x=1  1'",
        "async = 1",
        "from multiprocessing.queues import Queue\nqueue = Queue.__new__(Queue)\n\
         queue._reader, queue._writer = __import__('multiprocessing').Pipe()\nqueue._after_fork()",
        "import re; assert isinstance(re.compile(''), re._pattern_type)",
        "from _testcapi import instancemethod",
        "import types\nassert eval(types.CodeType(0, 0, 0, 1, 0, b'd\\0S\\0', (7,), (), (), '', '', 1, b'')) == 7",
        "class Meta(type):\n    def __new__(cls, name, bases, names):\n        return type.__new__(cls, name, bases, {})\n\
         class Model(metaclass=Meta):\n    def save(self): super().save()",
        "import unittest\nclass T(unittest.TestCase):\n    def test(self):\n        '''\n        Text.'''\n\
         assert T('test').shortDescription() is None",
    ];
    for source in sources {
        assert_eq!(importing(6, source), ("fine".into(), vec![]), "{source}");
    }
}

#[test]
fn the_project_sees_the_official_version_and_a_package_the_true_one() {
    let main = "import platform, sys, package\nprint(sys.version_info[:2], sys.version.split()[0], hex(sys.hexversion), \
                platform.python_version(), package.minor)";
    for (python, expected) in [
        (6, "(3, 6) 3.6.13 0x3060df0 3.6.13 9\n"),
        (9, "(3, 9) 3.9.20 0x30914f0 3.9.20 9\n"),
        (10, "(3, 10) 3.10.15 0x30a0ff0 3.10.15 11\n"),
        (12, "(3, 12) 3.12.11 0x30c0bf0 3.12.11 13\n"),
    ] {
        let mut job = job(python, &["python", "main.py"], &[("main.py", main)]);
        job.packages.push(archive_of(&[("package.py", "import sys\nminor = sys.version_info.minor")]));
        assert_eq!(output_of(&job), expected);
    }
}

#[test]
fn scripts_and_files_that_are_compiled_in_the_guest_are_held_to_it_too() {
    let rewriting = "import ast; exec(compile(ast.parse(open('t.py').read(), 't.py'), 't.py', 'exec'))";
    for (source, error) in [("(a := 1)", "SyntaxError"), ("''.removeprefix", "AttributeError")] {
        for arguments in [&["t.py"][..], &["-O", "-m", "t"], &["-c", source], &["-c", rewriting]] {
            let output = run(&job(7, &[&["python"], arguments].concat(), &[("t.py", source)])).output.to_string();
            assert!(output.lines().last().is_some_and(|line| line.starts_with(error)), "{arguments:?}: {output}");
        }
    }
}

#[test]
fn a_projects_own_module_may_have_a_newer_standard_name() {
    let files = [("graphlib.py", "own = 1"), ("statistics.py", "def fmean(): pass")];
    assert_eq!(
        output_of(&job(6, &["python", "-c", "from graphlib import own; from statistics import fmean"], &files)),
        ""
    );
}

#[test]
fn what_was_removed_is_there_or_is_a_gap() {
    for (python, source) in
        [(12, "import cgi, imghdr; cgi.parse_header('a')"), (10, "import inspect; inspect.getargspec(id)")]
    {
        assert_eq!(importing(python, source), ("fine".into(), vec![]), "{source}");
    }
    assert!(importing(13, "import cgi").0.starts_with("ModuleNotFoundError"));
    assert_eq!(importing(6, "import macpath").1, ["module macpath"]);
    assert_eq!(importing(6, "import platform; platform.dist").1, ["version platform.dist of Python 3.6"]);
}

#[test]
fn a_warning_is_given_only_from_the_version_that_brought_it() {
    let cases = [
        (6, r"'\d'"),
        (6, "import re; re.compile('a(?i)')"),
        (7, "import collections; collections.Mapping"),
        (7, "import re; re.compile('[[a]')"),
        (7, "import inspect; inspect.formatargspec([])"),
        (8, "import urllib.parse; urllib.parse.splitport('a')"),
        (8, "import asyncio; asyncio.coroutine(lambda: 1)"),
        (8, "import decimal; chr(decimal.Decimal(65))"),
        (8, "open(__file__, 'rb', 1).close()"),
        (9, "bool(NotImplemented)"),
        (9, "import random; random.sample({1}, 1)"),
        (9, "import math; math.factorial(3.0)"),
        (11, "import cgi, sre_parse"),
        (11, "import locale; locale.getdefaultlocale()"),
        (11, r"'\777'"),
        (13, "import re; re.sub('a', 'b', 'a', 1)"),
        (13, "import ast; ast.Name()"),
        (13, "import time; time.strptime('1 2', '%m %d')"),
    ];
    let is_quiet = |python, source| {
        let command = ["python", "-W", "error", "-c", "import project"];
        run(&job(python, &command, &[("project.py", source)])).output.is_empty()
    };
    for (since, source) in cases {
        assert_eq!([since - 1, since].map(|python| is_quiet(python, source)), [true, false], "{source}");
    }
    assert!(!is_quiet(6, "import warnings; warnings.warn('Possible nested set of my own')"));
}
