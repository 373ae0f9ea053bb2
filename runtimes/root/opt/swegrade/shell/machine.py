"""The programs that tell of the machine and the user, or start another program."""

import posix
import time

from .arguments import for_each, number, parse
from .system import DEFAULT_PATH, Exit, Unsupported, environment, run_program, write

# The libraries that dlopen has built in.
LIBRARIES = ["libc.so.6", "libcrypt.so.1", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1", "libutil.so.1"]


def say(text: str) -> int:
    write(1, text + "\n")
    return 0


def date(arguments: list[str]) -> int:
    options, operands = parse(arguments, "d:uR", "date=d utc=u iso-8601=I")
    if operands[1:] or not "".join(operands or ["+"]).startswith("+") or options.get("I"):
        raise Unsupported(f"arguments {' '.join(arguments)}")
    if not options.get("d", "@").startswith("@"):
        raise Unsupported("a date in words")
    nanoseconds = number(options["d"][1:]) * 10**9 if "d" in options else time.time_ns()
    form = "%a, %d %b %Y %T %z" if "R" in options else "%F" if "I" in options else "%a %b %e %T %Z %Y"
    seconds, rest = divmod(nanoseconds, 10**9)
    ours = {"%s": str(seconds), "%N": f"{rest:09}", **({"%Z": "UTC"} if "u" in options else {})}
    parts = (operands[0][1:] if operands else form).split("%%")
    for code, text in ours.items():
        parts = [part.replace(code, text) for part in parts]
    return say(time.strftime("%%".join(parts), (time.gmtime if "u" in options else time.localtime)(seconds)))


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


def false(arguments: list[str]) -> int:
    return 1


def hostname(arguments: list[str]) -> int:
    if parse(arguments, "fs")[1]:
        raise Unsupported("a new name")
    return say(posix.uname().nodename)


def id(arguments: list[str]) -> int:
    options, users = parse(arguments, "Ggnru")
    if users not in ([], ["root"]):
        raise Unsupported("another user")
    return say("root" if "n" in options else "0" if options else "uid=0(root) gid=0(root) groups=0(root)")


def ldconfig(arguments: list[str]) -> int:
    if "p" not in parse(arguments, "p")[0]:
        return 0
    entries = [f"\t{name} (libc6,x86-64) => /lib/x86_64-linux-gnu/{name}" for name in LIBRARIES]
    return say("\n".join([f"{len(entries)} libs found in cache `/etc/ld.so.cache'", *entries]))


def nproc(arguments: list[str]) -> int:
    parse(arguments, "", "all=a")
    return say(str(len(posix.sched_getaffinity(0))))


def sleep(arguments: list[str]) -> int:
    def pause(interval: str) -> None:
        unit = {"s": 1, "m": 60, "h": 3600, "d": 86400}.get(interval[-1:])
        try:
            time.sleep(float(interval[:-1]) * unit if unit else float(interval))
        except (ValueError, OverflowError):
            raise Exit(1, f"invalid time interval '{interval}'") from None

    return for_each("sleep", arguments, pause)


def true(arguments: list[str]) -> int:
    return 0


def uname(arguments: list[str]) -> int:
    options, system = parse(arguments, "asnrvmpio", "all=a")[0] or {"s": ""}, posix.uname()
    fields = zip("snrvmpio", [*system, system.machine, system.machine, "GNU/Linux"])
    return say(" ".join(value for letter, value in fields if letter in options or "a" in options))


def which(arguments: list[str]) -> int:
    folders = environment().get("PATH", DEFAULT_PATH).split(":")
    status = 0 if arguments else 1
    for name in parse(arguments, "")[1]:
        paths = [name] if "/" in name else [f"{folder or '.'}/{name}" for folder in folders]
        found = next((path for path in paths if posix.access(path, posix.X_OK)), None)
        status |= say(found) if found else 1
    return status


def whoami(arguments: list[str]) -> int:
    return say("root")
