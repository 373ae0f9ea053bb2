//! What the runtimes add to CPython, and how they stand in for older versions.

use super::{job, run};
use crate::backend::Ending;

/// The last line that importing a project's file prints, and the gaps that it touches.
fn importing(python: u8, source: &str) -> (String, Vec<String>) {
    let mut job = job(python, &["python", "-c", "import project; print('fine')"], &[("project.py", source)]);
    job.setup.missing_modules.extend(["PIL", "numpy"].map(String::from));
    let finished = run(&job);
    (finished.output.to_string().lines().last().unwrap_or_default().to_owned(), Vec::from_iter(finished.gaps))
}

#[test]
fn libc_and_the_standard_modules_work() {
    for python in [9, 11] {
        let finished = run(&job(python, &["python", "checks.py"], &[("checks.py", include_str!("runtime_checks.py"))]));
        assert_eq!((finished.ending, finished.gaps), (Ending::Exited(0), Default::default()), "{}", finished.output);
    }
}

#[test]
fn tls_works_but_is_a_gap_as_it_is_not_openssl() {
    for python in [9, 11] {
        let finished = run(&job(python, &["python", "checks.py"], &[("checks.py", include_str!("tls_checks.py"))]));
        let expected = (Ending::Exited(0), ["module ssl".into()].into());
        assert_eq!((finished.ending, finished.gaps), expected, "{}", finished.output);
    }
}

#[test]
fn what_we_lack_raises_and_is_a_gap() {
    let cases = [
        ("import ctypes; ctypes.CDLL('libc.so.6')", "OSError", "module ctypes"),
        ("import ctypes; ctypes.pythonapi.Py_IsInitialized()", "OSError", "module ctypes"),
        ("import ssl; ssl.MemoryBIO()", "ssl.SSLError", "module ssl"),
        ("import os; os.fork()", "OSError", "call os.fork"),
        ("import numpy", "ModuleNotFoundError", "module numpy"),
        ("import curses", "ModuleNotFoundError", "module _curses"),
        ("len(range(2 ** 40))", "OverflowError", "limit 32-bit integers"),
        ("bytearray(2 ** 31 - 2)", "MemoryError", "limit memory"),
    ];
    for python in [9, 11] {
        for (source, error, gap) in cases {
            let (last_line, gaps) = importing(python, source);
            assert!(last_line.starts_with(error), "{source}: {last_line}");
            assert_eq!(gaps, [gap], "{source}");
        }
        for harmless in ["import nothing_anywhere", "import ctypes; ctypes.pythonapi.Py_IsInitialized.restype = None"] {
            assert_eq!(importing(python, harmless).1, [""; 0], "{harmless}");
        }
    }
}

#[test]
fn pillow_is_there_only_where_it_is_officially() {
    let source = "import io\nfrom PIL import Image\nfor kind in 'png', 'webp':\n    file = io.BytesIO()\n    \
                  Image.new('RGB', (5, 3), 'red').save(file, kind, lossless=True)\n    \
                  assert Image.open(file).getpixel((4, 2)) == (255, 0, 0)";
    assert_eq!(importing(9, source).0, "fine");
    assert_eq!(run(&job(9, &["python", "-c", "import PIL"], &[])).ending, Ending::Exited(1));
}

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
        "import sys\nif sys.version_info >= (3, 9):\n    'ab'.removeprefix('a')",
        "import sys\nNEW = sys.version_info >= (3, 8)\ndef f():\n    if not NEW: return\n    import math; math.prod([])\nf()",
        "assert not hasattr(str, 'removeprefix')",
        "class Text(str):\n    def removeprefix(self): pass\nText().removeprefix()",
        "import asyncio, statistics, zipfile",
        "x = 1; assert f'x={x!r}{x:=3}' == 'x=1  1'",
        "async = 1",
        "class Meta(type):\n    def __new__(cls, name, bases, names):\n        return type.__new__(cls, name, bases, {})\n\
         class Model(metaclass=Meta):\n    def save(self): super().save()",
        "import unittest\nclass T(unittest.TestCase):\n    def test(self):\n        '''\n        Text.'''\n\
         assert T('test').shortDescription() is None",
    ];
    for source in sources {
        assert_eq!(importing(6, source).0, "fine", "{source}");
    }
}

#[test]
fn cached_code_warns_and_fails_as_fresh_code_does() {
    let output = |flag, source| {
        run(&job(9, &["python", flag, "-c", "import project"], &[("project.py", source)])).output.to_string()
    };
    assert!(output("-Wdefault", "\n1 is 1").starts_with("/testbed/project.py:2: SyntaxWarning: \"is\" with a literal"));
    assert!(output("-Werror", "\n1 is 1").contains("SyntaxError: \"is\" with a literal"));
    let traceback = output("-B", "def f(): 1 / 0\nf()");
    assert!(traceback.contains("File \"/testbed/project.py\", line 1, in f") && !traceback.contains("importlib"));
}
