"""Writes the tables of how each official Python differs from the runtime that stands in for it.

Usage: python3 tools/stand_in/differences.py [MINOR ...]

runtimes/wasm/glue/differences.h says what the lines mean.
"""

import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from interpreters import HERE, OFFICIAL, RUNTIME, Survey, ask_real, survey_guest, survey_real
from survey import SUBSCRIPT, is_private

TABLES = HERE.parents[1] / "runtimes/root/opt/swegrade/differences"

#: The special names that a project asks for, or uses as an operator. The rest are the interpreter's own business.
SPECIAL = re.compile(
    r"__([ri]?(add|sub|mul|matmul|truediv|floordiv|mod|pow|and|or|xor)|a?enter|a?exit|reversed|iter|class_getitem"
    r"|getstate|bytes|complex|copy|floor|ceil)__"
)
#: Values that tell of the process or of its version, and not of the library.
OF_THE_PROCESS = re.compile(r"sys\.(?!copyright).*|time\..*|.*\.(executable|environ|inited|version|hexversion)")
#: What has kept its name but works otherwise since each version, in a way that is not reproduced.
REWORKED = {
    7: "enum.EnumMeta",
    8: "ast.Bytes ast.Ellipsis ast.NameConstant ast.Num ast.Str ast.arguments collections.UserString.encode",
    9: "ast.AugLoad ast.AugStore ast.ExtSlice ast.Index ast.Param ast.Suite ast.slice "
    "email.utils.decode_params typing.NamedTupleMeta",
    11: "enum.Flag enum.IntFlag",
}


class Line(NamedTuple):
    kind: str
    owner: str
    name: str
    detail: str = ""


def counts(name: str) -> bool:
    return not name.startswith("_") or bool(SPECIAL.fullmatch(name))


def counts_if_removed(name: str) -> bool:
    """Old code often leans on private names, which new code cannot know of."""
    return not name.startswith("__") or name == SUBSCRIPT


def modules(old: Survey, new: Survey) -> Iterator[Line]:
    for kind, having, lacking in (("+", new, old), ("-", old, new)):
        for name in having["modules"].keys() - lacking["modules"].keys():
            parent = name.rpartition(".")[0]
            if (not parent or parent in lacking["modules"]) and not (kind == "+" and is_private(name)):
                yield Line(kind, "import", name, lacking["broken"].get(name, ""))


class Homes:
    """Finds another name for an object of the old Python, under which the new one still has it."""

    def __init__(self, old: Survey, new: Survey) -> None:
        self.modules = new["modules"].keys()
        self.homes: dict[int, list[tuple[str, str]]] = defaultdict(list)
        for module in sorted(old["modules"].keys() & self.modules, key=lambda name: (len(name), name)):
            for name, member in old["modules"][module]["members"].items():
                if "identity" in member and name in new["modules"][module]["members"] and not member.get("literal"):
                    self.homes[member["identity"]].append((module, name))

    def way_to(self, member: dict[str, Any]) -> str:
        if "module" in member:
            return f"import {member['module']}"
        if member.get("literal"):
            return f"literal {member['literal']}"
        homes = self.homes.get(member.get("identity", 0), [])
        own = [home for home in homes if home[1] == member.get("short")]
        if not homes and is_private(home := member.get("home", "")) and home in self.modules:
            return f"import {home} {member['short']}"
        return "import {} {}".format(*(own or homes)[0]) if homes else ""


def module_names(old: Survey, new: Survey, homes: Homes) -> Iterator[Line]:
    for module in old["modules"].keys() & new["modules"].keys():
        before, after, owner = old["modules"][module]["members"], *map(new["modules"][module].get, ("members", "name"))
        yield from (Line("+", owner, name) for name in after.keys() - before.keys() if counts(name))
        for name in filter(counts_if_removed, before.keys() - after.keys()):
            yield Line("-", owner, name, homes.way_to(before[name]))
        for name in filter(counts, before.keys() & after.keys()):
            values = [each[name].get("literal") or each[name].get("text") for each in (before, after)]
            if (
                all(values)
                and values[0] != values[1]
                and not OF_THE_PROCESS.fullmatch(f"{owner}.{name}")
                and "/" not in values[0]
            ):
                yield Line("~", owner, name)


def way_to_member(name: str, before: dict[str, Any], after: dict[str, Any], homes: Homes) -> str:
    member = before["members"].get(name, {})
    if "short" not in member:
        return homes.way_to(member)
    twins = (twin for twin, other in before["members"].items() if other.get("identity") == member["identity"])
    return next((f"attribute {twin}" for twin in twins if twin in after["members"]), "")


def class_names(old: Survey, new: Survey, homes: Homes) -> Iterator[Line]:
    """Bases come first, and a class gets a line only where theirs would give the wrong answer for it."""
    former: dict[str, list[dict[str, Any]]] = defaultdict(list)
    present: dict[str, dict[str, Any]] = {}
    # A named tuple may have the name of its subclass, which is the one that matters.
    for path in sorted(
        old["classes"].keys() & new["classes"].keys(), key=lambda it: (-len(new["classes"][it]["bases"]), it)
    ):
        after = new["classes"][path]
        if present.setdefault(after["bases"][0], after)["bases"] == after["bases"]:
            former[after["bases"][0]].append(old["classes"][path])
    lines: dict[tuple[str, str], Line] = {}

    def inherited(after: dict[str, Any], name: str) -> str:
        """As search_classes in glue/differences.c."""
        found = "="
        spoken_for: list[str] = []
        for base in (base for base in after["bases"] if base not in spoken_for):
            line = lines.get((base, name))
            if not line and name in after["own"][base]:
                return "="
            if line and line.kind != "+":
                return line.kind
            if line:
                found, spoken_for[:] = "+", present[base]["bases"]
        return found

    for key, after in sorted(present.items(), key=lambda item: (len(item[1]["bases"]), item[0])):
        # Where several classes became one, that of its own name tells best what it was.
        alike = [before for before in former[key] if before["bases"][0] == key] or former[key]
        had, has = {name for before in alike for name in before["names"]}, set(after["names"])
        for name in sorted(had | has):
            is_added, is_removed = name not in had and counts(name), name not in has and counts_if_removed(name)
            kind = "+" if is_added else "-" if is_removed else "="
            if kind != inherited(after, name) and " " not in key:
                lines[key, name] = Line(kind, key, name, way_to_member(name, alike[0], after, homes) * is_removed)
    yield from lines.values()


def callables(survey: Survey) -> Iterator[tuple[str, dict[str, Any]]]:
    """By `module:name` or `module:class.name`. A method is given once, under the class that defines it."""
    for module, described in survey["modules"].items():
        yield from ((f"{module}:{name}", member) for name, member in described["members"].items())
    for path, kind in survey["classes"].items():
        yield from ((f"{path}.{name}", member) for name, member in kind["members"].items())
        yield f"{path}.__init__", kind["constructor"] or {}


def refuses(parameters: dict[str, Any], keyword: str) -> bool:
    return not parameters["open"] and keyword not in parameters["named"]


def keywords(old: Survey, new: Survey) -> Iterator[Line]:
    before, seen, doubtful = dict(callables(old)), set(), []

    # One function may now do for several, of which one took the keyword all along.
    taken: dict[int, set[str]] = defaultdict(set)
    for path, member in callables(new):
        taken[member.get("identity", 0)].update(before.get(path, {}).get("parameters", {}).get("named", []))

    def homes_first(item: tuple[str, dict[str, Any]]) -> tuple[bool, int, str]:
        """The guest can find a function only in a module that has been imported."""
        return item[0].partition(":")[0] != item[1].get("home", "").lstrip("_"), len(item[0]), item[0]

    for path, member in sorted(callables(new), key=homes_first):
        name = re.split("[:.]", path)[-1]
        if "parameters" not in member or "parameters" not in before.get(path, {}) or "{" in path:
            continue
        # One object that has several names is found by any of them.
        identity = member["identity"] if "." not in path.partition(":")[2] else (member["identity"], name)
        if (name.startswith("_") and name != "__init__") or identity in seen:
            continue
        seen.add(identity)
        had, has = before[path]["parameters"], member["parameters"]
        for kind, taking, other in (("(", has, had), (")", had, has)):
            for keyword in taking["named"]:
                if keyword in ("self", "cls") or keyword.startswith("_"):
                    continue
                if kind == "(" and keyword in taken[member["identity"]]:
                    continue
                if refuses(other, keyword):
                    yield Line(kind, member["short"], keyword, path)
                elif kind == "(" and keyword not in other.get("words", keyword):
                    doubtful.append(Line(kind, member["short"], keyword, path))
    if doubtful:
        yield from itertools.compress(doubtful, ask_real(old["release"], [f"{it.detail} {it.name}" for it in doubtful]))


def differences(old: Survey, new: Survey) -> list[Line]:
    homes = Homes(old, new)
    return sorted(
        {*modules(old, new), *module_names(old, new, homes), *class_names(old, new, homes), *keywords(old, new)}
    )


def write_table(minor: int) -> None:
    release = OFFICIAL[minor]
    lines = differences(survey_real(release), survey_guest(minor))
    for since in range(minor + 1, int(RUNTIME[minor].split(".")[1]) + 1):
        lines += [Line("~", *path.rsplit(".", 1)) for path in REWORKED.get(since, "").split()]
    # The real 3.7 that can be had is from before the limit on digits, and the official one is not.
    lines = [line for line in lines if minor != 7 or not line.name.endswith("_int_max_str_digits")]
    if release != RUNTIME[minor]:
        lines += [Line("~", "sys", name, release) for name in ("hexversion", "version", "version_info")]
    header = f"# Python {release} beside our {RUNTIME[minor]}. tools/stand_in/differences.py writes this file.\n"
    (TABLES / f"3.{minor}.txt").write_text(header + "".join(" ".join(line).rstrip() + "\n" for line in lines))
    print(f"3.{minor}: {len(lines)} lines")


if __name__ == "__main__":
    for minor in map(int, sys.argv[1:] or OFFICIAL):
        write_table(minor)
