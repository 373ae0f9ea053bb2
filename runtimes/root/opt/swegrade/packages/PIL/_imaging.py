"""Pillow's core, which is built into the interpreter."""

import sys

import _swegrade

core = __import__("_pillow_imaging")


def lacking(name: str) -> object:
    if name.endswith(("_decoder", "_encoder")):
        _swegrade.gap("call", f"PIL {name}")
    raise AttributeError(f"module 'PIL._imaging' has no attribute {name!r}")


vars(core)["__getattr__"] = lacking
sys.modules[__name__] = core
