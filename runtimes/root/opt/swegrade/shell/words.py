"""Reading shell text into operators and words."""

from .system import Exit, Unsupported

OPERATORS = ("&&", "||", ";;", "<<", ">>", "<&", ">&", "<>", ">|", "&", "|", ";", "<", ">", "(", ")", "\n")
WORD_ENDS = " \t\n&|;<>()"
TEXT, VARIABLE, COMMAND = "text", "variable", "command"


class Part:
    """A piece of a word: text, a variable's name, or a command whose output stands there."""

    def __init__(self, kind: str, text: str, quoted: bool) -> None:
        self.kind = kind
        self.text = text
        self.quoted = quoted
        # For ${name-word} and ${name:-word}.
        self.default: list[Part] | None = None
        self.default_if_empty = False


Word = list[Part]


def syntax_error(problem: str) -> Exit:
    return Exit(2, f"Syntax error: {problem}")


def is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier()


def literal(word: Word) -> str:
    """The word's text if nothing in it is quoted or expanded, as a keyword's must be; else nothing."""
    return word[0].text if len(word) == 1 and word[0].kind == TEXT and not word[0].quoted else ""


class Scanner:
    def __init__(self, source: str) -> None:
        self.source = source
        self.position = 0

    def peek(self) -> str:
        return self.source[self.position : self.position + 1]

    def take(self) -> str:
        character = self.peek()
        self.position += len(character)
        return character

    def accept(self, text: str) -> bool:
        found = self.source.startswith(text, self.position)
        self.position += len(text) * found
        return found

    def token(self) -> "str | Word":
        """An operator, with the descriptor that a redirection names; a word; or at the end an empty string."""
        while self.accept(" ") or self.accept("\t") or self.accept("\\\n"):
            pass
        if self.peek() == "#":
            while self.peek() not in ("\n", ""):
                self.take()
        redirects = self.source.startswith(("<", ">"), self.position + 1)
        descriptor = self.take() if redirects and self.peek() in "0123456789" else ""
        for operator in OPERATORS:
            if self.accept(operator):
                return descriptor + operator
        return self.parts(WORD_ENDS, quoted=False) if self.peek() else ""

    def parts(self, ends: str, quoted: bool) -> Word:
        word: Word = []
        while self.peek() and self.peek() not in ends:
            character = self.take()
            if character == "\\" and self.accept("\n"):
                continue
            if character == "\\" and self.peek() and (not quoted or self.peek() in '$`"\\'):
                word.append(Part(TEXT, self.take(), True))
            elif character == "'" and not quoted:
                word.append(Part(TEXT, self.until("'", escapable=""), True))
            elif character == '"':
                word += self.parts('"', quoted=True) or [Part(TEXT, "", True)]
                self.close('"')
            elif character == "`":
                word.append(Part(COMMAND, self.until("`", escapable="$`\\"), quoted))
            elif character == "$":
                word.append(self.expansion(quoted))
            elif word and word[-1].kind == TEXT and word[-1].quoted == quoted:
                word[-1].text += character
            else:
                word.append(Part(TEXT, character, quoted))
        return word

    def close(self, end: str) -> None:
        if not self.accept(end):
            raise syntax_error("Unterminated quoted string")

    def until(self, end: str, escapable: str) -> str:
        text = ""
        while self.peek() not in (end, ""):
            character = self.take()
            text += self.take() if character == "\\" and self.peek() in escapable else character
        self.close(end)
        return text

    def expansion(self, quoted: bool) -> Part:
        if self.accept("(("):
            raise Unsupported("arithmetic")
        if self.accept("("):
            start, depth = self.position, 1
            while depth:
                token = self.token()
                if token == "":
                    raise syntax_error('end of file unexpected (expecting ")")')
                depth += (token == "(") - (token == ")")
            return Part(COMMAND, self.source[start : self.position - 1], quoted)
        braced = self.accept("{")
        name = ""
        while self.peek() and is_name(name + self.peek()):
            name += self.take()
        if not name and self.peek() and self.peek() in "0123456789?$!#@*":
            name = self.take()
        part = Part(VARIABLE, name, quoted) if name else Part(TEXT, "$", quoted)
        if braced:
            part.default_if_empty = self.accept(":-")
            if part.default_if_empty or self.accept("-"):
                part.default = self.parts("}", quoted)
            if not name or not self.accept("}"):
                raise Unsupported("this form of ${}")
        return part
