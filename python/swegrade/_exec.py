"""One command in a task's sandbox."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from swegrade._binary import find_binary
from swegrade._settings import Settings, flags


def exec(
    dataset: str | os.PathLike[str],
    instance_id: str,
    command: Sequence[str] = (),
    *,
    patch: str | bytes | None = None,
    gold: bool = False,
    test: str | None = None,
    input: str | None = None,
    capture_output: bool = True,
    settings: Settings | None = None,
) -> subprocess.CompletedProcess[str]:
    """Runs `swegrade exec`, and returns what `subprocess.run` would.

    With `capture_output=False` and no `input`, the command has this process's streams, so `pdb` works.
    Of the settings, `repair`, `offline`, `cache_dir`, `mirrors` and `extra_args` apply.
    """
    if isinstance(command, str):
        raise TypeError(f"command is a list of words, such as {command.split()!r}")
    settings = settings or Settings()
    options = {
        "instance": instance_id,
        "gold": gold,
        "test": test,
        "repair": settings.repair,
        "offline": settings.offline,
        "cache-dir": settings.cache_dir,
        "mirrors": settings.mirrors,
    }
    with tempfile.TemporaryDirectory() as folder:
        if patch:
            options["predictions"] = diff = Path(folder, "answer.diff")
            diff.write_bytes(patch.encode(errors="surrogateescape") if isinstance(patch, str) else patch)
        return subprocess.run(
            [find_binary(), "exec", os.fspath(dataset), *flags(options, settings), "--", *command],
            input=input or ("" if capture_output else input),
            capture_output=capture_output,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
