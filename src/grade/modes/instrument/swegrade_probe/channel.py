"""Findings travel in a file, apart from the log. Run as a module, this starts the tests and then prints that file.

Usage: channel WATCHED_FILE... -- COMMAND...
"""

from __future__ import annotations

import os
import sys

# By name, so that a test which mocks them changes nothing here.
from posix import close, write
from posix import open as open_descriptor

PATH = "/dev/shm/.swegrade-probe"
MARK = "swegrade-probe:"


def send(kind: str, subject: str) -> None:
    descriptor = open_descriptor(PATH, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    write(descriptor, f"{kind} {subject}\0".encode(errors="replace"))
    close(descriptor)


def state(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def relay(watched: list[str], command: list[str]) -> int:
    import subprocess

    before = {path: state(path) for path in watched}
    send("began", "")
    status = subprocess.call(command)
    for path in watched:
        if state(path) != before[path]:
            send("rewritten", path)
    with open(PATH, "rb") as file:
        # In hex, so that no log parser takes it for a result.
        print(f"\n{MARK}{file.read().hex()}")
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    divide = sys.argv.index("--")
    sys.exit(relay(sys.argv[1:divide], sys.argv[divide + 1 :]))
