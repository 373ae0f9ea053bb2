"""Spreads graders over a Ray cluster. Only the driver knows which answers are open, so a lost node loses none."""

from __future__ import annotations

import collections
import dataclasses
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import ray
from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError

from swegrade._grader import Grader
from swegrade._settings import Settings
from swegrade._types import Answer, GraderError, Result, Task, result_of, unless_refused

__all__ = ["RayGrader"]

#: Answers handed to an actor at once, for each of its workers.
OPEN_PER_WORKER = 2
#: An answer that takes down every grader it meets must not be handed round for ever.
MOST_ATTEMPTS = 4
#: A node that is going down may report its dying workers before it dies itself.
RETRIED_REASONS = ("backend_failed", "setup_failed")


class _Actor:
    def __init__(self, dataset: str | None, settings: Settings) -> None:
        self._dataset, self._settings = dataset, settings

    def start(self) -> None:
        self._grader = Grader(self._dataset, self._settings)
        self.check()

    def check(self) -> None:
        """Even a refusal shows that the process is alive and has its dataset."""
        self.grade(Answer("", None))

    def grade(self, answer: Answer) -> Mapping[str, Any]:
        (result,) = self._grader.grade_many([answer])
        return result.record


@dataclasses.dataclass(eq=False)
class _Member:
    actor: Any
    #: Until this call has returned, the actor may be dead or waiting for a node, and is given nothing.
    check: Any
    #: Why each of the graders before it in its place failed to start.
    failed_starts: list[Exception]


class RayGrader:
    """`Grader`, with `graders` processes spread over the cluster. Use it from one thread, one call at a time.

    Each has `settings.workers` workers (1 by default) and reserves as many CPUs, unless `actor_options` says otherwise.
    Paths, the dataset's too, are those of the nodes.
    """

    def __init__(
        self,
        dataset: str | os.PathLike[str] | None = None,
        settings: Settings | None = None,
        *,
        graders: int,
        actor_options: Mapping[str, Any] | None = None,
    ) -> None:
        settings = settings or Settings()
        if graders < 1:
            raise ValueError("graders must be 1 or more")
        if settings.logs is not None:
            raise ValueError("graders on a cluster cannot share one run's folder; leave out `logs`")
        workers = settings.workers or 1
        self._room = OPEN_PER_WORKER * workers
        self._arguments = (dataset and os.fspath(dataset), dataclasses.replace(settings, workers=workers))
        options = {"num_cpus": workers, "scheduling_strategy": "SPREAD", **(actor_options or {})}
        self._actors = ray.remote(_Actor).options(**{**options, "max_concurrency": self._room, "max_restarts": 0})
        self._members = [self._recruit([]) for _ in range(graders)]

    def grade(self, instance_id: Task, patch: str | bytes | None) -> Result:
        """Grades one patch, for a task's id or record. Raises AnswerError if that is unknown or cannot be read."""
        (result,) = self.grade_many([Answer(instance_id, patch)])
        return unless_refused(result)

    def grade_many(self, answers: Iterable[Answer]) -> Iterator[Result]:
        """Yields exactly one result for each answer, as they finish. With no node left, it waits for one."""
        fresh = ((answer, 1) for answer in answers)
        again: collections.deque[tuple[Answer, int]] = collections.deque()
        running: dict[Any, tuple[_Member, Answer, int]] = {}
        upcoming = None
        while True:
            if not self._members:
                raise GraderError("the grader is closed")
            load = collections.Counter(member for member, _, _ in running.values())
            while upcoming := upcoming or (again.popleft() if again else next(fresh, None)):
                ready = (member for member in self._members if member.check is None and load[member] < self._room)
                member = min(ready, key=load.__getitem__, default=None)
                if member is None:
                    break
                (answer, attempt), upcoming = upcoming, None
                call = member.actor.grade.remote(dataclasses.replace(answer, id=None))
                running[call] = (member, answer, attempt)
                load[member] += 1
            if not running and not upcoming:
                return
            checks = {member.check: member for member in self._members if member.check is not None}
            (call,), _ = ray.wait([*checks, *running])
            if call in checks:
                self._admit(checks[call])
                continue
            member, answer, attempt = running.pop(call)
            result = self._collect(call, member, answer)
            if attempt < MOST_ATTEMPTS and result.reason in RETRIED_REASONS:
                again.append((answer, attempt + 1))
            else:
                yield result

    def close(self) -> None:
        """Stops the actors."""
        while self._members:
            ray.kill(self._members.pop().actor)

    def __enter__(self) -> RayGrader:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _recruit(self, failed_starts: list[Exception]) -> _Member:
        actor = self._actors.remote(*self._arguments)
        return _Member(actor, actor.start.remote(), failed_starts)

    def _replace(self, member: _Member, failed_starts: list[Exception]) -> None:
        if member in self._members:
            ray.kill(member.actor)
            self._members[self._members.index(member)] = self._recruit(failed_starts)

    def _admit(self, member: _Member) -> None:
        try:
            ray.get(member.check)
            member.check, member.failed_starts = None, []
        except (GraderError, RayActorError, OutOfMemoryError) as error:
            failures = [*member.failed_starts, error]
            if len(failures) >= MOST_ATTEMPTS:
                # A grader's own complaint names the remedy, which the loss of a node along the way does not.
                cause = next((failure for failure in failures if isinstance(failure, GraderError)), error)
                raise GraderError(f"a grader could not start: {getattr(cause, 'cause', None) or cause}") from cause
            self._replace(member, failures)

    def _collect(self, call: Any, member: _Member, answer: Answer) -> Result:
        try:
            return result_of(answer, ray.get(call))
        except (GraderError, RayActorError, ObjectLostError, OutOfMemoryError) as error:
            self._replace(member, [])
            # Idle graders may have died with it, and finding that out must not use up an answer's attempts.
            for other in self._members:
                if other.check is None:
                    other.check = other.actor.check.remote()
            message = f"its grader was lost: {getattr(error, 'cause', None) or error}"
            return result_of(answer, {"failure": "HARNESS_ERROR", "reason": "backend_failed", "message": message})
