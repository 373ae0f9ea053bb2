"""Finds the `swegrade` program that was installed with this package."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import NoReturn

from swegrade._types import GraderError

NAME = "swegrade.exe" if sys.platform == "win32" else "swegrade"
#: The program's exit status for bad usage or input.
BAD_INPUT = 2


def find_binary() -> str:
    """The program's path: SWEGRADE_BIN if that is set, else this package's own copy, else the one on PATH."""
    found = os.environ.get("SWEGRADE_BIN") or next((path for path in _installed() if path.is_file()), None)
    found = found or shutil.which(NAME)
    if found is None:
        raise GraderError("the swegrade program is missing; install the package again, or set SWEGRADE_BIN to its path")
    return os.fspath(found)


def _installed() -> Iterator[Path]:
    """Where the installer put it, which need not be on PATH."""
    site_packages = Path(__file__).parent.parent
    # `pip install --target` records a place that it does not use.
    yield site_packages / "bin" / NAME
    for distribution in metadata.distributions(name="swegrade"):
        yield from (Path(file.locate()).resolve() for file in distribution.files or [] if file.name == NAME)


def ask_binary(words: Sequence[str], stdin: str = "") -> bytes:
    """What the program prints. Raises ValueError if it refuses its input, and GraderError for other trouble."""
    ran = subprocess.run([find_binary(), *words], input=stdin.encode(), capture_output=True, check=False)
    if ran.returncode:
        kind = ValueError if ran.returncode == BAD_INPUT else GraderError
        raise kind(ran.stderr.decode(errors="replace").strip().removeprefix("error: "))
    return ran.stdout


def become_binary(*first: str) -> NoReturn:
    """Runs the program with `first` and then this process's arguments, and exits as it does."""
    try:
        command = [find_binary(), *first, *sys.argv[1:]]
        if sys.platform != "win32":
            os.execv(command[0], command)
        # Windows cannot replace a process. Ctrl-C reaches the child too, which then chooses the exit status.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call(command))
    except (GraderError, OSError) as error:
        sys.exit(f"error: cannot start swegrade: {error}")
