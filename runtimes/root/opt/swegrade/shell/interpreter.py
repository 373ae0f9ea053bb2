"""Running a tree of commands."""

import fcntl
import posix

import _swegrade

from .builtin_commands import BUILTINS, UNSUPPORTED, State
from .grammar import Command, parse
from .system import DEFAULT_PATH, Exit, Unsupported, complain, read_all, run_guarded, run_program, wait
from .words import Word, literal

# Scripts can name descriptors up to 9, so the shell keeps its own above them.
FIRST_PRIVATE_DESCRIPTOR = 10
OPEN_FLAGS = {
    "<": posix.O_RDONLY,
    ">": posix.O_WRONLY | posix.O_CREAT | posix.O_TRUNC,
    ">|": posix.O_WRONLY | posix.O_CREAT | posix.O_TRUNC,
    ">>": posix.O_WRONLY | posix.O_CREAT | posix.O_APPEND,
    "<>": posix.O_RDWR | posix.O_CREAT,
}


def move(source: int, target: int) -> None:
    if source == target:
        posix.set_inheritable(target, True)
    else:
        posix.dup2(source, target)
        posix.close(source)


class Shell(State):
    def main(self, arguments: list[str]) -> int:
        name, *rest = arguments
        options = ""
        while rest and rest[0].startswith("-"):
            options += rest.pop(0)[1:]
        if options.strip("ce-"):
            raise Unsupported(f"option -{options}")
        self.exit_on_error = "e" in options
        if "c" in options:
            if not rest:
                raise Exit(2, "-c requires an argument")
            source, self.arguments = rest[0], rest[1:] or [name]
        elif rest:
            source, self.arguments = read_all(posix.open(rest[0], posix.O_RDONLY)), rest
        else:
            source, self.arguments = read_all(posix.dup(0)), [name]
        return run_guarded(f"{self.arguments[0]}: 1", lambda: self.run(parse(source), last=True))

    def run(self, command: Command, last: bool = False) -> int:
        """`last` says that this process has nothing to do afterwards, so a program may replace it."""
        words = self.fields(command.words) if command.kind == "simple" else []
        saved: dict[int, int | None] = {}
        try:
            if not self.redirect(command.redirections, saved):
                self.status = 2
            elif command.kind == "simple":
                self.status = self.simple(command, words, last)
            else:
                self.status = self.compound(command, last)
        finally:
            for target, copy in saved.items():
                if words == ["exec"]:
                    if copy is not None:
                        posix.close(copy)
                elif copy is None:
                    posix.closerange(target, target + 1)
                else:
                    move(copy, target)
        if self.status and self.exit_on_error and command.kind in ("simple", "|", "("):
            raise Exit(self.status)
        return self.status

    def condition(self, command: Command) -> int:
        exit_on_error, self.exit_on_error = self.exit_on_error, False
        status = self.run(command)
        self.exit_on_error = exit_on_error
        return status

    def compound(self, command: Command, last: bool) -> int:
        kind, children, status = command.kind, command.children, 0
        if kind in (";", "{"):
            for child in children:
                status = self.run(child, last and child is children[-1])
        elif kind in ("&&", "||"):
            status = self.condition(children[0])
            if (status == 0) == (kind == "&&"):
                status = self.run(children[1], last)
        elif kind == "!":
            status = int(self.condition(children[0]) == 0)
        elif kind == "if":
            status = self.run(children[1 if self.condition(children[0]) == 0 else 2], last)
        elif kind == "for":
            for value in self.fields(command.words[1:]):
                self.variables[literal(command.words[0])] = value
                status = self.run(children[0])
        elif kind in ("while", "until"):
            while (self.condition(children[0]) == 0) == (kind == "while"):
                status = self.run(children[1])
        elif kind == "&":
            self.last_job = self.start(children[0], {0: posix.open("/dev/null", posix.O_RDONLY)})
            self.jobs.append(self.last_job)
        else:
            status = self.pipeline(children)
        return status

    def pipeline(self, commands: list[Command]) -> int:
        """Runs each command in a subshell; `( )` is a pipeline of one."""
        children = []
        streams: dict[int, int] = {}
        for command in commands[:-1]:
            reader, streams[1] = posix.pipe()
            children.append(self.start(command, streams, unused=reader))
            streams = {0: reader}
        children.append(self.start(commands[-1], streams))
        statuses = [wait(child) for child in children]
        return statuses[-1]

    def start(self, command: Command, streams: dict[int, int], unused: "int | None" = None) -> int:
        """Starts a subshell and hands the descriptors in `streams` over to it."""

        def subshell() -> int:
            if unused is not None:
                posix.close(unused)
            for target, source in streams.items():
                move(source, target)
            self.jobs = []
            return self.run(command, last=True)

        child: int = _swegrade.fork_call(lambda: run_guarded(f"{self.arguments[0]}: 1", subshell))
        for descriptor in streams.values():
            posix.close(descriptor)
        return child

    def output_of(self, source: str) -> str:
        reader, writer = posix.pipe()
        child = self.start(parse(source), {1: writer}, unused=reader)
        output = read_all(reader)
        self.substitution_status = wait(child)
        return output

    def redirect(self, redirections: list[tuple[str, Word]], saved: "dict[int, int | None]") -> bool:
        for operator, word in redirections:
            target = int(operator[0]) if operator[0].isdigit() else int(operator[0] == ">")
            operator, name = operator.lstrip("0123456789"), self.text(word)
            if target not in saved:
                try:
                    saved[target] = fcntl.fcntl(target, fcntl.F_DUPFD_CLOEXEC, FIRST_PRIVATE_DESCRIPTOR)
                except OSError:
                    saved[target] = None
            try:
                if operator in OPEN_FLAGS:
                    move(posix.open(name, OPEN_FLAGS[operator], 0o666), target)
                elif name == "-":
                    posix.closerange(target, target + 1)
                elif name.isdecimal():
                    posix.dup2(int(name), target)
                else:
                    raise Exit(2, "Syntax error: Bad fd number")
            except OSError as error:
                self.warn(f"cannot {'open' if operator == '<' else 'create'} {name}: {error.strerror}")
                return False
        return True

    def simple(self, command: Command, words: list[str], last: bool) -> int:
        self.substitution_status = 0
        replaces = words[:1] == ["exec"]
        words = words[replaces:]
        if not words:
            for name, value in command.assignments:
                self.variables[name] = self.text(value)
            return self.substitution_status
        assigned = {name: self.text(value) for name, value in command.assignments}
        if words[0] in UNSUPPORTED:
            raise Unsupported(words[0])
        if words[0] in BUILTINS and not replaces:
            try:
                return BUILTINS[words[0]](self, words[1:])
            except (OSError, ValueError) as error:
                self.warn(f"{words[0]}: {error}")
                return 2
        search_path = {**self.variables, **assigned}.get("PATH", DEFAULT_PATH)
        try:
            return run_program(words, {**self.environment(), **assigned}, search_path, replace=last or replaces)
        except Exit as failure:
            if replaces:
                raise
            self.warn(failure.message)
            return failure.status

    def warn(self, message: str) -> None:
        complain(f"{self.arguments[0]}: 1: {message}")
