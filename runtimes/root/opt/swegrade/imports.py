"""What the import system does differently in the sandbox. importlib runs this file as it starts."""

import _imp
import _io
import _warnings
import sys

import _swegrade

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

# The standard native modules that the official Pythons have and we lack, less those that only add speed.
MISSING_STANDARD = {"_curses", "_curses_panel", "_tkinter", "nis", "ossaudiodev", "readline", "spwd", "_testcapi"}
MISSING_OF_PILLOW = {"PIL._imagingcms", "PIL._imagingft", "PIL._imagingtk"}
# With no terminal, these do the same without `readline`.
EDIT_LINES_IF_THEY_CAN = {"cmd", "code", "pdb", "rlcompleter", "site", "_pytest.capture"}
DROPPED = "/opt/swegrade/dropped"
CATEGORIES = {"SyntaxWarning": SyntaxWarning, "DeprecationWarning": DeprecationWarning}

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
    """The last resort for a module that no finder has: one that only the official Python has, or else a gap."""
    if _swegrade.was_removed(name) and name not in missing():
        return sys.modules["_frozen_importlib_external"].PathFinder.find_spec(
            name, [f"{DROPPED}/{name.rpartition('.')[0]}"]
        )
    if name in missing() and not (name == "readline" and importer() in EDIT_LINES_IF_THEY_CAN):
        _swegrade.gap("module", name)
    return None


def importer() -> object:
    """The name of the module whose `import` statement is running."""
    frame = sys._getframe(1)
    while frame.f_back and (frame.f_globals is globals() or frame.f_code.co_filename.startswith("<frozen importlib")):
        frame = frame.f_back
    return frame.f_globals.get("__name__")


def cached_code(path: str) -> "CodeType | None":
    """The code of a file that the guest has not written, or None if it must be compiled here."""
    if path.endswith("/loky/backend/fork_exec.py"):
        exec(read("/opt/swegrade/loky_fork.py"), {})
    # pytest imports this right after its rewriter.
    elif path.endswith("/site-packages/_pytest/assertion/truncate.py") and not sys.flags.optimize:
        exec(cached_code("/opt/swegrade/pytest_cache.py") or "", {})
    code = None if sys.flags.optimize else _swegrade.bytecode(path)
    if isinstance(code, tuple):
        code, warnings = code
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


_swegrade.stand_in()
