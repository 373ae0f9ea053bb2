"""Asking the host's compiler, and the files that stand for its results until they are needed.

An object, an archive or a library is at first a ticket: a line with its kind and the names of its jobs.
"""

import json
import os

import _swegrade

TICKET = b"!<jobs> "
OBJECT, ARCHIVE, LIBRARY = "object", "archive", "library"
# The driver makes this file before all else.
STARTED = "/tmp/started"
MUST_WAIT = "SWEGRADE_WAIT" in os.environ


class Failure(Exception):
    """With what the tool said."""


def ask(**question: object) -> bytes:
    with open(_swegrade.ask_tools(json.dumps(question).encode()), "rb") as file:
        sign, answer = file.read(1), file.read()
    if sign != b"+":
        raise Failure(answer.decode(errors="replace"))
    return answer


def write(path: str, content: bytes, mode: int = 0o644) -> None:
    with open(path, "wb") as file:
        file.write(content)
        if os.path.isfile(path):
            os.fchmod(file.fileno(), mode)


def ticket(kind: str, jobs: list[str]) -> bytes:
    return TICKET + " ".join([kind, *jobs]).encode() + b"\n"


def read_ticket(path: str) -> "tuple[str, list[str]] | None":
    with open(path, "rb") as file:
        if file.read(len(TICKET)) != TICKET:
            return None
        kind, *jobs = file.readline().decode().split()
        return kind, jobs
