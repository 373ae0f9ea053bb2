"""The few programs that test suites start. An option that one lacks is a gap."""

import posix
import time

from .system import DEFAULT_PATH, Exit, Unsupported, environment, run_guarded, run_program, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def options_and_operands(arguments: list[str], known: str) -> tuple[str, list[str]]:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    flags = [argument for argument in arguments[:end] if argument.startswith("-") and argument != "-"]
    for flag in flags:
        if flag[1:].strip(known):
            raise Unsupported(f"option {flag}")
    return "".join(flags), [argument for argument in arguments[:end] if argument not in flags] + arguments[end + 1 :]


def for_each(name: str, operands: list[str], action: "Callable[[str], object]") -> int:
    """One operand's failure does not stop the others."""
    if not operands:
        raise Exit(1, "missing operand")
    status = 0
    for operand in operands:

        def act(operand: str = operand) -> int:
            action(operand)
            return 0

        status = max(status, run_guarded(name, act))
    return status


def cat(arguments: list[str]) -> int:
    def copy(path: str) -> None:
        descriptor = posix.dup(0) if path == "-" else posix.open(path, posix.O_RDONLY)
        while data := posix.read(descriptor, 65536):
            write(1, data)
        posix.close(descriptor)

    return for_each("cat", options_and_operands(arguments, "u")[1] or ["-"], copy)


def echo(arguments: list[str]) -> int:
    if arguments[:1] == ["-e"]:
        raise Unsupported("option -e")
    write(1, " ".join(arguments[1:]) if arguments[:1] == ["-n"] else " ".join(arguments) + "\n")
    return 0


def env(arguments: list[str]) -> int:
    variables = environment()
    while arguments and (arguments[0].startswith("-") or "=" in arguments[0]):
        argument = arguments.pop(0)
        if argument in ("-i", "-"):
            variables.clear()
        elif argument == "-u" and arguments:
            variables.pop(arguments.pop(0), None)
        elif argument.startswith("-"):
            raise Unsupported(f"option {argument}")
        else:
            name, _, variables[name] = argument.partition("=")
    if arguments:
        return run_program(arguments, variables, variables.get("PATH", DEFAULT_PATH), replace=True)
    write(1, "".join(f"{name}={value}\n" for name, value in variables.items()))
    return 0


def ls(arguments: list[str]) -> int:
    import os

    options, operands = options_and_operands(arguments, "1aA")
    paths = sorted(operands or ["."])
    blocks = ["".join(f"{path}\n" for path in paths if os.path.lexists(path) and not os.path.isdir(path))]
    for folder in filter(os.path.isdir, paths):
        names = os.listdir(folder) + ([".", ".."] if "a" in options else [])
        shown = sorted(name for name in names if "a" in options.lower() or not name.startswith("."))
        blocks.append("".join(f"{line}\n" for line in ([f"{folder}:"] if paths[1:] else []) + shown))
    missing = [path for path in paths if not os.path.lexists(path)]
    write(2, "".join(f"ls: cannot access '{path}': No such file or directory\n" for path in missing))
    write(1, "\n".join(filter(None, blocks)))
    return 2 if missing else 0


def mkdir(arguments: list[str]) -> int:
    import os

    options, paths = options_and_operands(arguments, "p")
    return for_each("mkdir", paths, lambda path: os.makedirs(path, exist_ok=True) if options else os.mkdir(path))


def pwd(arguments: list[str]) -> int:
    write(1, posix.getcwd() + "\n")
    return 0


def rm(arguments: list[str]) -> int:
    import os

    options, paths = options_and_operands(arguments, "rRf")

    def remove(path: str) -> None:
        if "r" in options.lower() and os.path.isdir(path) and not os.path.islink(path):
            for name in os.listdir(path):
                remove(f"{path}/{name}")
            os.rmdir(path)
        elif "f" not in options or os.path.lexists(path):
            os.unlink(path)

    return for_each("rm", paths, remove) if paths or "f" not in options else 0


def sleep(arguments: list[str]) -> int:
    def pause(interval: str) -> None:
        unit = {"s": 1, "m": 60, "h": 3600, "d": 86400}.get(interval[-1:])
        try:
            time.sleep(float(interval[:-1]) * unit if unit else float(interval))
        except (ValueError, OverflowError):
            raise Exit(1, f"invalid time interval '{interval}'") from None

    return for_each("sleep", arguments, pause)


def touch(arguments: list[str]) -> int:
    def update(path: str) -> None:
        if not posix.access(path, posix.F_OK):
            posix.close(posix.open(path, posix.O_WRONLY | posix.O_CREAT, 0o666))
        posix.utime(path)

    return for_each("touch", options_and_operands(arguments, "")[1], update)


UTILITIES: "dict[str, Callable[[list[str]], int]]" = {
    "cat": cat,
    "echo": echo,
    "env": env,
    "false": lambda arguments: 1,
    "ls": ls,
    "mkdir": mkdir,
    "pwd": pwd,
    "rm": rm,
    "sleep": sleep,
    "touch": touch,
    "true": lambda arguments: 0,
}
