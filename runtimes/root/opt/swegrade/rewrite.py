"""The clean rewriter: a path on standard input, and what pytest makes of that file, marshalled, on standard output.

On any error or warning the asking guest rewrites for itself, and so gets the same one.
"""

import gc
import importlib
import marshal
import os
import pathlib
import sys
import warnings

import _swegrade


def serve() -> int:
    path = pathlib.Path(os.fsdecode(os.read(0, 1 << 16)))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        _, code = sys.modules["_pytest.assertion.rewrite"]._rewrite_test(path, None)
    with open(1, "wb") as output:
        output.write(marshal.dumps(code))
    return bool(caught)


if __name__ == "__main__":
    gc.disable()
    sys.path.append(sys.argv[1])
    try:
        importlib.import_module("_pytest.assertion.rewrite")
    finally:
        # If pytest needs the project, as pluggy's does, then every copy fails.
        os.waitpid(_swegrade.fork_call(serve), 0)
