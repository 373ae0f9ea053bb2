"""The commands that the shell runs itself."""

import posix

from .expansion import Scope
from .system import Exit, Unsupported, wait, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

UNSUPPORTED = {
    *(".", "alias", "break", "command", "continue", "eval", "getopts", "hash", "local", "read"),
    *("readonly", "return", "shift", "times", "trap", "type", "ulimit"),
}
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "a": "\a", "b": "\b", "e": "\x1b", "f": "\f", "v": "\v", "\\": "\\"}
# The signs of left minus right for which each holds.
COMPARISONS = {"-eq": (0,), "-ne": (-1, 1), "-lt": (-1,), "-le": (-1, 0), "-gt": (1,), "-ge": (0, 1)}
ACCESSES = {"-e": posix.F_OK, "-r": posix.R_OK, "-w": posix.W_OK, "-x": posix.X_OK}
FILE_TYPES = {"-f": 0o100000, "-d": 0o040000}


class State(Scope):
    def __init__(self) -> None:
        super().__init__()
        self.exit_on_error = False
        self.jobs: list[int] = []
        self.substitution_status = 0


def change_directory(shell: State, arguments: list[str]) -> int:
    posix.chdir(arguments[0] if arguments else shell.variables.get("HOME", "."))
    shell.variables["PWD"] = posix.getcwd()
    return 0


def print_directory(shell: State, arguments: list[str]) -> int:
    write(1, posix.getcwd() + "\n")
    return 0


def echo(shell: State, arguments: list[str]) -> int:
    no_newline = arguments[:1] == ["-n"]
    text, backslash, rest = " ".join(arguments[no_newline:]).partition("\\")
    while backslash:
        if rest.startswith(tuple("c01234567")):
            raise Unsupported(f"echo \\{rest[0]}")
        text += ESCAPES.get(rest[:1], backslash + rest[:1])
        plain, backslash, rest = rest[1:].partition("\\")
        text += plain
    write(1, text if no_newline else text + "\n")
    return 0


def exit_shell(shell: State, arguments: list[str]) -> int:
    if arguments and not arguments[0].isdecimal():
        raise Exit(2, f"exit: Illegal number: {arguments[0]}")
    raise Exit(int(arguments[0]) % 256 if arguments else shell.status)


def export(shell: State, arguments: list[str]) -> int:
    for name, equals, value in (argument.partition("=") for argument in arguments):
        shell.exported.add(name)
        if equals:
            shell.variables[name] = value
    return 0


def unset(shell: State, arguments: list[str]) -> int:
    for name in arguments:
        shell.variables.pop(name, None)
        shell.exported.discard(name)
    return 0


def set_options(shell: State, arguments: list[str]) -> int:
    if not arguments:
        write(1, "".join(f"{name}='{value}'\n" for name, value in sorted(shell.variables.items())))
    elif arguments in (["-e"], ["+e"]):
        shell.exit_on_error = arguments == ["-e"]
    elif arguments[0] == "--":
        shell.arguments[1:] = arguments[1:]
    else:
        raise Unsupported(f"set {arguments[0]}")
    return 0


def umask(shell: State, arguments: list[str]) -> int:
    if "".join(arguments).strip("01234567"):
        raise Unsupported("a mask in letters")
    former = posix.umask(int(arguments[0], 8) if arguments else 0)
    if not arguments:
        posix.umask(former)
        write(1, f"{former:04o}\n")
    return 0


def wait_for_jobs(shell: State, arguments: list[str]) -> int:
    status = 0
    for job in [int(argument) for argument in arguments] or shell.jobs[:]:
        shell.jobs.remove(job)
        status = wait(job)
    return status if arguments else 0


def kill(shell: State, arguments: list[str]) -> int:
    import signal

    name = "TERM"
    if arguments[:1] == ["-s"]:
        _, name, *arguments = arguments
    elif arguments and arguments[0].startswith("-"):
        name, *arguments = arguments
    name = name.lstrip("-")
    for process in arguments:
        posix.kill(int(process), int(getattr(signal, f"SIG{name}", name)))
    return 0


def holds(words: list[str]) -> bool:
    if len(words) < 2:
        return any(words)
    if len(words) == 3 and words[1] in ("=", "!="):
        return (words[0] == words[2]) == (words[1] == "=")
    if len(words) == 3 and words[1] in COMPARISONS:
        difference = int(words[0]) - int(words[2])
        return (difference > 0) - (difference < 0) in COMPARISONS[words[1]]
    if words[0] == "!":
        return not holds(words[1:])
    if len(words) == 2 and words[0] in ("-n", "-z"):
        return bool(words[1]) == (words[0] == "-n")
    if len(words) == 2 and words[0] in ACCESSES:
        return posix.access(words[1], ACCESSES[words[0]])
    if len(words) == 2 and words[0] in FILE_TYPES:
        return posix.access(words[1], posix.F_OK) and posix.stat(words[1]).st_mode & 0o170000 == FILE_TYPES[words[0]]
    raise Unsupported("this form of test")


def bracket(shell: State, arguments: list[str]) -> int:
    if arguments[-1:] != ["]"]:
        raise ValueError("missing ]")
    return int(not holds(arguments[:-1]))


BUILTINS: "dict[str, Callable[[State, list[str]], int]]" = {
    ":": lambda shell, arguments: 0,
    "[": bracket,
    "cd": change_directory,
    "echo": echo,
    "exit": exit_shell,
    "export": export,
    "false": lambda shell, arguments: 1,
    "kill": kill,
    "pwd": print_directory,
    "set": set_options,
    "test": lambda shell, arguments: int(not holds(arguments)),
    "true": lambda shell, arguments: 0,
    "umask": umask,
    "unset": unset,
    "wait": wait_for_jobs,
}
