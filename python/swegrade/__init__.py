"""Grade SWE-bench patches from Python, through a `swegrade` process that stays warm."""

from swegrade._binary import find_binary
from swegrade._grader import AsyncGrader, Grader
from swegrade._settings import Settings
from swegrade._types import Answer, AnswerError, GraderError, Result

__all__ = ["Answer", "AnswerError", "AsyncGrader", "Grader", "GraderError", "Result", "Settings", "find_binary"]
