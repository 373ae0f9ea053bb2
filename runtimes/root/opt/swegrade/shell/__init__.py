"""A small POSIX shell that behaves as dash does. What it cannot do is recorded as a gap.

It starts for every `shell=True`, so it imports only built-in modules until a command needs more.
"""

import _signal
import posix

from .system import run_guarded


def main(arguments: list[str]) -> None:
    # Undo what Python did to these, since children inherit an ignored signal.
    _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
    _signal.signal(_signal.SIGXFSZ, _signal.SIG_DFL)
    if _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    name = arguments[0].rpartition("/")[2]
    if name == "sh":
        from .interpreter import Shell

        posix._exit(run_guarded(name, lambda: Shell().main(arguments)))
    from .utilities import UTILITIES

    posix._exit(run_guarded(name, lambda: UTILITIES[name](arguments[1:])))
