"""A reward in one line, from a grader that each process starts when it first needs one."""

from __future__ import annotations

import asyncio
import contextlib
import os
import threading
from collections.abc import Iterator

from swegrade._grader import Grader
from swegrade._settings import Settings
from swegrade._types import Answer, GraderError, Result, Task, unless_refused

_lock = threading.Lock()
_graders: dict[tuple[int, str], Grader] = {}


def reward(task: Task, patch: str | bytes | None, settings: Settings | None = None) -> float | None:
    """1.0 if `patch` resolves the task whose record this is, 0.0 if not, and None if it could not be judged."""
    with _shared(settings) as grader:
        return grader.grade(task, patch).reward


async def async_reward(task: Task, patch: str | bytes | None, settings: Settings | None = None) -> float | None:
    """`reward` for asyncio."""
    return (await result(Answer(task, patch), settings)).reward


async def result(answer: Answer, settings: Settings | None) -> Result:
    with _shared(settings) as grader:
        return unless_refused(await asyncio.wrap_future(grader.submit(answer)))


@contextlib.contextmanager
def _shared(settings: Settings | None) -> Iterator[Grader]:
    """If this one has stopped, the next call starts another."""
    key = (os.getpid(), repr(settings or Settings()))
    with _lock:
        if key not in _graders:
            _graders[key] = Grader(None, settings)
        grader = _graders[key]
    try:
        yield grader
    except GraderError:
        with _lock:
            if _graders.get(key) is grader:
                del _graders[key]
        raise
