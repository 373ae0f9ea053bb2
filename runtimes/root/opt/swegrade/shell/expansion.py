"""The shell's variables, and turning words into arguments."""

import posix

from .system import Unsupported, environment
from .words import COMMAND, TEXT, Part, Word

WILDCARDS = "*?["


class Scope:
    def __init__(self) -> None:
        self.variables = environment()
        self.exported = set(self.variables)
        # $0, then the positional parameters.
        self.arguments: list[str] = []
        self.status = 0
        self.process = posix.getpid()
        self.last_job = 0

    def output_of(self, source: str) -> str:
        raise NotImplementedError

    def environment(self) -> dict[str, str]:
        return {name: value for name, value in self.variables.items() if name in self.exported}

    def lookup(self, name: str) -> "str | None":
        if name.isdigit():
            return self.arguments[int(name)] if int(name) < len(self.arguments) else None
        if name in "@*":
            return " ".join(self.arguments[1:])
        special = {"?": self.status, "$": self.process, "!": self.last_job or "", "#": len(self.arguments) - 1}
        return str(special[name]) if name in special else self.variables.get(name)

    def value(self, part: Part) -> str:
        if part.kind == TEXT:
            return part.text
        if part.kind == COMMAND:
            return self.output_of(part.text).rstrip("\n")
        value = self.lookup(part.text)
        if part.default is not None and (value is None or (part.default_if_empty and not value)):
            return self.text(part.default)
        return value or ""

    def with_home(self, word: Word) -> Word:
        if not word or word[0].kind != TEXT or word[0].quoted or word[0].text.partition("/")[0] != "~":
            return word
        return [Part(TEXT, self.variables.get("HOME", "~"), True), Part(TEXT, word[0].text[1:], False), *word[1:]]

    def text(self, word: Word) -> str:
        """The word as one string, as an assignment or a redirection takes it."""
        return "".join(map(self.value, self.with_home(word)))

    def fields(self, words: list[Word]) -> list[str]:
        return [match for word in words for field in self.split(word) if field for match in matches(field)]

    def split(self, word: Word) -> list[Word]:
        """The word's fields, each as text that remembers where it was quoted."""
        fields: list[Word] = [[]]
        for part in self.with_home(word):
            if part.kind == TEXT:
                fields[-1].append(part)
                continue
            if part.quoted:
                pieces = self.arguments[1:] if part.text == "@" else [self.value(part)]
            elif self.variables.get("IFS", " \t\n") != " \t\n":
                raise Unsupported("IFS")
            else:
                pieces = self.value(part).replace("\t", " ").replace("\n", " ").split(" ")
            for index, piece in enumerate(pieces):
                if index:
                    fields.append([])
                if piece or part.quoted:
                    fields[-1].append(Part(TEXT, piece, part.quoted))
        return fields


def matches(field: Word) -> list[str]:
    text = "".join(part.text for part in field)
    if not any(wildcard in part.text for part in field if not part.quoted for wildcard in WILDCARDS):
        return [text]
    import glob

    return sorted(glob.glob("".join(glob.escape(part.text) if part.quoted else part.text for part in field))) or [text]
