"""Runs one module of CPython's test suite and prints a marked line for each test that fails.

Further arguments are patterns for tests that would hang, and are left out.
"""

import os
import re
import sqlite3
import sys
import sysconfig
import tempfile
import unittest

from test import support

os.chdir(tempfile.mkdtemp())
support.use_resources = []
support.verbose = 0
sqlite3.__path__.append(sysconfig.get_path("purelib") + "/sqlite3")
results = []


def runnable(suite):
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from runnable(test)
        elif not any(re.search(rf"\b(?:{pattern})$", test.id()) for pattern in sys.argv[2:]):
            yield test


def run_suite(suite):
    results.append(unittest.TextTestRunner(stream=sys.stdout, verbosity=2).run(unittest.TestSuite(runnable(suite))))


# Older modules pick their own classes in test_main.
support._run_suite = run_suite
module = __import__(sys.argv[1], fromlist=["*"])
if hasattr(module, "test_main"):
    module.test_main()
else:
    run_suite(unittest.defaultTestLoader.loadTestsFromModule(module))

failed = [test for result in results for test, _ in result.failures + result.errors]
failed = sorted({getattr(test, "test_case", test).id() for test in failed})
ran = sum(result.testsRun for result in results)
skipped = sum(len(result.skipped) for result in results)
print()
for name in failed:
    print("@@ failed", name)
print(f"@@ summary {ran} run, {len(failed)} failed, {skipped} skipped")
assert ran > skipped
