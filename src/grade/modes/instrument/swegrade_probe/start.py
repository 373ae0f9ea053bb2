"""Run by a `.pth` file: adapts unittest or SymPy's runner as soon as it has been imported."""

from __future__ import annotations

import os
import sys
from _frozen_importlib_external import PathFinder

from .orders import RUNNER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

MODULES = {"unittest": ["unittest.runner"], "sympy": ["sympy.testing.runtests", "sympy.utilities.runtests"]}[RUNNER]


def claim() -> None:
    """Leaves alone the runners that the tests themselves start."""
    os.environ.pop("SWEGRADE_PROBE", None)


class Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in MODULES else None
        if spec is None:
            return None
        sys.meta_path.remove(Finder)
        loader: Any = spec.loader

        def exec_module(module: ModuleType) -> None:
            del loader.exec_module
            loader.exec_module(module)
            __import__(f"{__package__}.on_{RUNNER}", fromlist=["adapt"]).adapt(module, claim)

        loader.exec_module = exec_module
        return spec


sys.meta_path.insert(0, Finder)
