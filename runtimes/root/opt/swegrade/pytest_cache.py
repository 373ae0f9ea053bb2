"""Where an installed pytest finds no `.pyc` of its own, gives it what a clean copy of its rewriter made of the file."""

import ast
import builtins
import sys

import _swegrade

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def state_of(rewrite: "Any") -> "list[object]":
    """All that decides what the rewriter makes. It is taken as the rewriter is loaded, and then must not change."""
    owners = (rewrite, rewrite.AssertionRewriter, ast, ast.NodeVisitor)
    values = [value for owner in owners for value in vars(owner).values()]
    return [builtins.compile, *values, *[value.__code__ for value in values if type(value) is type(state_of)]]


def serve(rewrite: "Any") -> None:
    read_own = rewrite._read_pyc

    def read_pyc(source: object, *arguments: object, **options: object) -> object:
        code, caller = read_own(source, *arguments, **options), sys._getframe(1)
        if code is not None or caller.f_globals is not vars(rewrite) or list(map(id, state_of(rewrite))) != ids:
            return code
        # The rewriter's one setting. The clean copy has it off.
        is_usual = not caller.f_locals["self"].config.getini("enable_assertion_pass_hook")
        return _swegrade.rewritten(source) if is_usual else None

    rewrite._read_pyc = read_pyc
    # Held, so that no other object can take one of these ids.
    read_pyc.__dict__["state"] = state = state_of(rewrite)
    ids = list(map(id, state))


# Before pytest 5 the rewriter was called in another way.
if hasattr(getattr(sys.modules.get("_pytest.assertion.rewrite"), "AssertionRewritingHook", None), "exec_module"):
    serve(sys.modules["_pytest.assertion.rewrite"])
