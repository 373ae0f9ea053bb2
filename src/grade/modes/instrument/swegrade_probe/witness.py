"""Watches test functions from the inside, where no hook or wrapper of the runner comes between."""

from __future__ import annotations

import sys

from . import names
from .channel import send


class Body:
    """Surrounds a test function's statements. A test that another one calls is part of that one."""

    outermost: Body | None = None

    def __enter__(self) -> None:
        if Body.outermost is None:
            self.name = names.of_running(sys._getframe(1))
            self.failed = False
            Body.outermost = self

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        if Body.outermost is self:
            Body.outermost = None
            send("raised" if raised or self.failed else "returned", self.name)


class Subtest:
    """Sits within `subTest`, which keeps a failure from reaching the function's end."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        if raised and raised.__name__ != "SkipTest" and Body.outermost:
            Body.outermost.failed = True
