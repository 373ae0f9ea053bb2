"""What the shell and its utilities ask of the system, and how they end."""

import errno
import posix
import sys

import _swegrade

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"


class Exit(Exception):
    """Ends this process, after printing the message if there is one."""

    def __init__(self, status: int, message: str = "") -> None:
        self.status = status
        self.message = message


class Unsupported(Exception):
    """The real program can do this and ours cannot."""


def run_guarded(name: str, function: "Callable[[], int]") -> int:
    """Runs the whole work of a process and returns its exit status."""
    try:
        return function()
    except Exit as end:
        if end.message:
            complain(f"{name}: {end.message}")
        return end.status
    except Unsupported as lacking:
        _swegrade.gap("shell", f"{name} {lacking}")
        complain(f"{name}: the sandbox does not support {lacking}")
        return 2
    except OSError as error:
        complain(f"{name}: {error.filename}: {error.strerror}" if error.filename else f"{name}: {error.strerror}")
        return 1


def decode(data: bytes) -> str:
    return data.decode(sys.getfilesystemencoding(), "surrogateescape")


def write(descriptor: int, data: "str | bytes") -> None:
    if isinstance(data, str):
        data = data.encode(sys.getfilesystemencoding(), "surrogateescape")
    while data:
        data = data[posix.write(descriptor, data) :]


def complain(message: str) -> None:
    try:
        write(2, message + "\n")
    except OSError:
        return


def read_all(descriptor: int) -> str:
    data = b"".join(iter(lambda: posix.read(descriptor, 65536), b""))
    posix.close(descriptor)
    return decode(data)


def environment() -> dict[str, str]:
    return {decode(name): decode(value) for name, value in posix.environ.items()}


def wait(child: int) -> int:
    status = posix.waitpid(child, 0)[1]
    return 128 + posix.WTERMSIG(status) if posix.WIFSIGNALED(status) else posix.WEXITSTATUS(status)


def run_program(words: list[str], variables: dict[str, str], search_path: str, replace: bool) -> int:
    """Runs a program, in place of this process if `replace`. Raises Exit if it cannot be started."""

    def start(path: str, arguments: list[str]) -> int:
        if replace:
            posix.execve(path, arguments, variables)
        return wait(posix.posix_spawn(path, arguments, variables))

    name = words[0]
    paths = [name] if "/" in name else [f"{folder or '.'}/{name}" for folder in search_path.split(":") if name]
    failure = Exit(127, f"{name}: not found")
    # Each is really tried, so that the kernel sees a program that only the official image has.
    for path in paths:
        try:
            return start(path, words)
        except OSError as error:
            if error.errno == errno.ENOEXEC:
                return start("/bin/sh", ["/bin/sh", path, *words[1:]])
            if error.errno not in (errno.ENOENT, errno.ENOTDIR):
                failure = Exit(126, f"{name}: {error.strerror}")
    raise failure
