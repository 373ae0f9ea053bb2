"""What the import system does differently in the sandbox. importlib runs this file as it starts."""

import _imp
import _io
import _warnings
import sys

import _swegrade

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

# importlib provides this: it runs a file of /opt/swegrade and returns its names.
load: "Callable[[str], dict[str, Any]]" = globals()["load"]

# The standard native modules that the official Pythons have and we lack, less those that only add speed.
MISSING_STANDARD = {"_curses", "_curses_panel", "_tkinter", "nis", "ossaudiodev", "readline", "spwd", "_ctypes"}
MISSING_OF_PILLOW = {"PIL._imagingcms", "PIL._imagingft", "PIL._imagingtk"}
# With no terminal, these do the same without `readline`.
EDIT_LINES_IF_THEY_CAN = {"cmd", "code", "pdb", "rlcompleter", "site", "_pytest.capture"}
PACKAGES = "/opt/swegrade/packages"
CATEGORIES = {"SyntaxWarning": SyntaxWarning, "DeprecationWarning": DeprecationWarning}

restricted_files: "dict[str, frozenset[int]]" = {}
missing_modules: "set[str]" = set()


def read(path: str) -> bytes:
    try:
        with _io.FileIO(path) as file:
            return file.readall()
    except OSError:
        return b""


def missing() -> "set[str]":
    if not missing_modules:
        listed = read("/etc/swegrade/missing-modules").decode().split()
        missing_modules.update(listed, MISSING_STANDARD, MISSING_OF_PILLOW)
    return missing_modules


def not_found(name: str) -> object:
    """The last resort for a module that no finder has: a package built into the runtime, or else a gap."""
    if name not in missing():
        return None
    spec = sys.modules["_frozen_importlib_external"].PathFinder.find_spec(name, [PACKAGES])
    if spec is None and not (name == "readline" and importer() in EDIT_LINES_IF_THEY_CAN):
        _swegrade.gap("module", name)
    return spec


def importer() -> object:
    """The name of the module whose `import` statement is running."""
    frame = sys._getframe(1)
    while frame.f_back and (frame.f_globals is globals() or frame.f_code.co_filename.startswith("<frozen importlib")):
        frame = frame.f_back
    return frame.f_globals.get("__name__")


def restrict(path: str, exempt_lines: "frozenset[int]") -> None:
    if not restricted_files:
        minor = int(read("/etc/swegrade/official-python").split(b".")[1])
        names = load("newer_names.py")["lacked_by"](minor, missing())
        _swegrade.stand_in(minor, names, restricted_files)
    restricted_files[path] = exempt_lines


def official_error(path: str, message: str, line: int, offset: int) -> "SyntaxError | None":
    """The error, unless compiling the file here gives one too, which then has more detail."""
    source = read(path)
    try:
        compile(source, path, "exec", dont_inherit=True)
    except SyntaxError:
        return None
    text = b"".join(source.splitlines(keepends=True)[line - 1 : line]).decode(errors="replace")
    return SyntaxError(message, (path, line, offset, text))


def cached_code(path: str) -> "CodeType | SyntaxError | None":
    """The code of a file that the guest has not written, or None if it must be compiled here."""
    payload = None if sys.flags.optimize else _swegrade.bytecode(path)
    code = payload
    if isinstance(payload, tuple):
        code, warnings, error, exempt_lines = payload
        if error:
            return official_error(path, *error)
        if exempt_lines is not None:
            restrict(path, exempt_lines)
        # Officially everything else was compiled when it was installed.
        if not path.startswith("/opt/"):
            try:
                for message, category, line in warnings:
                    _warnings.warn_explicit(message, CATEGORIES[category], path, line)
            except Warning:
                return None
    if code is not None:
        _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
    return code
