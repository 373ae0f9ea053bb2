"""How the official point releases of email.utils refuse addresses that could be read in two ways."""

import re
from collections.abc import Callable, Iterable

Address = tuple[str, str]
Parser = Callable[[str], list[Address]]

NONE = ("", "")


def unquoted(text: str) -> str:
    return re.sub(r'\\.|"(?:\\.|[^"\\])*"', lambda part: part[0] * part[0].startswith("\\"), text, flags=re.DOTALL)


def if_balanced(text: str) -> str:
    depth = 0
    for character in re.sub(r"\\.", "", unquoted(text), flags=re.DOTALL):
        depth += (character == "(") - (character == ")")
        if depth < 0:
            break
    return text if depth == 0 else repr(NONE)


def parsed(text: str, parse: Parser) -> list[Address]:
    return [NONE if "[" in address[1] else address for address in parse(text)]


def one(value: object, parse: Parser) -> Address:
    value = value[0] if isinstance(value, list) else value
    found = parsed(if_balanced(value), parse) if isinstance(value, str) else []
    return found[0] if len(found) == 1 else NONE


def several(values: Iterable[object], parse: Parser) -> list[Address]:
    texts = [if_balanced(str(value)) for value in values]
    found = parsed(", ".join(texts), parse)
    return found if len(found) == sum(1 + unquoted(text).count(",") for text in texts) else [NONE]
