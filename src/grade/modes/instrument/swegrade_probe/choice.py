"""Which tests run, in what order, and whose failure ends the run. All three runners share this."""

from __future__ import annotations

import atexit
import hashlib

from . import orders

STOPPED = "swegrade --fast stopped at expected test"


def digest(name: str) -> str:
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:16]


def stem(name: str) -> str:
    """What is left of a name however a parser mangles its parameters or its reason."""
    return name.partition("[")[0].partition(" - ")[0]


def place(name: str) -> int | None:
    return orders.PLACES.get(digest(name))


def is_urgent(listed_at: int | None) -> bool:
    return listed_at is not None and listed_at < orders.URGENT


def wanted_places() -> set[int]:
    """Read as late as possible, since answers share all that comes before."""
    try:
        with open(orders.NOTE, "rb") as file:
            return set(map(int, file))
    except FileNotFoundError:
        return set(range(len(orders.STEMS)))


def arrange(names: list[str]) -> list[tuple[int, int | None]]:
    """The positions in `names` to run, each with its place in the host's list if its failure settles the verdict."""
    exact = [place(name) for name in names]
    # Of tests with one name, the log's parser keeps the last.
    last = {listed_at: position for position, listed_at in enumerate(exact)}
    mangled: dict[str, int] = {}
    for index, stem_digest in enumerate(orders.STEMS):
        if index not in last:
            mangled.setdefault(stem_digest, index)
    urgent: list[tuple[int, int | None]] = []
    others: list[tuple[int, int | None]] = []
    wanted = wanted_places()
    for position, listed_at in enumerate(exact):
        settles = listed_at if orders.STOP_AT_FAILURE and last[listed_at] == position else None
        if listed_at is None:
            listed_at = mangled.get(digest(stem(names[position])))
        if listed_at in wanted:
            (urgent if is_urgent(listed_at) else others).append((position, settles))
    return urgent + others


def announce_stop(listed_at: int) -> None:
    atexit.register(print, f"\n{STOPPED} {listed_at}", flush=True)
