"""What goes into a grader and what comes out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Union


class GraderError(RuntimeError):
    """The grader could not start, or has stopped."""


class AnswerError(ValueError):
    """An answer could not be read, or is to a task that the dataset does not have."""


#: A task's id, or its whole record: a mapping, or that as JSON text.
Task = Union[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Answer:
    """One patch for one task. `id` is yours: it can be anything, and comes back in `Result.answer`."""

    #: The task's id, or its whole record.
    instance_id: Task
    patch: str | bytes | None = field(repr=False)
    id: Any = None
    model: str = "unnamed"
    #: `patch` is a model's whole reply, and the diff is somewhere in it.
    is_reply: bool = False


@dataclass(frozen=True)
class Tally:
    """What became of one list of expected tests."""

    passed: int
    total: int
    #: Empty if no test ran.
    failed: tuple[str, ...]


@dataclass(frozen=True)
class Result:
    """What became of one answer."""

    answer: Answer
    resolved: bool
    #: Unless resolved or refused: NO_ANSWER, WRONG_ANSWER or HARNESS_ERROR, a stable code, and a sentence for people.
    failure: str | None
    reason: str | None
    message: str | None
    #: The expected tests that did not pass, those of FAIL_TO_PASS first.
    failed_tests: tuple[str, ...]
    #: For a run in the sandbox: a hash of its output and ending, equal on every machine.
    digest: str | None
    #: Why `grade_many` refused the answer, where `grade` would raise AnswerError.
    error: str | None
    #: The stream's whole line, which has every field of results.jsonl.
    record: Mapping[str, Any] = field(repr=False)

    @property
    def conclusive(self) -> bool:
        """False if the patch was not judged, which says nothing about it: do not score that as a wrong answer."""
        is_ours = self.failure in ("HARNESS_ERROR", "ADAPTER_ERROR") and self.reason != "patch_needs_container"
        return self.error is None and not is_ours

    @property
    def reward(self) -> float | None:
        """1.0 if resolved and 0.0 if not. None only if not conclusive, which no patch can bring about."""
        return float(self.resolved) if self.conclusive else None

    @property
    def official_resolved(self) -> bool:
        """What the log alone gives, as the official harness has it. It differs only for a forged pass."""
        return bool(self.record.get("official_resolved", self.resolved))

    @property
    def fail_to_pass(self) -> Tally:
        return _tally(self.record.get("fail_to_pass"))

    @property
    def pass_to_pass(self) -> Tally:
        return _tally(self.record.get("pass_to_pass"))

    @property
    def feedback(self) -> str | None:
        """A few lines for the model, which say what failed. None if not conclusive."""
        return self.record.get("feedback")


def _tally(told: Mapping[str, Any] | None) -> Tally:
    return Tally(told["passed"], told["total"], tuple(told["failed"])) if told else Tally(0, 0, ())


def result_of(answer: Answer, record: Mapping[str, Any]) -> Result:
    tallies = [record[name] for name in ("fail_to_pass", "pass_to_pass") if name in record]
    return Result(
        answer=answer,
        resolved=record.get("resolved", False),
        failure=record.get("failure"),
        reason=record.get("reason"),
        message=record.get("message"),
        failed_tests=tuple(test for tally in tallies for test in tally["failed"]),
        digest=record.get("digest"),
        error=record.get("error"),
        record=record,
    )


def unless_refused(result: Result) -> Result:
    if result.error is not None:
        raise AnswerError(result.error)
    return result
