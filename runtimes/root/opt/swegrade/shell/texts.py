"""The programs that work on text. They sort and match as in the C locale."""

import posix

from .arguments import lines_of, number, open_input, parse
from .system import Exit, Unsupported, read_all, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

ESCAPES = dict(zip("abfnrtv\\", "\a\b\f\n\r\t\v\\"))


def write_lines(lines: "Iterable[str]") -> int:
    write(1, "".join(f"{line}\n" for line in lines))
    return 0


def unescaped(text: str) -> str:
    import re

    def character(match: "re.Match[str]") -> str:
        if match[1] not in ESCAPES:
            raise Unsupported(f"escape {match[0]}")
        return ESCAPES[match[1]]

    return re.sub(r"\\(.)", character, text)


def only_input(paths: list[str]) -> int:
    if paths[1:]:
        raise Unsupported("several files")
    return open_input(paths[0] if paths else "-")


def cut(arguments: list[str]) -> int:
    options, paths = parse(arguments, "c:d:f:")
    ranges = [part.partition("-") for part in (options.get("f") or options.get("c", "")).split(",")]
    bounds = [(number(first or "1"), number(last or "9999999" if dash else first)) for first, dash, last in ranges]
    separator = options.get("d", "\t") if "f" in options else ""

    def chosen(line: str) -> str:
        parts = enumerate(line.split(separator) if separator else line, 1)
        kept = (part for place, part in parts if any(first <= place <= last for first, last in bounds))
        return separator.join(kept) if separator in line else line

    return write_lines(map(chosen, lines_of(paths)))


def echo(arguments: list[str]) -> int:
    if arguments[:1] == ["-e"]:
        raise Unsupported("option -e")
    write(1, " ".join(arguments[1:]) if arguments[:1] == ["-n"] else " ".join(arguments) + "\n")
    return 0


def grep(arguments: list[str]) -> int:
    import re

    options, paths = parse(arguments, "EFce:inqv")
    if not ("e" in options or paths):
        raise Exit(2, "missing pattern")
    pattern = options["e"] if "e" in options else paths.pop(0)
    if "F" in options:
        pattern = re.escape(pattern)
    elif "\\" in pattern or "[[" in pattern:
        raise Unsupported("an escape or a class in a pattern")
    elif "E" not in options:
        pattern = re.sub(r"(\[[^]]+\])|([+?(){}|])", lambda match: match[1] or re.escape(match[2]), pattern)
    matcher, status = re.compile(pattern, re.IGNORECASE if "i" in options else 0), 1
    for path in paths or ["-"]:
        label = f"{path}:" if paths[1:] else ""
        lines = enumerate(lines_of([path]), 1)
        found = [(place, line) for place, line in lines if bool(matcher.search(line)) != ("v" in options)]
        shown = [label + (f"{place}:" if "n" in options else "") + line for place, line in found]
        write_lines([] if "q" in options else [f"{label}{len(found)}"] if "c" in options else shown)
        status &= not found
    return status


def counted_options(arguments: list[str]) -> tuple[dict[str, str], list[str]]:
    """Takes `-5` for `-n5`."""
    return parse([f"-n{word[1:]}" if word[1:].isdecimal() and word[0] == "-" else word for word in arguments], "c:n:")


def head(arguments: list[str]) -> int:
    options, paths = counted_options(arguments)
    left = number(options.get("c") or options.get("n", "10"))
    # Its input may never end.
    with open(only_input(paths), "rb") as file:
        if "c" in options:
            write(1, file.read(left))
        else:
            write(1, b"".join(line for _, line in zip(range(left), file)))
    return 0


def printf(arguments: list[str]) -> int:
    import re

    form, *values = arguments or [""]

    def field(match: "re.Match[str]") -> str:
        if match[1] not in "%sdixof":
            raise Unsupported(f"format {match[0]}")
        if match[1] == "%":
            return "%"
        value = values.pop(0) if values else ""
        return match[0] % (value if match[1] == "s" else (float if match[1] == "f" else int)(value or 0))

    while True:
        before = len(values)
        write(1, re.sub(r"%[-+ #0-9.]*(.)", field, unescaped(form)))
        if len(values) in (0, before):
            return 0


def seq(arguments: list[str]) -> int:
    if not 1 <= len(arguments) <= 3:
        raise Exit(1, "missing operand")
    *before, last = map(number, arguments)
    first, step = before + [1] * (2 - len(before))
    return write_lines(map(str, range(first, last + 1, step or 1)))


def sort(arguments: list[str]) -> int:
    import re

    options, paths = parse(arguments, "nru")

    def value(line: str) -> "float | str":
        start = re.match(r"\s*-?\d+(\.\d+)?", line)
        return line if "n" not in options else float(start[0]) if start else 0

    lines = lines_of(paths)
    lines = list({value(line): line for line in reversed(lines)}.values()) if "u" in options else lines
    return write_lines(sorted(lines, key=lambda line: (value(line), line), reverse="r" in options))


def tail(arguments: list[str]) -> int:
    options, paths = counted_options(arguments)
    count = options.get("c") or options.get("n", "10")
    with open(only_input(paths), "rb") as file:
        parts = [bytes([byte]) for byte in file.read()] if "c" in options else list(file)
    start = number(count[1:]) - 1 if count.startswith("+") else len(parts) - number(count)
    write(1, b"".join(parts[max(start, 0) :]))
    return 0


def tee(arguments: list[str]) -> int:
    options, paths = parse(arguments, "a")
    flags = posix.O_WRONLY | posix.O_CREAT | (posix.O_APPEND if options else posix.O_TRUNC)
    outputs = [1] + [posix.open(path, flags, 0o666) for path in paths]
    while data := posix.read(0, 65536):
        for output in outputs:
            write(output, data)
    return 0


def tr(arguments: list[str]) -> int:
    import re

    def spelled_out(text: str) -> str:
        text = unescaped(text).replace("[:lower:]", "a-z").replace("[:upper:]", "A-Z").replace("[:digit:]", "0-9")
        if "[:" in text:
            raise Unsupported("that class of characters")
        return re.sub("(.)-(.)", lambda ends: "".join(map(chr, range(ord(ends[1]), ord(ends[2]) + 1))), text)

    options, operands = parse(arguments, "d")
    if len(operands) != 2 - len(options) or not all(operands):
        raise Exit(1, "missing operand")
    old, new = spelled_out(operands[0]), spelled_out(operands[-1])
    table = {ord(character): None if options else new[min(place, len(new) - 1)] for place, character in enumerate(old)}
    write(1, read_all(0).translate(table))
    return 0


def uniq(arguments: list[str]) -> int:
    from itertools import groupby

    options, paths = parse(arguments, "c")
    if paths[1:]:
        raise Unsupported("a file to write")
    return write_lines(f"{len(list(run)):7} {line}" if options else line for line, run in groupby(lines_of(paths)))


def wc(arguments: list[str]) -> int:
    options, paths = parse(arguments, "clw")
    if len(options) != 1:
        raise Unsupported("several counts")
    with open(only_input(paths), "rb") as file:
        data = file.read()
    count = data.count(b"\n") if "l" in options else len(data.split() if "w" in options else data)
    return write_lines([" ".join([str(count), *paths])])


def yes(arguments: list[str]) -> int:
    while True:
        write_lines([" ".join(arguments) or "y"] * 1024)
