"""A reward in one line, from a grader that each process starts when it first needs one."""

from __future__ import annotations

import asyncio
import os
import threading

from swegrade._grader import Grader
from swegrade._settings import Settings
from swegrade._types import Answer, GraderError, Result, Task, unless_refused

_lock = threading.Lock()
_graders: dict[tuple[int, str], Grader] = {}


def reward(task: Task, patch: str | bytes | None, settings: Settings | None = None) -> float | None:
    """1.0 if `patch` resolves the task whose record this is, 0.0 if not, and None if it could not be judged."""
    key, grader = _shared(settings)
    try:
        return grader.grade(task, patch).reward
    except GraderError:
        _forget(key, grader)
        raise


async def async_reward(task: Task, patch: str | bytes | None, settings: Settings | None = None) -> float | None:
    """`reward` for asyncio."""
    return (await result(Answer(task, patch), settings)).reward


async def result(answer: Answer, settings: Settings | None) -> Result:
    key, grader = _shared(settings)
    try:
        return unless_refused(await asyncio.wrap_future(grader.submit(answer)))
    except GraderError:
        _forget(key, grader)
        raise


def _shared(settings: Settings | None) -> tuple[tuple[int, str], Grader]:
    key = (os.getpid(), repr(settings or Settings()))
    with _lock:
        if key not in _graders:
            _graders[key] = Grader(None, settings)
        return key, _graders[key]


def _forget(key: tuple[int, str], stopped: Grader) -> None:
    """The next call starts another."""
    with _lock:
        if _graders.get(key) is stopped:
            del _graders[key]
