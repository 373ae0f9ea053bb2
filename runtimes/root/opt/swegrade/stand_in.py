"""What happens where the project's code meets a line of the table of differences. glue/stand_in.c calls these.

Each takes the line's four fields, and the object concerned. This file's own lookups see the true Python.
"""

import posix
import sys

import _swegrade

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# importlib provides this: it runs a file of /opt/swegrade and returns its names.
load: "Callable[[str], dict[str, Any]]" = globals()["load"]

ADDED, REMOVED, ADDED_KEYWORD = "+", "-", "("
LIBRARY = f"/opt/miniconda3/envs/testbed/lib/python3.{sys.implementation.version.minor}"
MISSING = object()

# Each is made once, since code may compare them by identity.
made: "dict[tuple[str, str], object]" = {}


def note_gap(what: str) -> None:
    _swegrade.gap("version", f"{what} of Python 3.{_swegrade.official_minor()}")


def no_attribute(subject: object, name: str) -> AttributeError:
    if isinstance(subject, type(sys)):
        return AttributeError(f"module '{subject.__name__}' has no attribute '{name}'")
    if isinstance(subject, type):
        return AttributeError(f"type object '{subject.__name__}' has no attribute '{name}'")
    return AttributeError(f"'{type(subject).__name__}' object has no attribute '{name}'")


def is_back_port(value: "Any") -> bool:
    """Whether a function or class that lies in the library was put there by other code."""
    if isinstance(value, type):
        path = getattr(sys.modules.get(value.__module__), "__file__", None)
    else:
        function = getattr(value, "fget", None) or getattr(value, "__func__", value)
        path = function.__code__.co_filename if isinstance(function, type(is_back_port)) else None
    return path is not None and ("/site-packages/" in path or not path.startswith(("/opt/", "<frozen ")))


def is_supplied(subject: object, name: str) -> bool:
    """Whether the attribute is there because some code has set it."""
    if isinstance(subject, type(sys)):
        return is_back_port(vars(subject).get(name))
    if not isinstance(subject, type) and name in getattr(subject, "__dict__", ()):
        return True
    classes = (subject if isinstance(subject, type) else type(subject)).__mro__
    return is_back_port(next((vars(each)[name] for each in classes if name in vars(each)), None))


def module_named(name: str) -> "Any":
    __import__(name)
    return sys.modules[name]


def official_version(name: str, release: str) -> object:
    major, minor, micro = map(int, release.split("."))
    true = sys.implementation.version
    true_release = "{}.{}.{}".format(*true)
    if name == "version":
        return sys.version.replace(true_release, release, 1)
    if name == "hexversion":
        is_replaced = sys.hexversion != sys.implementation.hexversion
        return sys.hexversion if is_replaced else major << 24 | minor << 16 | micro << 8 | 0xF0
    if type(sys.version_info) is not type(true):
        return sys.version_info
    return made.setdefault(("sys", name), _swegrade.version_like(true, (major, minor, micro, "final", 0)))


def bring_back(owner: str, name: str, detail: str, subject: object) -> object:
    """The table says how, if the official value is one that we still have. Otherwise `removed.py` may."""
    how, _, what = detail.partition(" ")
    if how == "attribute":
        return getattr(subject, what)
    if how == "literal":
        return made.setdefault((owner, name), eval(what))
    if how == "import":
        module, _, member = what.partition(" ")
        try:
            return getattr(module_named(module), member) if member else module_named(module)
        except (ImportError, AttributeError):
            pass
    if ("", "removed.py") not in made:
        made["", "removed.py"] = load("removed.py")["bring_back"]
    return made["", "removed.py"](owner, name, subject, MISSING)  # type: ignore[operator]


def attribute(kind: str, owner: str, name: str, detail: str, subject: object) -> object:
    if kind == ADDED:
        if not is_supplied(subject, name):
            raise no_attribute(subject, name)
    elif kind == REMOVED:
        value = getattr(subject, name, MISSING)
        if value is MISSING:
            value = bring_back(owner, name, detail, subject)
        if value is MISSING:
            note_gap(f"{owner}.{name}")
            raise no_attribute(subject, name)
        return value
    elif owner == "sys" and detail:
        return official_version(name, detail)
    else:
        note_gap(f"{owner}.{name}")
    return getattr(subject, name)


def is_elsewhere(module: str) -> bool:
    """Whether the project or a package has a module of this name. If it is a back-port, ours then serves for it."""
    folders = [folder or "." for folder in sys.path if isinstance(folder, str)]
    folders = [folder for folder in folders if not folder.startswith(LIBRARY) or "/site-packages" in folder]
    stems = [f"{folder}/{module.replace('.', '/')}" for folder in [*folders, "/opt/swegrade/dropped"]]
    return any(posix.access(stem + ending, posix.F_OK) for stem in stems for ending in (".py", "/__init__.py"))


def check_import(kind: str, owner: str, name: str, detail: str, subject: None) -> None:
    known = sys.modules.get(name)
    if is_elsewhere(name) or (known and not (getattr(known, "__file__", None) or LIBRARY).startswith(LIBRARY)):
        return
    with open("/etc/swegrade/missing-modules", "rb") as listing:
        is_installed_officially = name.encode() in listing.read().split()
    if kind == REMOVED:
        _swegrade.gap("module", name)
    elif detail:
        # The official Python has the file, and importing it raises this.
        raise getattr(module_named("builtins"), detail, ImportError)(f"{name} cannot be imported on this platform")
    elif not is_installed_officially:
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def is_same(called: "Any", listed: "Any") -> bool:
    """A subclass counts if it is made as its base is."""
    if isinstance(called, type):
        is_subclass = isinstance(listed, type) and listed in called.__mro__
        return is_subclass and all(getattr(called, name) == getattr(listed, name) for name in ("__new__", "__init__"))
    if hasattr(called, "__self__") and hasattr(listed, "__objclass__") and not hasattr(called, "__func__"):
        return isinstance(called.__self__, listed.__objclass__)
    return bool(getattr(called, "__func__", called) == getattr(listed, "__func__", listed))


def check_keyword(kind: str, owner: str, name: str, detail: str, subject: object) -> None:
    module, _, path = detail.partition(":")
    listed = sys.modules.get(module)
    for part in path.split("."):
        listed = getattr(listed, part, None)
    if not is_same(subject, listed):
        return
    if kind == ADDED_KEYWORD:
        raise TypeError(f"{owner}() got an unexpected keyword argument '{name}'")
    note_gap(f"{module}.{path}({name}=)")
