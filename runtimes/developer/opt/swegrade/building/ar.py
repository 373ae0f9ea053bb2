"""`ar`, for adding objects to an archive."""

import os
import sys

from . import host


def main(argv: list[str]) -> None:
    operation, archive, *objects = argv[1:]
    if "r" not in operation and "q" not in operation:
        sys.exit(None if operation.strip("-") == "s" else f"ar: the sandbox's ar cannot do {operation}")
    jobs = []
    for path in [archive] * os.path.exists(archive) + objects:
        _, more = host.read_ticket(path) or sys.exit(f"ar: {path} is not of this build")
        jobs += more
    host.write(archive, host.ticket(host.ARCHIVE, list(dict.fromkeys(jobs))))
