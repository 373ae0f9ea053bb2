"""Parsing shell text into a tree of commands."""

from .system import Exit, Unsupported
from .words import TEXT, Part, Scanner, Word, is_name, literal, syntax_error

LIST_ENDS = ("", ")", "}", "then", "elif", "else", "fi", "do", "done")


class Command:
    """`kind` is an operator or keyword, or `simple`. It tells what the children and the words are."""

    def __init__(self, kind: str, children: "list[Command]") -> None:
        self.kind = kind
        self.children = children
        self.words: list[Word] = []
        self.assignments: list[tuple[str, Word]] = []
        self.redirections: list[tuple[str, Word]] = []


def parse(source: str) -> Command:
    return Parser(source).list_until("")


class Parser:
    def __init__(self, source: str) -> None:
        self.scanner = Scanner(source)
        self.token = self.scanner.token()

    def advance(self) -> None:
        self.token = self.scanner.token()

    def spelling(self) -> str:
        return self.token if isinstance(self.token, str) else literal(self.token) or "word"

    def accept(self, spelling: str) -> bool:
        found = self.spelling() == spelling
        if found:
            self.advance()
        return found

    def unexpected(self) -> Exit:
        return syntax_error(f'"{self.spelling()}" unexpected' if self.token else "end of file unexpected")

    def expect(self, spelling: str) -> None:
        if not self.accept(spelling):
            raise self.unexpected()

    def word(self) -> Word:
        word = self.token
        if isinstance(word, str):
            raise self.unexpected()
        self.advance()
        return word

    def skip_newlines(self) -> None:
        while self.accept("\n"):
            pass

    def list_until(self, end: str) -> Command:
        commands = self.sequence()
        self.expect(end)
        return commands

    def sequence(self) -> Command:
        commands = []
        self.skip_newlines()
        while self.spelling() not in LIST_ENDS:
            commands.append(self.conditional())
            if self.accept("&"):
                commands.append(Command("&", [commands.pop()]))
            elif not self.accept(";") and not self.accept("\n"):
                break
            self.skip_newlines()
        return Command(";", commands)

    def conditional(self) -> Command:
        command = self.pipeline()
        while (operator := self.spelling()) in ("&&", "||"):
            self.advance()
            self.skip_newlines()
            command = Command(operator, [command, self.pipeline()])
        return command

    def pipeline(self) -> Command:
        if self.accept("!"):
            return Command("!", [self.pipeline()])
        commands = [self.command()]
        while self.accept("|"):
            self.skip_newlines()
            commands.append(self.command())
        return Command("|", commands) if commands[1:] else commands[0]

    def command(self) -> Command:
        keyword = self.spelling()
        if keyword == "case":
            raise Unsupported("case")
        if keyword not in ("(", "{", "if", "while", "until", "for"):
            return self.simple()
        self.advance()
        if keyword == "if":
            command = self.branches()
        elif keyword == "for":
            command = self.for_loop()
        elif keyword in ("while", "until"):
            command = Command(keyword, [self.list_until("do"), self.list_until("done")])
        else:
            command = Command(keyword, [self.list_until(")" if keyword == "(" else "}")])
        while self.redirection(command):
            pass
        return command

    def branches(self) -> Command:
        children = [self.list_until("then"), self.sequence()]
        if self.accept("elif"):
            return Command("if", [*children, self.branches()])
        self.accept("else")
        return Command("if", [*children, self.list_until("fi")])

    def for_loop(self) -> Command:
        """The first word is the variable."""
        words = [self.word()]
        if not self.accept("in"):
            raise Unsupported("for without in")
        while not isinstance(self.token, str):
            words.append(self.word())
        self.accept(";")
        self.skip_newlines()
        self.expect("do")
        command = Command("for", [self.list_until("done")])
        command.words = words
        return command

    def simple(self) -> Command:
        command = Command("simple", [])
        while True:
            if self.redirection(command):
                continue
            if isinstance(self.token, str):
                break
            first, *rest = word = self.word()
            name, equals, value = first.text.partition("=")
            if not command.words and equals and literal([first]) and is_name(name):
                command.assignments.append((name, [Part(TEXT, value, False), *rest]))
            else:
                command.words.append(word)
        if self.token == "(" and len(command.words) == 1:
            raise Unsupported("functions")
        if not (command.words or command.assignments or command.redirections):
            raise self.unexpected()
        return command

    def redirection(self, command: Command) -> bool:
        operator = self.token
        if not isinstance(operator, str) or not ("<" in operator or ">" in operator):
            return False
        if "<<" in operator:
            raise Unsupported("here-documents")
        self.advance()
        command.redirections.append((operator, self.word()))
        return True
