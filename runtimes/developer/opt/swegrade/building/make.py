"""The `make` of POSIX, with explicit rules only, for a build that starts from nothing. It never compares times."""

import glob
import os
import re
import shlex
import subprocess
import sys

REFERENCE = re.compile(r"\$(?:[({]([^$(){}]*)[)}]|([^({]))")
ASSIGNMENT = re.compile(r"\s*([^\s:=?+]+)\s*([?+:]?)=\s*(.*)")
NEEDS_SHELL = re.compile(r"[|&;<>$`*?~()#]|^\S*=|^(if |for |cd |:)")
# Stands for `$$` while macros are expanded.
DOLLAR = "\0"


class Makefile:
    def __init__(self, overrides: dict[str, str]) -> None:
        self.overrides = overrides
        self.macros = dict(os.environ)
        self.needs: dict[str, list[str]] = {}
        self.commands: dict[str, list[str]] = {}
        self.made: set[str] = set()

    def expand(self, text: str, automatic: "dict[str, str] | None" = None) -> str:
        def value(found: "re.Match[str]") -> str:
            name = found[1] or found[2] or ""
            own = {"$": DOLLAR, **(automatic or {})}
            return own.get(name, self.overrides.get(name, self.macros.get(name, "")))

        count = 1
        while count:
            text, count = REFERENCE.subn(value, text)
        return text

    def read(self, path: str) -> None:
        with open(path, encoding="latin-1") as file:
            lines = re.sub(r"[ \t]*\\\n[ \t]*", " ", file.read()).splitlines()
        targets: list[str] = []
        commands: list[str] = []
        for line in lines:
            if line.startswith("\t") and targets:
                commands.append(line.strip())
                self.commands.update(dict.fromkeys(targets, commands))
                continue
            line = line.partition("#")[0].rstrip()
            if not line:
                continue
            targets, commands = [], []
            if assignment := ASSIGNMENT.fullmatch(line):
                self.assign(*assignment.groups())
            elif line.startswith("include "):
                for included in self.expand(line).split()[1:]:
                    self.read(included)
            elif ":" in line:
                left, _, right = self.expand(line).partition(":")
                targets = [os.path.normpath(word) for word in left.split()]
                words = [os.path.normpath(word) for word in right.split() if word != "|"]
                needs = [path for word in words for path in (sorted(glob.glob(word)) if "*" in word else [word])]
                for target in targets:
                    self.needs.setdefault(target, []).extend(needs)
            else:
                sys.exit(f"make: {path}: the sandbox's make cannot read {line!r}")

    def assign(self, name: str, kind: str, value: str) -> None:
        name = self.expand(name)
        if kind == "+":
            value = f"{self.macros.get(name, '')} {value}"
        if kind != "?" or name not in self.macros:
            self.macros[name] = self.expand(value) if kind == ":" else value

    def make(self, target: str) -> None:
        if target in self.made:
            return
        self.made.add(target)
        if target not in self.needs and not os.path.exists(target):
            sys.exit(f"make: no rule to make {target}")
        needs = self.needs.get(target, [])
        for needed in needs:
            self.make(needed)
        for command in self.commands.get(target, []):
            run(self.expand(command, {"@": target, "<": " ".join(needs[:1]), "^": " ".join(needs)}))


def run(command: str) -> None:
    line = command.lstrip("@- ").replace(DOLLAR, "$")
    if line:
        print(line, flush=True)
        status = subprocess.call(["/bin/sh", "-c", line] if NEEDS_SHELL.search(line) else shlex.split(line))
        if status and "-" not in command[: len(command) - len(line)]:
            sys.exit(f"make: the command failed with status {status}")


def main(argv: list[str]) -> None:
    path, words = (argv[2], argv[3:]) if argv[1:2] == ["-f"] else ("Makefile", argv[1:])
    makefile = Makefile(dict(word.split("=", 1) for word in words if "=" in word))
    makefile.read(path)
    for target in [word for word in words if "=" not in word] or list(makefile.needs)[:1]:
        makefile.make(os.path.normpath(target))
