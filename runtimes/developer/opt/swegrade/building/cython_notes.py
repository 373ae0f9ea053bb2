"""Cython's results, kept by the host under the content of every file that was read to make them."""

import functools
import gc
import hashlib
import marshal
import os
import sys
import zlib
from collections.abc import Callable
from typing import Any

from . import host

OUTPUTS = ("c_file", "h_file", "i_file", "api_file")
NOTE = "/tmp/cython-note"
PLAIN = (str, int, bool, type(None), list, tuple, dict)

opened: set[str] = set()


def hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and isinstance(arguments[0], str) and arguments[0].endswith((".pxd", ".pxi", ".pyx")):
        opened.add(os.path.abspath(arguments[0]))


def content_of(path: str) -> "bytes | None":
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


def key_of(settings: object, paths: list[str]) -> str:
    return hashlib.sha1(marshal.dumps([repr(settings), [(path, content_of(path)) for path in paths]], 2)).hexdigest()


def recall(key: str) -> Any:
    try:
        return marshal.loads(zlib.decompress(host.ask(recall=key)))
    except host.Failure:
        return None


def note(key: str, value: Any) -> None:
    host.write(NOTE, zlib.compress(marshal.dumps(value), 1))
    host.ask(note=[key, NOTE])


@functools.cache
def has_declarations(folder: str) -> bool:
    """Builds also pass on their folders of C headers, which differ from commit to commit."""
    return any(name.endswith((".pxd", ".pxi")) for _, _, names in os.walk(folder) for name in names)


def settings_of(compiler: Any, options: Any, arguments: tuple[Any, ...]) -> object:
    def plain(values: dict[str, Any]) -> list[tuple[str, object]]:
        return sorted((name, value) for name, value in values.items() if isinstance(value, PLAIN) and name[:2] != "__")

    # The metadata is only a comment, and the types are the same for every release.
    searched = [folder for folder in options.include_path if has_declarations(folder)]
    own = plain({**vars(options), "embedded_metadata": None, "include_path": searched})
    shared = plain({**vars(compiler.Options), "directive_types": None})
    return sys.modules["Cython"].__version__, os.getcwd(), own, shared, arguments


def with_notes(run_pipeline: Callable[..., Any], compiler: Any) -> Callable[..., Any]:
    sys.addaudithook(hear)
    # Cython makes millions of objects that live long.
    gc.set_threshold(500_000)

    def run(source: str, options: Any, full_module_name: "str | None" = None, context: object = None) -> Any:
        own = [os.path.abspath(source), os.path.abspath(os.path.splitext(source)[0] + ".pxd")]
        settings = settings_of(compiler, options, (source, full_module_name))
        start = key_of(settings, own)
        known = recall(key_of(settings, own + (recall(start) or [])) + " result")
        if known:
            result = compiler.CompilationResult()
            result.main_source_file, result.num_errors = own[0], 0
            for name, (path, content) in known.items():
                setattr(result, name, path)
                host.write(path, content)
            return result
        opened.clear()
        result = run_pipeline(source, options, full_module_name, context)
        read, paths = sorted(opened), {name: getattr(result, name, None) for name in OUTPUTS}
        if result.num_errors == 0 and result.c_file:
            outputs = {name: (path, content_of(path)) for name, path in paths.items() if path}
            note(key_of(settings, own + read) + " result", outputs)
            note(start, read)
        return result

    return run
