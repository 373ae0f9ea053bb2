"""Prints, as JSON, the fatal errors that a patch brings into the files it changes. It runs none of their code.

The arguments are the minor version of the task's Python, the folder of the files as they were, and their paths.
"""

import ast
import json
import os
import sys
import warnings
from collections import Counter
from typing import NamedTuple

from pyflakes import checker, messages

FATAL = (messages.UndefinedName, messages.UndefinedLocal, messages.UndefinedExport)
SYNTAX = "a syntax error"


class Finding(NamedTuple):
    # Holds no line number, so that an old error is still known after its code has moved.
    identity: str
    text: str


def refuse_assignment_expressions(tree: ast.AST) -> None:
    """The parser of 3.9 takes them whatever version it is asked for."""
    for node in ast.walk(tree):
        if isinstance(node, ast.NamedExpr):
            raise SyntaxError("`:=` is only supported in Python 3.8 and greater", ("", node.lineno, 1, None))


def findings(folder: str, path: str, minor: int) -> list[Finding]:
    if not os.path.isfile(os.path.join(folder, path)):
        return []
    with open(os.path.join(folder, path), "rb") as file:
        source = file.read()
    try:
        tree = ast.parse(source, path, feature_version=(3, minor))
        if minor < 8 and b":=" in source:
            refuse_assignment_expressions(tree)
        # The parser lets some errors through, such as a `return` outside a function.
        compile(tree, path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, MemoryError, RecursionError) as error:
        return [Finding(SYNTAX, f"{path}:{getattr(error, 'lineno', None) or 1}: {getattr(error, 'msg', repr(error))}")]
    lines = source.splitlines()
    return [
        Finding(message.message_args[0], f"{path}:{message.lineno}: {message.message % message.message_args}")
        for message in checker.Checker(tree, path).messages
        if isinstance(message, FATAL) and b"# noqa" not in b"".join(lines[message.lineno - 1 : message.lineno]).lower()
    ]


def introduced(minor: int, old_folder: str, paths: list[str]) -> list[str]:
    now = {path: findings(".", path, minor) for path in paths}
    if not any(now.values()):
        return []
    known: Counter[str] = Counter()
    for path in paths:
        before = [finding.identity for finding in findings(old_folder, path, minor)]
        if before == [SYNTAX]:
            # What such a file had wrong before cannot be told.
            del now[path]
        else:
            known.update(before)
    new = []
    for finding in (finding for found in now.values() for finding in found):
        known[finding.identity] -= 1
        if known[finding.identity] < 0:
            new.append(finding.text)
    return new


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(3000)
    print(json.dumps(introduced(int(sys.argv[1]), sys.argv[2], sys.argv[3:])))
