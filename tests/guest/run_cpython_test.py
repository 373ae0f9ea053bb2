"""Runs one module of CPython's test suite and prints a marked line for each test that does not pass.

A further argument is a pattern that picks tests by their id. Each test runs in a copy of this process, with a bound on
its work and its time, so that one which hangs or crashes costs only itself.
"""

import collections
import ctypes
import os
import re
import signal
import sqlite3
import sys
import sysconfig
import tempfile
import unittest

import _swegrade
from test import support

# Both are virtual: a second of work is 10 million ticks.
WORK_SECONDS = 3
WAITING_SECONDS = 400
OUTCOMES = {0: "passed", 70: "skipped", 71: "failed"}

os.chdir(tempfile.mkdtemp())
support.use_resources = []
support.verbose = 0
for package in (ctypes, sqlite3):
    package.__path__.append(f"{sysconfig.get_path('purelib')}/{package.__name__}")
counts = collections.Counter()


def tests_in(suite):
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from tests_in(test)
        elif re.search("".join(sys.argv[2:]), test.id()):
            yield test


def run_in_child(test):
    os.setpgid(0, 0)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
    signal.setitimer(signal.ITIMER_PROF, WORK_SECONDS)
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    for _, traceback in result.failures + result.errors:
        os.write(1, traceback.encode(errors="replace"))
    return 71 if not result.wasSuccessful() else 70 if result.skipped else 0


def outcome_of(test):
    child = _swegrade.fork_call(lambda: run_in_child(test))
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        if not signal.sigtimedwait([signal.SIGCHLD], WAITING_SECONDS):
            os.kill(child, signal.SIGKILL)
    try:
        os.killpg(child, signal.SIGKILL)
    except ProcessLookupError:
        pass
    status = os.waitstatus_to_exitcode(ended[1])
    return OUTCOMES.get(status, f"stopped({status})")


def run_suite(suite):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    for test in tests_in(suite):
        outcome = outcome_of(test)
        counts[outcome] += 1
        if outcome not in ("passed", "skipped"):
            print(f"\n@@ failed {test.id()} {outcome}", flush=True)


# Older modules pick their own classes in test_main.
support._run_suite = run_suite
module = __import__(sys.argv[1], fromlist=["*"])
if hasattr(module, "test_main"):
    module.test_main()
else:
    run_suite(unittest.defaultTestLoader.loadTestsFromModule(module))

print("\n@@ summary", ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items())))
assert counts["passed"]
