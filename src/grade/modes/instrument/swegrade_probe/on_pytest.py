"""Choosing tests in pytest, as a plugin. PYTEST_DONT_REWRITE lets its bytecode come from the cache."""

from __future__ import annotations

import os
import sys

from . import choice, orders, reach

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

settling: dict[str, tuple[Any, int]] = {}

# The sessions that the tests themselves start must be left alone.
others = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name and name != __name__]
if others:
    os.environ["PYTEST_PLUGINS"] = ",".join(others)


def pytest_collection_finish(session: Any) -> None:
    found = list(session.items)
    chosen = choice.arrange([item.nodeid for item in found])
    session.items[:] = [found[position] for position, _ in chosen]
    settling.update((found[position].nodeid, (session, at)) for position, at in chosen if at is not None)


def pytest_runtest_logreport(report: Any) -> None:
    # After an error in its teardown a test is listed as passed too, and pytest's version decides which comes last.
    if report.failed and report.when != "teardown" and report.nodeid in settling:
        session, listed_at = settling.pop(report.nodeid)
        choice.announce_stop(listed_at)
        session.shouldfail = "an expected test failed"


def pytest_runtest_protocol(item: Any, nextitem: Any) -> bool | None:
    if not orders.RECORDS_REACH:
        return None
    run = sys.modules["_pytest.runner"].runtestprotocol
    place = choice.place(item.nodeid)
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    reach.begin()
    # With its parent as the next item, only the test's own fixtures are torn down.
    run(item, nextitem=item.parent)
    if not reach.end(place):
        item.add_marker("skip")
    reach.begin(is_again=True)
    run(item, log=False, nextitem=nextitem)
    reach.end(place, is_again=True)
    return True
