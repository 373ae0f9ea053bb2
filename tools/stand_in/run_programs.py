"""Imports each module of the folder `programs` in a process of its own, and prints its outcome. It must run on 3.6."""

import contextlib
import itertools
import os
import re
import signal
import sys
import unittest
import warnings

MYPY = False
if MYPY:
    from collections.abc import Callable

MARK = "@@ "
SECONDS = 1


def outcome_of(name: str) -> str:
    try:
        text = "returns " + ascii(__import__(name).result)
    except BaseException as error:
        return "raises " + type(error).__name__
    # What differs from one run or one installation to the next.
    return re.sub(r"0x[0-9a-f]{6,}|\bp\d{5}\b|/\S*/lib/python3\.\d+", "...", text)[:500].replace("\n", " ")


def fork_call(function: "Callable[[], int]") -> int:
    if "_swegrade" in sys.modules:
        return int(sys.modules["_swegrade"].fork_call(function))
    return os.fork() or os._exit(function())


def run(name: str) -> None:
    def child() -> int:
        signal.alarm(SECONDS)
        os.write(1, "\n{}{} {}\n".format(MARK, name, outcome_of(name)).encode())
        return 0

    os.waitpid(fork_call(child), 0)


def module_of(file: str) -> str:
    with open(os.path.join("programs", file)) as text:
        return text.readline().split()[1]


def main() -> None:
    warnings.simplefilter("ignore")
    sys.path.insert(0, os.path.abspath("programs"))
    for module, group in itertools.groupby(sorted(os.listdir("programs"), key=module_of), module_of):
        files = list(group)

        def run_all(module: str = module, files: "list[str]" = files) -> int:
            """The programs about one module share the time that importing it takes."""
            with contextlib.suppress(ImportError):
                __import__(module)
            for file in files:
                run(file[: -len(".py")])
            return 0

        os.waitpid(fork_call(run_all), 0)


class Programs(unittest.TestCase):
    """The sandbox runs this as a task's one test, whose own line the outcomes must not break."""

    @classmethod
    def setUpClass(cls) -> None:
        main()

    def test_run(self) -> None:
        self.assertTrue(os.listdir("programs"))


if __name__ == "__main__":
    main()
