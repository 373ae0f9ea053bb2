"""Choosing tests in unittest's runner, which Django's is built on."""

from __future__ import annotations

import copy

from . import choice, orders, reach

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any


def cases(test: Any) -> Iterator[Any]:
    if hasattr(test, "__iter__"):
        for inner in test:
            yield from cases(inner)
    else:
        yield test


def name_of(case: Any) -> str:
    return str(case.shortDescription() or case).strip()


def record_reach(result: Any, tests: list[Any]) -> Any:
    """`tests` is the list that the runner walks."""
    start_test, stop_test = result.startTest, result.stopTest
    copies = {id(case): copy.copy(case) for case in tests}

    def begin(case: Any) -> None:
        reach.begin(is_again=id(case) not in copies)
        start_test(case)

    def end(case: Any) -> None:
        stop_test(case)
        unused = copies.pop(id(case), None)
        if reach.end(choice.place(name_of(case)), is_again=unused is None):
            tests.insert([each is case for each in tests].index(True) + 1, unused)

    result.startTest, result.stopTest = begin, end
    return result


def stop_at_failure(result: Any, settling: dict[int, int | None]) -> Any:
    stop_test = result.stopTest

    def stop_test_and_maybe_run(case: Any) -> None:
        stop_test(case)
        listed_at = settling.pop(id(case), None)
        latest = [failed for failed, _ in result.failures[-1:] + result.errors[-1:]]
        # A subtest's failure is recorded under an object that points to its case.
        if listed_at is not None and any(getattr(failed, "test_case", failed) is case for failed in latest):
            choice.announce_stop(listed_at)
            result.stop()

    result.stopTest = stop_test_and_maybe_run
    return result


def adapt(module: Any, claim: Callable[[], None]) -> None:
    run = module.TextTestRunner.run

    def choose(runner: Any, suite: Any) -> None:
        found = list(cases(suite))
        chosen = choice.arrange([name_of(case) for case in found])
        suite._tests = [found[position] for position, _ in chosen]
        settling = {id(found[position]): listed_at for position, listed_at in chosen}
        make_result = runner._makeResult
        if orders.RECORDS_REACH:
            runner._makeResult = lambda: record_reach(make_result(), suite._tests)
        else:
            runner._makeResult = lambda: stop_at_failure(make_result(), settling)

    def run_chosen(runner: Any, test: Any) -> Any:
        module.TextTestRunner.run = run
        claim()
        if hasattr(test, "_tests"):
            choose(runner, test)
        return run(runner, test)

    module.TextTestRunner.run = run_chosen
