"""The programs that work on files."""

import os
import posix

from .arguments import for_each, open_input, parse
from .system import Exit, Unsupported, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

UMASK = posix.umask(0)
posix.umask(UMASK)


def basename(arguments: list[str]) -> int:
    path, *suffix = parse(arguments, "")[1] or [""]
    name = os.path.basename(path.rstrip("/")) or path[:1]
    write(1, (name.removesuffix("".join(suffix)) or name) + "\n")
    return 0


def cat(arguments: list[str]) -> int:
    def copy(path: str) -> None:
        descriptor = open_input(path)
        while data := posix.read(descriptor, 65536):
            write(1, data)
        posix.close(descriptor)

    return for_each("cat", parse(arguments, "u")[1] or ["-"], copy)


def changed_mode(mode: int, change: str) -> int:
    if change and not change.strip("01234567"):
        return int(change, 8)
    for clause in change.split(","):
        rest = clause.lstrip("ugoa")
        if rest[:1] not in ("+", "-", "=") or rest[1:].strip("rwx"):
            raise Unsupported(f"mode {clause}")
        named = {"u": 0o700, "g": 0o070, "o": 0o007, "a": 0o777}
        whose = 0
        for letter in clause[: -len(rest)]:
            whose |= named[letter]
        bits = sum({"r": 0o444, "w": 0o222, "x": 0o111}[letter] for letter in set(rest[1:]))
        bits &= whose or ~UMASK
        mode = mode & ~bits if rest[0] == "-" else (mode & ~(whose or 0o777) if rest[0] == "=" else mode) | bits
    return mode


def chmod(arguments: list[str]) -> int:
    change, *paths = arguments or [""]
    return for_each("chmod", paths, lambda path: os.chmod(path, changed_mode(os.stat(path).st_mode & 0o7777, change)))


def transfer(name: str, operands: list[str], action: "Callable[[str, str], object]", into: bool = True) -> int:
    """Acts on each source and its new path, which is inside the last operand if that is a folder."""
    *sources, target = operands or [""]
    is_folder = into and os.path.isdir(target)
    if sources[1:] and not is_folder:
        raise Exit(1, f"target '{target}' is not a directory")

    def act(source: str) -> None:
        action(source, os.path.join(target, os.path.basename(source.rstrip("/"))) if is_folder else target)

    return for_each(name, sources, act)


def cp(arguments: list[str]) -> int:
    import shutil

    options, operands = parse(arguments, "afpRr")
    copy_file = shutil.copy2 if options.keys() & set("ap") else shutil.copy

    def copy(source: str, target: str) -> None:
        if not os.path.isdir(source):
            copy_file(source, target)
        elif options.keys() & set("aRr"):
            shutil.copytree(source, target, symlinks=True, copy_function=copy_file, dirs_exist_ok=True)
        else:
            raise Exit(1, f"-r not specified; omitting directory '{source}'")

    return transfer("cp", operands, copy)


def dirname(arguments: list[str]) -> int:
    def show(path: str) -> None:
        write(1, (os.path.dirname(path.rstrip("/") or path) or ".") + "\n")

    return for_each("dirname", parse(arguments, "")[1], show)


def ln(arguments: list[str]) -> int:
    options, operands = parse(arguments, "fns")

    def link(source: str, target: str) -> None:
        if "f" in options and os.path.lexists(target):
            os.unlink(target)
        if "s" in options:
            os.symlink(source, target)
        else:
            os.link(source, target)

    operands += ["."] * (len(operands) == 1)
    return transfer("ln", operands, link, into=not ("n" in options and os.path.islink("".join(operands[-1:]))))


def ls(arguments: list[str]) -> int:
    options, operands = parse(arguments, "1aA")
    paths = sorted(operands or ["."])
    blocks = ["".join(f"{path}\n" for path in paths if os.path.lexists(path) and not os.path.isdir(path))]
    for folder in filter(os.path.isdir, paths):
        names = os.listdir(folder) + ([".", ".."] if "a" in options else [])
        shown = sorted(name for name in names if options.keys() & set("aA") or not name.startswith("."))
        blocks.append("".join(f"{line}\n" for line in ([f"{folder}:"] if paths[1:] else []) + shown))
    missing = [path for path in paths if not os.path.lexists(path)]
    write(2, "".join(f"ls: cannot access '{path}': No such file or directory\n" for path in missing))
    write(1, "\n".join(filter(None, blocks)))
    return 2 if missing else 0


def mkdir(arguments: list[str]) -> int:
    options, paths = parse(arguments, "p")
    return for_each("mkdir", paths, lambda path: os.makedirs(path, exist_ok=True) if options else os.mkdir(path))


def mktemp(arguments: list[str]) -> int:
    import tempfile

    options, operands = parse(arguments, "d")
    template = operands[0] if operands else os.path.join(tempfile.gettempdir(), "tmp.XXXXXXXXXX")
    stem = template.rstrip("X")
    if len(template) - len(stem) < 3:
        raise Exit(1, f"too few X's in template '{template}'")
    path = stem + os.urandom(len(template)).hex()[: len(template) - len(stem)]
    if "d" in options:
        os.mkdir(path, 0o700)
    else:
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    write(1, path + "\n")
    return 0


def mv(arguments: list[str]) -> int:
    return transfer("mv", parse(arguments, "f")[1], os.rename)


def pwd(arguments: list[str]) -> int:
    write(1, posix.getcwd() + "\n")
    return 0


def readlink(arguments: list[str]) -> int:
    options, paths = parse(arguments, "f")
    follow: Callable[[str], str] = os.path.realpath if options else os.readlink
    return for_each("readlink", paths, lambda path: write(1, follow(path) + "\n"))


def realpath(arguments: list[str]) -> int:
    return readlink(["-f", "--", *parse(arguments, "")[1]])


def rm(arguments: list[str]) -> int:
    options, paths = parse(arguments, "rRf")

    def remove(path: str) -> None:
        if options.keys() & set("rR") and os.path.isdir(path) and not os.path.islink(path):
            for name in os.listdir(path):
                remove(f"{path}/{name}")
            os.rmdir(path)
        elif "f" not in options or os.path.lexists(path):
            os.unlink(path)

    return for_each("rm", paths, remove) if paths or "f" not in options else 0


def rmdir(arguments: list[str]) -> int:
    return for_each("rmdir", parse(arguments, "")[1], os.rmdir)


def touch(arguments: list[str]) -> int:
    def update(path: str) -> None:
        if not posix.access(path, posix.F_OK):
            posix.close(posix.open(path, posix.O_WRONLY | posix.O_CREAT, 0o666))
        posix.utime(path)

    return for_each("touch", parse(arguments, "")[1], update)
