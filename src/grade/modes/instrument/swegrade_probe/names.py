"""What each runner's log calls a test."""

from __future__ import annotations

import os

from .orders import RUNNER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from unittest import TestCase


def of_case(case: TestCase) -> str:
    return (case.shortDescription() or str(case)).strip()


def case_in(frame: FrameType) -> TestCase | None:
    """The unittest case whose method runs in `frame`."""
    code = frame.f_code
    first = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
    return first if hasattr(type(first), "shortDescription") else None


def of_running(frame: FrameType) -> str:
    """The name of the test whose function runs in `frame`. This relies on nothing inside the runner."""
    if RUNNER == "pytest":
        return os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
    if RUNNER == "unittest":
        case = case_in(frame)
        return "" if case is None else of_case(case)
    return frame.f_code.co_name
