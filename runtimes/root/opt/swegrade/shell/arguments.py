"""Reading a program's arguments. An option that it lacks is a gap."""

import posix

from .system import Exit, Unsupported, read_all, run_guarded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def parse(arguments: list[str], known: str, long: str = "") -> tuple[dict[str, str], list[str]]:
    """The options with their values, and the operands. `known` is as for getopt, and `long` has words like `all=a`."""
    letters = dict(word.split("=") for word in long.split())
    options: dict[str, str] = {}
    operands: list[str] = []
    rest = list(arguments)
    while rest:
        argument = rest.pop(0)
        name, _, value = argument[2:].partition("=")
        if argument == "--":
            return options, operands + rest
        if argument.startswith("--") and name in letters:
            options[letters[name]] = value
        elif argument.startswith("-") and argument != "-":
            for end, letter in enumerate(argument[1:], 2):
                if letter not in known.replace(":", ""):
                    raise Unsupported(f"option {argument}")
                if f"{letter}:" in known and not (argument[end:] or rest):
                    raise Exit(1, f"option requires an argument -- '{letter}'")
                options[letter] = (argument[end:] or rest.pop(0)) if f"{letter}:" in known else ""
                if f"{letter}:" in known:
                    break
        else:
            operands.append(argument)
    return options, operands


def number(text: str) -> int:
    if not text.isdecimal():
        raise Unsupported(f"number {text}")
    return int(text)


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


def open_input(path: str) -> int:
    return posix.dup(0) if path == "-" else posix.open(path, posix.O_RDONLY)


def lines_of(paths: list[str]) -> list[str]:
    """The lines of the files, or of standard input, without their ends."""
    texts = [read_all(open_input(path)) for path in paths or ["-"]]
    return [line for text in texts if text for line in text.removesuffix("\n").split("\n")]
