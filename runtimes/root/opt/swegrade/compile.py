"""The clean compiler: source on standard input, a marshalled payload on standard output.

The payload is a code object or, if compiling warns, (code, warnings). On any error the importing guest compiles for
itself, and so gets the same one.
"""

import marshal
import posix
import warnings

import _swegrade

# A name that counts as the project's, so that the syntax is that of the version which this guest stands in for.
FILENAME = "cached"


def payload_of(source: bytes) -> object:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        code = compile(source, FILENAME, "exec", dont_inherit=True)
    given = tuple((str(each.message), each.category.__name__, each.lineno) for each in caught)
    return (code, given) if given else code


def serve() -> int:
    source = b"".join(iter(lambda: posix.read(0, 1 << 20), b""))
    payload = memoryview(marshal.dumps(payload_of(source)))  # type: ignore[arg-type]
    while payload:
        payload = payload[posix.write(1, payload) :]
    return 0


if __name__ == "__main__":
    # The parser builds its tables on first use.
    payload_of(b"pass")
    posix.waitpid(_swegrade.fork_call(serve), 0)
