"""Writes src/env/smith/environments.tsv, the table of SWE-smith's Python environments.

Usage: python3 tools/smith_table.py CLONE_OF_SWE-smith-envs swesmith-VERSION-py3-none-any.whl

The pins are those of the clone's conda exports. The commits and commands are read from the wheel, which is not run.
"""

import ast
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

TABLE = Path(__file__).parents[1] / "src/env/smith/environments.tsv"
HEAD = "# mirror\tupstream\tcommit\tpython\tparser\tfiles\tcommand\tpins"
#: Ours for each repository that has a parser of its own. mypy's command needs names that its records lack.
PARSERS = {
    "autograd": "smith_xdist",
    "mypy": "pytest",
    "paramiko": "pytest",
    "python-slugify": "django",
    "tornado": "django",
}
COMMANDS = {"mypy": "pytest --color=no -rA"}


def profiles(wheel: str) -> Iterator[dict[str, str]]:
    """Each repository's settings, with those that it takes from the base class."""
    source = ast.parse(zipfile.ZipFile(wheel).read("swesmith/profiles/python.py"))
    base: dict[str, str] = {}
    for profile in (node for node in source.body if isinstance(node, ast.ClassDef)):
        own = {}
        for node in profile.body:
            if isinstance(node, ast.FunctionDef):
                own[node.name] = "own"
            elif isinstance(node, ast.AnnAssign) and isinstance(node.value, (ast.Constant, ast.JoinedStr)):
                parts = node.value.values if isinstance(node.value, ast.JoinedStr) else [node.value]
                own[ast.unparse(node.target)] = "".join(str(it.value) for it in parts if isinstance(it, ast.Constant))
        if profile.name == "PythonProfile":
            base = {"test_cmd": own["test_cmd"]}
        elif "commit" in own:
            yield {**base, **own}


def row(clone: str, profile: dict[str, str]) -> list[str] | None:
    owner, repo, commit = profile["owner"], profile["repo"], profile["commit"]
    name = f"{owner}__{repo}.{commit[:8]}"
    shown = subprocess.run(["git", "-C", clone, "show", f"HEAD:env/{name}/sweenv_{name}.yml"], capture_output=True)
    export = shown.stdout.decode()
    python = re.search(r"- python=(3\.\d+)", export)
    if not python:
        print(f"{name} has no export", file=sys.stderr)
        return None
    of_conda = re.findall(r"- (pip|setuptools|wheel)=([\w.]+)", export)
    pins = dict(of_conda + re.findall(r"- ([\w.-]+)==([\w.!]+)", export))
    command = COMMANDS.get(repo) or profile["test_cmd"].rpartition("; ")[2].rpartition("uv run ")[2]
    parser = PARSERS[repo] if "log_parser" in profile else "smith"
    files = "listed" if profile.get("min_testing") == "True" else "all"
    listed = " ".join(f"{package}=={version}" for package, version in sorted(pins.items()))
    return [f"swesmith/{name}", f"{owner}/{repo}", commit, python[1], parser, files, command, listed]


if __name__ == "__main__":
    clone, wheel = sys.argv[1:]
    rows = sorted(filter(None, (row(clone, profile) for profile in profiles(wheel))))
    TABLE.write_text("\n".join([HEAD, *map("\t".join, rows)]) + "\n")
    print(f"{len(rows)} environments")
