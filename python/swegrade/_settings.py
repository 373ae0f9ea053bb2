"""A grader's settings, and the command line that they stand for."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """Each has the meaning and the default of the `swegrade run` option of its name."""

    workers: int | None = None
    #: Seconds on the official harness, or a multiple of the gold patch's cost such as "10x". The default is "auto".
    timeout: int | str | None = None
    repair: bool = False
    strict: bool = False
    fast: bool = False
    no_cache: bool = False
    offline: bool = False
    cache_dir: str | os.PathLike[str] | None = None
    mirrors: str | os.PathLike[str] | None = None
    #: Keep results and logs below this folder, as `--keep-logs --out` does.
    logs: str | os.PathLike[str] | None = None
    #: Any other options, such as ["--backend", "wasm"].
    extra_args: Sequence[str] = ()


def arguments(dataset: str | os.PathLike[str] | None, settings: Settings) -> list[str]:
    options = {
        "repair": settings.repair,
        "strict": settings.strict,
        "fast": settings.fast,
        "no-cache": settings.no_cache,
        "offline": settings.offline,
        "keep-logs": settings.logs is not None,
        "workers": settings.workers,
        "timeout": settings.timeout,
        "cache-dir": settings.cache_dir,
        "mirrors": settings.mirrors,
        "out": settings.logs,
    }
    return ["run", "-p", "-", *flags(options, settings), *([] if dataset is None else ["--", os.fspath(dataset)])]


def flags(options: Mapping[str, object], settings: Settings) -> list[str]:
    """The words for those of `options` that are set, and then the extra ones."""
    if isinstance(settings.extra_args, str):
        raise TypeError(f"extra_args is a list of words, such as {settings.extra_args.split()!r}")
    words = []
    for name, value in options.items():
        if value is True:
            words.append(f"--{name}")
        elif value is not None and value is not False:
            words.append(f"--{name}={os.fspath(value) if isinstance(value, os.PathLike) else value}")
    return [*words, *settings.extra_args]
