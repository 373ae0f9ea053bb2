"""Choosing tests in SymPy's own runner, which loads and runs one file at a time."""

from __future__ import annotations

import functools
import re
import sys

from . import choice, orders, reach

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def listed_in(path: str) -> set[int]:
    with open(path, encoding="utf8", errors="replace") as file:
        places = map(choice.place, re.findall(r"\ndef (test_\w+)", file.read()))
    return {place for place in places if place is not None}


def recording_reach(test: Callable[[], None]) -> Callable[[], None]:
    def go(is_again: bool) -> bool:
        reach.begin(is_again)
        try:
            test()
        finally:
            wants_another = reach.end(choice.place(test.__name__), is_again)
        return wants_another

    @functools.wraps(test)
    def recorded() -> None:
        if go(is_again=False):
            go(is_again=True)

    return recorded


class Files(list[str]):
    """The runner sorts its files just before it runs them."""

    urgent: set[str]

    def sort(self, **_: Any) -> None:
        super().sort(key=lambda path: (path not in self.urgent, path))


class Steering:
    def __init__(self, tests: Any) -> None:
        listed = {path: listed_in(path) for path in tests._testfiles}
        everywhere = [place for places in listed.values() for place in places]
        # The log does not say which file a name is from, so with such a name the order of the files matters.
        self.ambiguous = {place for place in everywhere if everywhere.count(place) > 1}
        if not self.ambiguous:
            tests._testfiles = Files(tests._testfiles)
            tests._testfiles.urgent = {path for path in listed if any(map(choice.is_urgent, listed[path]))}
        self.queue: list[Any] = []
        self.settling: dict[Any, int | None] = {}
        self.stopped = False
        self.reporter = tests._reporter
        test_file = tests.test_file
        tests.test_file = lambda *args, **options: None if self.stopped else test_file(*args, **options)
        self.precede("entering_filename", self.choose)
        self.precede("leaving_filename", self.leave)
        self.precede("test_fail", self.fail)
        self.precede("test_exception", self.fail)

    def precede(self, name: str, step: Callable[[], None]) -> None:
        method = getattr(self.reporter, name)

        def preceded(*args: Any, **options: Any) -> Any:
            step()
            return method(*args, **options)

        setattr(self.reporter, name, preceded)

    def choose(self) -> None:
        # The runner has no hook for this: the list that it is about to walk is a local of its `test_file`.
        self.queue = sys._getframe(2).f_locals.get("funcs", [])
        # A file's total follows its last test on one line, which hides that test from the log's parser.
        found = self.queue[:-1]
        chosen = choice.arrange([function.__name__ for function in found])
        self.queue[:] = [found[position] for position, _ in chosen]
        if orders.RECORDS_REACH:
            self.queue[:] = map(recording_reach, self.queue)
        self.settling = {found[position]: at for position, at in chosen if at not in self.ambiguous}

    def leave(self) -> None:
        self.settling = {}
        self.reporter.write("\n")

    def fail(self) -> None:
        listed_at = self.settling.get(getattr(self.reporter, "_active_f", None))
        if listed_at is not None:
            choice.announce_stop(listed_at)
            self.stopped = True
            self.queue.clear()


def adapt(module: Any, claim: Callable[[], None]) -> None:
    runner: Any = getattr(module, "SymPyTests", None)
    test: Any = getattr(runner, "test", None)

    def test_chosen(tests: Any, *args: Any, **options: Any) -> Any:
        runner.test = test
        claim()
        if all(hasattr(tests, name) for name in ("_testfiles", "_reporter", "test_file")):
            Steering(tests)
        return test(tests, *args, **options)

    if test is not None:
        runner.test = test_chosen
