"""Prints, as JSON, what the standard library of the Python that runs this holds. It must run on Python 3.5.

Given arguments such as "itertools:accumulate initial", it says instead whether each function refuses that keyword.
"""

import ast
import importlib
import inspect
import json
import os
import pkgutil
import re
import sys
import types
import warnings

MYPY = False
if MYPY:
    from collections.abc import Iterator
    from typing import Any

# Programs, tests, what needs a screen or another system, and what differs from one build to the next.
LEFT_OUT = re.compile(
    r"(.*\.)?(__main__|tests?|_?test\w*|\w*_test|idlelib|turtle\w*|_?tkinter|antigravity|this|ensurepip|pydoc_data"
    r"|_?xx\w*|__p?hello\w*|_sysconfigdata.*|_swegrade\w*|\w*win(32|dows)\w*|\w*msvc\w*|bdist_\w+|macholib)(\..*)?"
    r"|(encodings|lib2to3)\..*"
)
# What these hold depends on how the interpreter was started and on what has run since.
CHANGEABLE = {"sys": r"last_\w+|ps[12]|tracebacklimit|__interactivehook__", "builtins": "_"}
REFUSES_KEYWORDS = re.compile("takes no keyword|does not take keyword|doesn't take keyword")
SUBSCRIPT = "__class_getitem__"
LITERALS = (int, float, str, bytes, bool, type(None))

# Keeps each object alive, so that no other gets its id.
DESCRIBED = []  # type: list[object]


def module_names() -> "Iterator[str]":
    library = os.path.dirname(os.__file__)

    def below(folders: "list[str]", prefix: str) -> "Iterator[str]":
        for _, name, is_package in pkgutil.iter_modules(folders, prefix):
            if not LEFT_OUT.fullmatch(name):
                yield name
                if is_package:
                    yield from below([os.path.join(library, *name.split("."))], name + ".")

    yield from (name for name in sys.builtin_module_names if not LEFT_OUT.fullmatch(name))
    yield from below([library, os.path.join(library, "lib-dynload")], "")


def is_private(path: str) -> bool:
    return any(part.startswith("_") for part in path.split("."))


def class_key(kind: type) -> str:
    return kind.__module__ + "." + kind.__qualname__


def members(owner: object) -> "dict[str, Any]":
    found = {}
    for name in type.__dir__(owner) if isinstance(owner, type) else list(vars(owner)):
        try:
            found[name] = getattr(owner, name)
        except AttributeError:
            continue
    return found


def parameters_of(function: "Any") -> "dict[str, Any]":
    """The keywords that it is known to take, whether it may take others, and the parameters that it needs."""
    try:
        parameters = list(inspect.signature(function, follow_wrapped=False).parameters.values())
        if any(each.kind == each.VAR_KEYWORD for each in parameters):
            parameters = list(inspect.signature(function).parameters.values())
    except Exception:
        text = function.__doc__ if isinstance(function.__doc__, str) else ""
        heads = re.findall(r"\b" + re.escape(function.__name__) + r"\(([^)]*)\)", text)
        return {"named": sorted(set(re.findall(r"(\w+)=", " ".join(heads)))), "open": True, "words": text}
    named = [each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
    positional = [each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return {
        "named": named,
        "open": any(each.kind == each.VAR_KEYWORD for each in parameters),
        "positional": [each.name for each in positional],
        "needed": sum(each.default is each.empty for each in positional),
    }


def refuses_keywords(function: "Any") -> bool:
    """Whether a function written in C takes no keywords at all. It says so before it looks at anything else."""
    if getattr(function, "__objclass__", refuses_keywords).__module__ == "builtins":
        try:
            function = function.__get__(function.__objclass__.__new__(function.__objclass__))
        except TypeError:
            return False
    try:
        if isinstance(function, types.BuiltinFunctionType):
            function(no_such_keyword=None)
    except Exception as error:
        return bool(REFUSES_KEYWORDS.search(str(error)))
    return False


def literal_of(value: object) -> "str | None":
    if isinstance(value, int) and type(value) not in LITERALS:
        return "type('Constant', (int,), {})(%d)" % value
    try:
        is_plain = type(value) in (*LITERALS, tuple, list, dict) and ast.literal_eval(ascii(value)) == value
    except (ValueError, SyntaxError):
        return None
    return ascii(value) if is_plain and len(ascii(value)) < 120 else None


def describe(value: "Any") -> "dict[str, Any]":
    DESCRIBED.append(value)
    if isinstance(value, types.ModuleType):
        return {"module": value.__name__}
    if not (isinstance(value, type) or inspect.isroutine(value)) or not hasattr(value, "__name__"):
        return {"literal": literal_of(value), "identity": id(value), "text": value if type(value) is str else None}
    parameters = parameters_of(value)
    if "words" in parameters and refuses_keywords(value):
        parameters = {"named": [], "open": False}
    home = str(getattr(getattr(value, "__objclass__", value), "__module__", ""))
    return {"identity": id(value), "short": value.__name__, "parameters": parameters, "home": home}


def is_subscriptable(kind: "Any") -> bool:
    try:
        kind[int]
    except Exception as error:
        return "not subscriptable" not in str(error)
    return True


def describe_class(kind: type) -> "dict[str, Any]":
    constructor = members(kind).get("__init__")
    return {
        "bases": [class_key(base) for base in kind.__mro__],
        "own": {class_key(base): sorted(vars(base)) for base in reversed(kind.__mro__)},
        "members": {name: describe(value) for name, value in members(kind).items() if name not in vars(object)},
        "names": sorted(set(members(kind)) - {SUBSCRIPT} | ({SUBSCRIPT} if is_subscriptable(kind) else set())),
        "constructor": describe(constructor) if isinstance(constructor, types.FunctionType) else None,
    }


def survey() -> "dict[str, Any]":
    modules, broken = {}, {}
    for name in sorted(set(module_names())):
        try:
            modules[name] = importlib.import_module(name)
        except ImportError:
            continue
        except Exception as error:
            broken[name] = type(error).__name__
    # Such as os.path, which is no file of its own.
    modules.update(
        {name: each for name, each in sys.modules.items() if name.rpartition(".")[0] in ("collections", "os")}
    )
    described, classes = {}, {}
    for name, module in modules.items():
        held = {} if is_private(name) else members(module)
        held = {key: value for key, value in held.items() if not re.fullmatch(CHANGEABLE.get(name, ""), key)}
        described[name] = {"name": module.__name__, "members": {key: describe(held[key]) for key in held}}
        for key, value in held.items():
            if isinstance(value, type) and not key.startswith("__"):
                classes[name + ":" + key] = describe_class(value)
    # No module names these.
    for view in ("keys", "values", "items"):
        classes["builtins:{}." + view + "().__class__"] = describe_class(type(getattr({}, view)()))
    return {"version": list(sys.version_info[:3]), "modules": described, "classes": classes, "broken": broken}


def is_seen_to_refuse(path: str, keyword: str) -> bool:
    """For a function with no signature. Empty lists as arguments make most fail, and none do harm."""
    module, _, names = path.partition(":")
    for count in range(4):
        try:
            function = importlib.import_module(module)  # type: Any
            for name in names.split("."):
                function = getattr(function() if isinstance(function, type) else function, name)
            function(*[[]] * count, **{keyword: None})
        except Exception as error:
            if REFUSES_KEYWORDS.search(str(error)) or re.search(repr(keyword) + " is an invalid keyword", str(error)):
                return True
    return False


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    questions = [argument.split(" ") for argument in sys.argv[1:]]
    print(json.dumps([is_seen_to_refuse(*each) for each in questions] if questions else survey(), sort_keys=True))
