"""A small POSIX shell that behaves as dash does. What it cannot do is recorded as a gap.

It starts for every `shell=True`, so it imports only built-in modules until a command needs more.
"""

import _signal
import posix

from .system import read_all, run_guarded


def main(arguments: list[str]) -> None:
    # Undo what Python did to these, since children inherit an ignored signal.
    _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
    _signal.signal(_signal.SIGXFSZ, _signal.SIG_DFL)
    if _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    name = arguments[0].rpartition("/")[2]
    module = "interpreter" if name == "sh" else module_of(name)
    if module == "interpreter":
        from .interpreter import Shell

        command = arguments if name == "sh" else ["sh", "-c", f'{name} "$@"', *arguments]
        posix._exit(run_guarded(name, lambda: Shell().main(command)))
    program = getattr(__import__(module, globals(), fromlist=[name], level=1), name)
    posix._exit(run_guarded(name, lambda: program(arguments[1:])))


def module_of(program: str) -> str:
    lines = read_all(posix.open(__file__.replace("__init__.py", "programs.txt"), posix.O_RDONLY)).splitlines()
    return next(line.partition(":")[0] for line in lines if program in line.partition(": ")[2].split())
