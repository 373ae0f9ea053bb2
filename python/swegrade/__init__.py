"""Grade SWE-bench patches from Python, through a `swegrade` process that stays warm."""

from swegrade._binary import find_binary
from swegrade._exec import exec as exec
from swegrade._grader import AsyncGrader, Grader
from swegrade._reward import async_reward, reward
from swegrade._settings import Settings
from swegrade._types import Answer, AnswerError, GraderError, Result, Tally
from swegrade.harness.grading import get_eval_report
from swegrade.harness.utils import make_test_spec

# `exec` is left out, so that `import *` does not hide the built-in one.
__all__ = [
    "Answer",
    "AnswerError",
    "AsyncGrader",
    "Grader",
    "GraderError",
    "Result",
    "Settings",
    "Tally",
    "async_reward",
    "find_binary",
    "get_eval_report",
    "make_test_spec",
    "reward",
]
