"""Lets the packages at the top of /testbed be imported, but not its loose modules.

setuptools does this for an editable wheel of a project that has no src folder.
"""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

PROJECT = "/testbed"


class EditableFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if "." in name or not os.path.isfile(f"{PROJECT}/{name}/__init__.py"):
            return None
        return PathFinder.find_spec(name, [PROJECT])


sys.meta_path.append(EditableFinder)
