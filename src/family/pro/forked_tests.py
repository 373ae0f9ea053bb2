"""A pytest plugin that runs each test in a copy of the process, as `--forked` does with the `os.fork` that we lack."""

import importlib
import multiprocessing
import os
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

runner = importlib.import_module("_pytest.runner")


def pytest_collection_modifyitems(config: Any, items: list[Any]) -> None:
    """Until ansible-test named the root folder, pytest printed each name as a path, in which `//` is `/`."""
    commands = Path(str(config.rootdir), "test/lib/ansible_test/_internal").glob("**/units/__init__.py")
    if not any("--rootdir" in command.read_text() for command in commands):
        for item in items:
            item._nodeid = os.path.normpath(item.nodeid)


def run_alone(item: Any, parent: Connection) -> None:
    serialise = item.config.hook.pytest_report_to_serializable
    parent.send([serialise(config=item.config, report=report) for report in runner.runtestprotocol(item, log=False)])
    # Threads that the test left behind must not be waited for.
    os._exit(0)


def reports_of(item: Any) -> list[Any]:
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=run_alone, args=(item, sender))
    child.start()
    sender.close()
    restore = item.config.hook.pytest_report_from_serializable
    try:
        return [restore(config=item.config, data=data) for data in receiver.recv()]
    except EOFError:
        return [runner.TestReport(item.nodeid, item.location, {}, "failed", "the test's process died", "call")]
    finally:
        receiver.close()
        child.join()


def pytest_runtest_protocol(item: Any) -> bool:
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in reports_of(item):
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
