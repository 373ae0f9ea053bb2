"""Prints the syntax error of each file that is named, after a zero byte. It runs none of their code."""

import sys
from _frozen_importlib_external import SourceFileLoader

sys.dont_write_bytecode = True
for path in sys.argv[1:]:
    try:
        # As an import would, so that the task's own Python decides.
        SourceFileLoader("checked", "/testbed/" + path).get_code("checked")
    except SyntaxError as error:
        print(f"\0{path}, line {error.lineno}: {type(error).__name__}: {error.msg}", end="")
    except Exception:
        continue
