"""Makes small programs from the names and signatures of two real Pythons' libraries. Each sets `result`."""

import random
import re
from collections.abc import Iterator
from typing import Any

from differences import SPECIAL, callables, keywords
from interpreters import Survey
from survey import SUBSCRIPT, is_private

#: Programs run on this machine too, so they call only into modules that touch no file, process or network.
PURE = set(
    """abc array ast base64 binascii bisect builtins calendar cmath codecs collections collections.abc colorsys
    contextlib copy datetime decimal difflib email.header email.utils enum fnmatch fractions functools hashlib heapq
    hmac html http.cookies ipaddress itertools json keyword math numbers operator posixpath pprint quopri re reprlib
    shlex stat statistics string struct textwrap types typing unicodedata urllib.parse weakref zlib""".split()
)
IMPURE = re.compile(
    r"builtins:(open|input|print|help|breakpoint|exec|eval|dir|globals|locals|vars|id|__\w+)$|codecs:(open|Stream)"
    r"|calendar:(main|pr|Locale|different_locale)|.*:(main|test|_)|.*\.(pr(week|month|year)|now|utcnow|today)$"
    r"|.*:get_cache_token|email.utils:(make_msgid|localtime)|pprint:(pp|pprint|PrettyPrinter.pprint)$"
    r"|posixpath:(abspath|realpath|relpath|expand|get|is(dir|file|link|mount)|l?exists|same)"
)
VALUES = """0; 1; 2; 7; -3; 12; 2.5; -0.5; 'a'; 'Ab c'; ''; '12'; 'a/b.c'; 'x=1&y=2'; b'ab'; b''; [1, 2, 3]; [3.5, 1.0]
    ; ['b', 'a']; (1, 2); {'a': 1}; {1, 2}; None; True; abs""".replace("\n   ", "").split("; ")
#: Values of the classes that random arguments would seldom make.
EXAMPLES = {
    "array:array": "array.array('i', [1, 2])",
    "builtins:bytearray": "bytearray(b'Ab c')",
    "builtins:bytes": "b'Ab c'",
    "builtins:dict": "{'a': 1}",
    "builtins:float": "2.5",
    "builtins:int": "(12)",
    "builtins:list": "[3, 1, 2]",
    "builtins:set": "{1, 2}",
    "builtins:str": "'Ab c'",
    "collections:Counter": "collections.Counter('aab')",
    "collections:OrderedDict": "collections.OrderedDict(a=1)",
    "datetime:date": "datetime.date(2020, 2, 29)",
    "datetime:datetime": "datetime.datetime(2020, 2, 29, 12, 30)",
    "datetime:timedelta": "datetime.timedelta(1, 5)",
    "decimal:Decimal": "decimal.Decimal('1.50')",
    "fractions:Fraction": "fractions.Fraction(3, 4)",
}
OPERATORS = {
    "__or__": "{0} | {0}",
    "__ior__": "{0}\nresult |= {0}",
    "__reversed__": "list(reversed({0}))",
    "__iter__": "list({0})",
    "__bytes__": "{0}.__bytes__()",
}


def program(path: str, expression: str) -> str:
    return f"import {path.partition(':')[0]}\nresult = {expression}\n"


def named(path: str) -> str:
    return path.replace("builtins:{", "{").replace(":", ".")


def is_pure(path: str) -> bool:
    return path.partition(":")[0] in PURE and not IMPURE.match(path)


def about_name(path: str, name: str) -> Iterator[str]:
    """`path` is that of a class, or a module and a colon."""
    owner = named(path).rstrip(".")
    yield program(path, f"hasattr({owner}, {name!r})")
    yield program(path, f"callable({owner}.{name})")
    if path.endswith(":"):
        yield f"from {owner} import {name} as value\nresult = value if type(value) in (int, str) else callable(value)\n"
    else:
        yield program(path, f"getattr({owner}, {name!r}, 0) == 0")


class Maker:
    def __init__(self, old: Survey, new: Survey, seed: int) -> None:
        self.old, self.new, self.random = old, new, random.Random(seed)
        self.functions = {**dict(callables(new)), **dict(callables(old))}

    def arguments(self, path: str, is_bound: bool = False) -> list[str]:
        parameters = self.functions.get(path, {}).get("parameters", {})
        most = len(parameters["positional"]) - is_bound if "positional" in parameters else 2
        needed = max(parameters.get("needed", 0) - is_bound, 0)
        count = (
            needed
            if "needed" in parameters and self.random.random() < 0.7
            else self.random.randint(needed, max(most, needed))
        )
        return self.random.choices(VALUES, k=count)

    def instance(self, path: str) -> str:
        return EXAMPLES.get(path) or f"{named(path)}({', '.join(self.arguments(path))})".replace(".__class__()", "")

    def call(self, path: str, *more: str) -> str:
        kind, _, method = path.rpartition(".")
        if kind in self.old["classes"] or kind in self.new["classes"]:
            is_bound = self.functions[path].get("parameters", {}).get("positional", [])[:1] == ["self"]
            return program(
                path, f"{self.instance(kind)}.{method}({', '.join([*self.arguments(path, is_bound), *more])})"
            )
        return program(path, f"{named(path)}({', '.join([*self.arguments(path), *more])})")

    def about_names(self, old: dict[str, Any], new: dict[str, Any], path: str, differing: bool) -> Iterator[str]:
        names = old.keys() ^ new.keys() if differing else old.keys() & new.keys()
        for name in sorted(name for name in names if not is_private(name) and name.isidentifier()):
            if differing or self.random.random() < 0.01:
                yield from about_name(path, name)

    def about_classes(self, differing: bool) -> Iterator[str]:
        for path in sorted(self.old["classes"].keys() & self.new["classes"].keys()):
            before, after = (dict.fromkeys(survey["classes"][path]["names"]) for survey in (self.old, self.new))
            if is_private(path.partition(":")[2]) and "{" not in path:
                continue
            yield from self.about_names(before, after, path, differing)
            for name in sorted(filter(SPECIAL.fullmatch, before.keys() ^ after.keys())) if differing else []:
                if name == SUBSCRIPT:
                    yield program(path, f"{named(path)}[int] is None")
                elif name in OPERATORS and is_pure(path):
                    yield program(path, OPERATORS[name].format(self.instance(path)))

    def candidates(self, calls: int) -> list[str]:
        """Programs about each name that differs and about some that do not, and this many calls."""
        old, new, made = self.old["modules"], self.new["modules"], []
        for module in sorted(name for name in old.keys() ^ new.keys() if not is_private(name)):
            made += [
                f"import {module}\nresult = 1\n",
                f"import importlib\nresult = bool(importlib.import_module({module!r}))\n",
            ]
        for differing in (True, False):
            for module in sorted(old.keys() & new.keys()):
                made += self.about_names(old[module]["members"], new[module]["members"], f"{module}:", differing)
            made += self.about_classes(differing)
        for line in keywords(self.old, self.new):
            if is_pure(line.detail) and not line.detail.endswith("__init__"):
                made += [self.call(line.detail, f"{line.name}={self.random.choice(VALUES)}") for _ in range(3)]
        pure = [path for path, member in sorted(self.functions.items()) if "short" in member and is_pure(path)]
        pure = [path for path in pure if not is_private(path.partition(":")[2])]
        # A class's inherited methods would otherwise crowd out the functions.
        plain_classes = self.old["classes"].keys() - EXAMPLES.keys()
        weights = [1 if path.rpartition(".")[0] in plain_classes else 8 for path in pure]
        return list(dict.fromkeys([*made, *map(self.call, self.random.choices(pure, weights, k=calls))]))
