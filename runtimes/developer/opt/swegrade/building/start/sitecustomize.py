"""Has Cython recall what it made of the same files before, in this build or another of the project."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

COMPILER = "Cython.Compiler.Main"


class Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: object = None) -> "ModuleSpec | None":
        spec: Any = PathFinder.find_spec(name, path) if name == COMPILER else None
        if spec is None:
            return None
        load = spec.loader.exec_module

        def load_and_wrap(module: Any) -> None:
            load(module)
            sys.path.append("/opt/swegrade")
            from building.cython_notes import with_notes

            module.run_pipeline = with_notes(module.run_pipeline, module)

        spec.loader.exec_module = load_and_wrap
        return spec  # type: ignore[no-any-return]


sys.meta_path.insert(0, Finder)
