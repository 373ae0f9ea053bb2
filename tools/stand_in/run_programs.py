"""Imports each module of the folder `programs` in a process of its own, and prints its outcome. It must run on 3.6."""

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
SECONDS = 3


def outcome_of(name: str) -> str:
    try:
        text = "returns " + ascii(__import__(name).result)
    except BaseException as error:
        return "raises " + type(error).__name__
    # What differs from one run or one installation to the next.
    return re.sub(r"0x[0-9a-f]{6,}|/\S*/lib/python3\.\d+", "...", text)[:500].replace("\n", " ")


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


def main() -> None:
    warnings.simplefilter("ignore")
    sys.path.insert(0, os.path.abspath("programs"))
    for file in sorted(os.listdir("programs")):
        run(file[: -len(".py")])


class Programs(unittest.TestCase):
    """The sandbox runs this as a task's one test."""

    def test_run(self) -> None:
        main()


if __name__ == "__main__":
    main()
