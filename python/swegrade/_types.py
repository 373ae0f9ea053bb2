"""What goes into a grader and what comes out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


class GraderError(RuntimeError):
    """The grader could not start, or has stopped."""


class AnswerError(ValueError):
    """An answer could not be read, or is to a task that the dataset does not have."""


@dataclass(frozen=True)
class Answer:
    """One patch for one task. `id` is yours: it can be anything, and comes back in `Result.answer`."""

    instance_id: str
    patch: str | bytes | None = field(repr=False)
    id: Any = None
    model: str = "unnamed"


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
