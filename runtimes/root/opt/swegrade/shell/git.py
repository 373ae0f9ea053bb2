"""What projects ask git about themselves. /testbed is a repository with one commit, the task's base, and no tags."""

import os
import posix
import time

import _swegrade

from .system import Exit, Unsupported, complain, read_all, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

TOP = "/testbed"
COMMIT = "/opt/swegrade/commit"
BRANCH = "main"


def say(*lines: str) -> int:
    write(1, "".join(f"{line}\n" for line in lines))
    return 0


def die(message: str) -> Exit:
    complain(f"fatal: {message}")
    return Exit(128)


def commit_id() -> str:
    return read_all(posix.open(f"{COMMIT}/id", posix.O_RDONLY))[:40]


def folder_prefix() -> str:
    return (os.getcwd() + "/")[len(TOP) + 1 :]


def split(arguments: list[str], known: str) -> tuple[dict[str, str], list[str]]:
    """The options, each with what follows its `=`, and the operands."""
    options = dict(word.partition("=")[::2] for word in arguments if word.startswith("-") and word != "--")
    for option in options.keys() - set(known.split()):
        raise Unsupported(f"option {option}")
    return options, [word for word in arguments if not word.startswith("-")]


def only_head(revisions: list[str]) -> None:
    if set(revisions) - {"HEAD", BRANCH, commit_id()}:
        raise Unsupported("another revision than HEAD")


def files_below(top: str) -> list[str]:
    found = []
    for folder, folders, names in os.walk(top):
        links = [name for name in folders if os.path.islink(f"{folder}/{name}")]
        found += [f"{folder}/{name}"[len(top) + 1 :] for name in names + links]
    return sorted(found)


def tracked() -> list[str]:
    return files_below(f"{COMMIT}/tree")


def state_of(path: str) -> object:
    if os.path.islink(path):
        return os.readlink(path)
    with open(path, "rb") as file:
        return file.read(), os.access(path, os.X_OK)


def changes() -> dict[str, str]:
    """A letter for each tracked file that is not as in the commit."""
    found = {}
    for path in tracked():
        if not os.path.lexists(f"{TOP}/{path}") or (
            os.path.isdir(f"{TOP}/{path}") and not os.path.islink(f"{TOP}/{path}")
        ):
            found[path] = "D"
        elif state_of(f"{TOP}/{path}") != state_of(f"{COMMIT}/tree/{path}"):
            found[path] = "M"
    return found


def is_ignored(path: str) -> bool:
    from fnmatch import fnmatchcase

    parts = path.split("/")
    for end in range(1, len(parts) + 1):
        verdict = False
        for start in range(end):
            listing = "/".join([TOP, *parts[:start], ".gitignore"])
            lines = read_all(posix.open(listing, posix.O_RDONLY)).splitlines() if os.path.isfile(listing) else []
            for line in (line.rstrip() for line in lines if line.strip() and not line.startswith("#")):
                pattern = line.removeprefix("!").removesuffix("/")
                name = "/".join(parts[start:end]) if "/" in pattern else parts[end - 1]
                is_as_deep = "**" in pattern or name.count("/") == pattern.lstrip("/").count("/")
                forms = {pattern.lstrip("/"), pattern.lstrip("/").replace("**/", "")}
                if is_as_deep and any(fnmatchcase(name, form) for form in forms):
                    verdict = verdict if line.endswith("/") and end == len(parts) else not line.startswith("!")
        if verdict:
            return True
    return False


def untracked(with_ignored: bool) -> list[str]:
    return sorted(path for path in set(files_below(TOP)) - set(tracked()) if with_ignored or not is_ignored(path))


def describe(arguments: list[str]) -> int:
    options, revisions = split(arguments, "--abbrev --always --dirty --long --tags")
    only_head(revisions)
    # The official repository has its tags, and so would say more.
    _swegrade.gap("shell", "git tags")
    if "--always" not in options:
        raise die("No names found, cannot describe anything.")
    mark = (options["--dirty"] or "-dirty") if "--dirty" in options and changes() else ""
    return say(commit_id()[: int(options.get("--abbrev") or 7) or 40] + mark)


def log(arguments: list[str], is_show: bool = False) -> int:
    import re

    arguments = ["-1" if word in ("-n1", "--max-count=1") else word for word in arguments]
    options, revisions = split(arguments, "-1 --format --no-patch --pretty --quiet -s")
    only_head(revisions)
    if not options.keys() & ({"--no-patch", "--quiet", "-s"} if is_show else {"-1"}):
        raise Unsupported("history")
    form, moment = options.get("--format") or options.get("--pretty", ""), int(os.stat(f"{COMMIT}/id").st_mtime)
    fields = {"%": "%", "n": "\n", "H": commit_id(), "h": commit_id()[:7]}
    for whose in "ac":
        fields[f"{whose}t"] = str(moment)
        fields[f"{whose}i"] = time.strftime("%F %T +0000", time.gmtime(moment))
        fields[f"{whose}I"] = time.strftime("%FT%T+00:00", time.gmtime(moment))
    codes = re.findall("%([ac].|.)", form)
    if not codes or set(codes) - fields.keys():
        raise Unsupported(f"format {form}")
    text = re.sub("%([ac].|.)", lambda code: fields[code[1]], form.removeprefix("tformat:").removeprefix("format:"))
    write(1, text if form.startswith("format:") else text + "\n")
    return 0


def ls_files(arguments: list[str]) -> int:
    from fnmatch import fnmatchcase

    options, patterns = split(arguments, "-c --cached --exclude-standard -o --others -z")
    wants_others, prefix = options.keys() & {"-o", "--others"}, folder_prefix()
    paths = untracked("--exclude-standard" not in options) if wants_others else []
    paths += tracked() if not wants_others or options.keys() & {"-c", "--cached"} else []
    patterns = [os.path.normpath(os.path.join(TOP, prefix, pattern)) for pattern in patterns or ["."]]
    for path in (f"{TOP}/{path}" for path in paths):
        if any(fnmatchcase(path, pattern) or path.startswith(pattern + "/") for pattern in patterns):
            write(1, os.path.relpath(path) + ("\0" if "-z" in options else "\n"))
    return 0


def rev_parse(arguments: list[str]) -> int:
    answers = {
        "--git-dir": f"{TOP}/.git" if folder_prefix() else ".git",
        "--is-bare-repository": "false",
        "--is-inside-git-dir": "false",
        "--is-inside-work-tree": "true",
        "--show-cdup": "../" * folder_prefix().count("/"),
        "--show-prefix": folder_prefix(),
        "--show-toplevel": TOP,
    }
    options, revisions = split(arguments, " ".join([*answers, "--abbrev-ref -q --quiet --short --verify"]))
    only_head(revisions)
    length = int(options["--short"] or 7) if "--short" in options else 40
    head = BRANCH if "--abbrev-ref" in options else commit_id()[:length]
    return say(*(answers.get(word, head) for word in arguments if word in answers or word in revisions))


def status(arguments: list[str]) -> int:
    options, paths = split(arguments, "--porcelain -s --short -uall -uno --untracked-files")
    if (
        paths
        or not options.keys() & {"--porcelain", "-s", "--short"}
        or options.get("--porcelain", "") not in ("", "v1")
    ):
        raise Unsupported("that form of status")
    shown = "no" if "-uno" in options else "all" if "-uall" in options else options.get("--untracked-files", "normal")

    def outermost(path: str) -> str:
        """A folder with no tracked file stands for all that is in it."""
        folders = (path[: end + 1] for end, character in enumerate(path) if character == "/" and shown == "normal")
        return next((folder for folder in folders if not os.path.isdir(f"{COMMIT}/tree/{folder}")), path)

    def named(path: str) -> str:
        return path if "--porcelain" in options else os.path.relpath(f"{TOP}/{path}") + "/" * path.endswith("/")

    others = [] if shown == "no" else sorted(set(map(outermost, untracked(with_ignored=False))))
    return say(
        *(f" {letter} {named(path)}" for path, letter in changes().items()), *(f"?? {named(path)}" for path in others)
    )


COMMANDS: "dict[str, Callable[[list[str]], int]]" = {
    "describe": describe,
    "log": log,
    "ls-files": ls_files,
    "rev-parse": rev_parse,
    "show": lambda arguments: log(arguments, is_show=True),
    "status": status,
}


def git(arguments: list[str]) -> int:
    while arguments[1:] and arguments[0] in ("-C", "-c", "--no-pager"):
        if arguments[0] == "-C":
            os.chdir(arguments[1])
        del arguments[: 1 if arguments[0] == "--no-pager" else 2]
    command, *rest = arguments or ["help"]
    if command in ("--version", "version"):
        return say("git version 2.34.1")
    if command not in COMMANDS:
        raise Unsupported(command)
    if not (os.getcwd() + "/").startswith(TOP + "/"):
        raise die("not a git repository (or any of the parent directories): .git")
    return COMMANDS[command](rest)
