"""These tests need the package to be importable, and its program to be installed or named by SWEGRADE_BIN."""

import json
import os
import subprocess

import pytest

from swegrade import Answer, find_binary


@pytest.fixture(scope="session")
def task():
    """The sample's record of a task that needs no packages."""
    return json.loads(subprocess.check_output([find_binary(), "list", "sample", "-i", "durations-days", "--json"]))


@pytest.fixture
def numbered(task):
    """Makes the answer with a given number: each is another patch, and the even ones are right."""

    def answer(number):
        patch = task["patch"].replace("86400", f"86400 + {number} - {number} + {number % 2}")
        return Answer(task["instance_id"], patch, id=number)

    return answer


@pytest.fixture(scope="session")
def need():
    """Imports a module. Without it the test skips, except in CI, where it must run."""
    return __import__ if os.environ.get("CI") else pytest.importorskip
