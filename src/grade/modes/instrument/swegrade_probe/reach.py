"""Which of the marked functions each test reaches.

A test may use what a function did earlier, through a cache or a fixture. So a test that enters any is run again at
once. A function that it then enters less often, or that is entered between tests, is reached by every later test.
"""

from __future__ import annotations

# By name, so that a test which mocks them changes nothing here.
from io import FileIO
from posix import getpid

REACHED = "/dev/shm/.swegrade-reached"
# What other processes have entered.
ELSEWHERE = "/dev/shm/.swegrade-entered"

runner = 0
entries: dict[int, int] = {}
# Those of a test's first go that its second has not made again.
unrepeated: dict[int, int] = {}
lasting: set[int] = set()


def append(path: str, numbers: list[int]) -> None:
    with FileIO(path, "a") as file:
        file.write(" ".join(map(str, numbers)).encode() + b"\n")


def enter(function: int) -> None:
    if function not in entries and getpid() != runner:
        append(ELSEWHERE, [function])
    entries[function] = entries.get(function, 0) + 1


def take_entries() -> dict[int, int]:
    found = entries.copy()
    entries.clear()
    with FileIO(ELSEWHERE, "a+") as file:
        file.seek(0)
        for function in map(int, file.readall().split()):
            found[function] = found.get(function, 0) + 1
        file.truncate(0)
    return found


def begin(is_again: bool = False) -> None:
    global runner
    runner = getpid()
    lasting.update(take_entries())
    if not is_again:
        lasting.update(unrepeated)
        unrepeated.clear()


def end(place: int | None, is_again: bool = False) -> bool:
    """Says whether the test is to be run again."""
    found = take_entries()
    if place is not None:
        append(REACHED, [place, *lasting, *found])
    for function, count in found.items():
        if not is_again:
            unrepeated[function] = count
        elif count >= unrepeated.get(function, 0):
            unrepeated.pop(function, None)
    return not is_again and not lasting.issuperset(found)
