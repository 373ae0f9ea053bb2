"""The graders, for threads and for asyncio."""

from __future__ import annotations

import asyncio
import os
import weakref
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from swegrade._settings import Settings, arguments
from swegrade._stream import Stream
from swegrade._types import Answer, Result, Task, unless_refused

#: How many answers `grade_many` draws ahead of its results, for each worker.
AHEAD_PER_WORKER = 4


class _Owner:
    def __init__(self, dataset: str | os.PathLike[str] | None = None, settings: Settings | None = None) -> None:
        """`dataset` is a name such as "verified", a Hugging Face id, or a file. Without one, answers carry records."""
        settings = settings or Settings()
        self._stream = Stream(arguments(dataset, settings))
        self._ahead = AHEAD_PER_WORKER * (settings.workers or os.cpu_count() or 1)
        self._close = weakref.finalize(self, self._stream.close)


class Grader(_Owner):
    """Grades patches. Threads can share one.

    Every call raises GraderError once the process has stopped, which it does at once for a bad dataset or setting.
    """

    def grade(self, instance_id: Task, patch: str | bytes | None) -> Result:
        """Grades one patch, for a task's id or record. Raises AnswerError if that is unknown or cannot be read."""
        future = self.submit(Answer(instance_id, patch))
        try:
            return unless_refused(future.result())
        finally:
            future.cancel()

    def submit(self, answer: Answer) -> Future[Result]:
        """Starts on one answer. Cancelling the future stops its run."""
        return self._stream.submit(answer)

    def grade_many(self, answers: Iterable[Answer]) -> Iterator[Result]:
        """Yields one result for each answer, as they finish. `answers` is drawn lazily, and may be endless."""
        running: set[Future[Result]] = set()
        try:
            for answer in answers:
                running.add(self.submit(answer))
                done, running = wait(running, 0 if len(running) < self._ahead else None, FIRST_COMPLETED)
                yield from _results(done)
            while running:
                done, running = wait(running, None, FIRST_COMPLETED)
                yield from _results(done)
        finally:
            for future in running:
                future.cancel()

    def close(self) -> None:
        """Stops the process, and with it any grading that is under way."""
        self._close()

    def __enter__(self) -> Grader:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncGrader(_Owner):
    """`Grader` for asyncio. Any number of tasks can share one, and cancelling a task stops its run."""

    async def grade(self, instance_id: Task, patch: str | bytes | None) -> Result:
        """Grades one patch, for a task's id or record. Raises AnswerError if that is unknown or cannot be read."""
        return unless_refused(await self._submit(Answer(instance_id, patch)))

    async def grade_many(self, answers: Iterable[Answer] | AsyncIterable[Answer]) -> AsyncIterator[Result]:
        """Yields one result for each answer, as they finish, even while it waits for the next answer."""
        source = _each(answers)
        running: set[asyncio.Future[Result]] = set()
        drawing: asyncio.Future[Answer | None] | None = asyncio.ensure_future(_next(source))
        try:
            while drawing is not None or running:
                awaited: set[asyncio.Future[Any]] = set(running)
                if drawing is not None and len(running) < self._ahead:
                    awaited.add(drawing)
                done, _ = await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
                finished, running = running & done, running - done
                for result in _results(finished):
                    yield result
                if drawing is not None and drawing in done:
                    answer, drawing = drawing.result(), None
                    if answer is not None:
                        running.add(self._submit(answer))
                        drawing = asyncio.ensure_future(_next(source))
        finally:
            for future in [*running, drawing]:
                if future is not None:
                    future.cancel()

    async def close(self) -> None:
        """Stops the process, and with it any grading that is under way."""
        await asyncio.to_thread(self._close)

    async def __aenter__(self) -> AsyncGrader:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _submit(self, answer: Answer) -> asyncio.Future[Result]:
        return asyncio.wrap_future(self._stream.submit(answer))


def _results(done: Iterable[Future[Result] | asyncio.Future[Result]]) -> Iterator[Result]:
    """Results that arrived before the process stopped come before the error."""
    return (future.result() for future in sorted(done, key=lambda future: future.exception() is not None))


async def _each(answers: Iterable[Answer] | AsyncIterable[Answer]) -> AsyncIterator[Answer]:
    if isinstance(answers, AsyncIterable):
        async for answer in answers:
            yield answer
    else:
        for answer in answers:
            yield answer


async def _next(source: AsyncIterator[Answer]) -> Answer | None:
    async for answer in source:
        return answer
    return None
