"""The clean compiler: source on standard input, a marshalled payload on standard output.

The payload is a code object or, when there is more to say, (code, warnings, error, exempt lines).
The last two come of standing in for an older Python, whose minor version is the one argument.
The bytecode cache is keyed by this file, so it imports no other file of ours.
"""

import _ast
import marshal
import posix
import sys
import warnings
from types import CodeType

import _swegrade

OFFICIAL = int(sys.argv[1])
STANDING_IN = OFFICIAL < sys.version_info.minor
FILENAME = "<cached>"
FUTURE_ANNOTATIONS = 0x1000000

# A syntax tree costs several compilations, so one is made only for source that holds one of these.
SYNTAX_HINTS = (b":=", b"=}", b"=!", b"=:", b"= }", b"return *", b"yield *", b"except*", b"except *")
VERSION_HINTS = (b"version_info", b"hexversion", b"python_version", b"PY3", b"PY_3", b"PYTHON_VERSION")


def children(node: _ast.AST) -> "list[_ast.AST]":
    values = (getattr(node, field, None) for field in node._fields)
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return [item for item in items if isinstance(item, _ast.AST)]


def walk(root: _ast.AST) -> "list[_ast.AST]":
    nodes = [root]
    for node in nodes:
        nodes += children(node)
    return nodes


def parse(source: bytes, minor: int) -> _ast.AST:
    return compile(source, FILENAME, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True, _feature_version=minor)


def refuse(line: int, message: str = "invalid syntax") -> None:
    raise SyntaxError(message, (FILENAME, line, 1, None))


def is_self_documenting(text: _ast.JoinedStr, lines: "list[bytes]") -> bool:
    """Whether an f-string has a `{x=}`, which the parser has already turned into `x={x!r}`."""
    written = b"\n".join(lines[text.lineno - 1 : text.end_lineno])
    for label, value in zip(text.values, text.values[1:]):
        if isinstance(label, _ast.Constant) and isinstance(value, _ast.FormattedValue):
            literal = str(label.value).encode(errors="replace")
            if literal.rstrip().endswith(b"="):
                endings = (b"{" + literal[start:] + end for start in range(len(literal)) for end in (b"}", b"!", b":"))
                if any(ending in written for ending in endings):
                    return True
    return False


def starts_with_bare_star(value: "_ast.expr | None") -> bool:
    if not (isinstance(value, _ast.Tuple) and value.elts and isinstance(value.elts[0], _ast.Starred)):
        return False
    return (value.lineno, value.col_offset) == (value.elts[0].lineno, value.elts[0].col_offset)


def check_syntax_of_3_8(tree: _ast.AST, lines: "list[bytes]") -> None:
    for node in walk(tree):
        if (
            isinstance(node, _ast.NamedExpr)
            or (isinstance(node, _ast.JoinedStr) and is_self_documenting(node, lines))
            or (isinstance(node, (_ast.Return, _ast.Yield)) and starts_with_bare_star(node.value))
        ):
            refuse(node.lineno)


def check_code(code: CodeType) -> None:
    codes = [code]
    for each in codes:
        if OFFICIAL < 7 and each.co_flags & FUTURE_ANNOTATIONS:
            refuse(1, "future feature annotations is not defined")
        if OFFICIAL < 8 and each.co_posonlyargcount:
            refuse(each.co_firstlineno)
        codes += [constant for constant in each.co_consts if isinstance(constant, CodeType)]


def check_with_old_parser(source: bytes) -> None:
    """Only the parser that came with 3.9 takes `with (a as b, c as d):`. That version still has the older one too."""
    try:
        __import__("parser").suite(source.decode("utf-8-sig"))
    except UnicodeError:
        pass


def guarded_lines(tree: _ast.AST) -> "frozenset[int]":
    """The lines of each function or outer statement that looks at the version, which here is the true one."""
    hints = [hint.decode() for hint in VERSION_HINTS]
    flags: set[str] = set()
    lines: set[int] = set()

    def is_guarded(node: _ast.AST) -> bool:
        names = (getattr(each, "id", None) or getattr(each, "attr", "") for each in walk(node))
        return any(name in flags or any(hint in name for hint in hints) for name in names if name)

    def visit(statement: _ast.AST) -> None:
        if isinstance(statement, _ast.ClassDef) and not any(map(is_guarded, statement.decorator_list)):
            for member in statement.body:
                visit(member)
        elif isinstance(statement, _ast.stmt) and is_guarded(statement):
            first = min(each.lineno for each in [statement, *getattr(statement, "decorator_list", [])])
            lines.update(range(first, (statement.end_lineno or first) + 1))
            if isinstance(statement, _ast.Assign):
                flags.update(target.id for target in statement.targets if isinstance(target, _ast.Name))

    for statement in children(tree):
        visit(statement)
    return frozenset(lines)


def compile_as_official(source: bytes) -> "tuple[object, frozenset[int]]":
    tree = None
    try:
        code = compile(source, FILENAME, "exec", dont_inherit=True)
    except SyntaxError:
        # `async` and `await` were names before 3.7.
        tree = parse(source, OFFICIAL)
        code = compile(tree, FILENAME, "exec", dont_inherit=True)  # type: ignore[call-overload]
    check_code(code)
    warnings.simplefilter("ignore")
    if OFFICIAL < 9 and tree is None and b"with (" in source:
        check_with_old_parser(source)
    if OFFICIAL < 6 or any(hint in source for hint in SYNTAX_HINTS):
        tree = parse(source, OFFICIAL)
        if OFFICIAL < 8:
            check_syntax_of_3_8(tree, source.splitlines())
    if any(hint in source for hint in VERSION_HINTS):
        return code, guarded_lines(tree or parse(source, OFFICIAL))
    return code, frozenset()


def is_given_officially(warning: warnings.WarningMessage) -> bool:
    if warning.category is SyntaxWarning:
        return OFFICIAL >= 8 or "always true" in str(warning.message)
    return OFFICIAL >= 6


def payload_of(source: bytes) -> object:
    code = exempt = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            if STANDING_IN:
                code, exempt = compile_as_official(source)
            else:
                code = compile(source, FILENAME, "exec", dont_inherit=True)
        except SyntaxError as error:
            return None, (), (error.msg, error.lineno, error.offset), None
    given = tuple((str(w.message), w.category.__name__, w.lineno) for w in caught if is_given_officially(w))
    return (code, given, None, exempt) if given or STANDING_IN else code


def serve() -> int:
    source = b"".join(iter(lambda: posix.read(0, 1 << 20), b""))
    payload = memoryview(marshal.dumps(payload_of(source)))  # type: ignore[arg-type]
    while payload:
        payload = payload[posix.write(1, payload) :]
    return 0


if __name__ == "__main__":
    posix.waitpid(_swegrade.fork_call(serve), 0)
