"""Common additions to the built-ins and the library, by the minor version that brought them.

Each line is a module or class and then its new attributes; a line of `import` lists new modules.
What projects back-port under a version check, such as TestCase.addClassCleanup, is left out: the check would see
the true version and skip the back-port.
"""

import posix
import sys

GENERIC = """
    list dict set frozenset tuple enumerate collections.deque collections.defaultdict re.Pattern re.Match
    collections.abc.Iterable collections.abc.Container collections.abc.Callable collections.abc.Awaitable
"""

ADDED = {
    6: """
        import secrets
        enum auto Flag IntFlag
        os fspath PathLike
        random choices
        math tau
        typing ClassVar Collection
        contextlib AbstractContextManager
    """,
    7: """
        import dataclasses contextvars importlib.resources
        str isascii
        bytes isascii
        contextlib nullcontext asynccontextmanager AsyncExitStack AbstractAsyncContextManager
        datetime.date fromisoformat
        datetime.datetime fromisoformat
        datetime.time fromisoformat
        time time_ns monotonic_ns perf_counter_ns process_time_ns
        asyncio run create_task get_running_loop current_task all_tasks
        re Pattern Match
        math remainder
        queue SimpleQueue
        http.server ThreadingHTTPServer
        types MethodDescriptorType WrapperDescriptorType MethodWrapperType ClassMethodDescriptorType
        typing ForwardRef OrderedDict
    """,
    8: """
        import importlib.metadata
        functools cached_property singledispatchmethod
        math prod isqrt comb perm dist
        int as_integer_ratio
        shlex join
        statistics fmean geometric_mean multimode quantiles NormalDist
        typing Literal Final final Protocol TypedDict runtime_checkable get_args get_origin SupportsIndex
        datetime.date fromisocalendar
        ast get_source_segment NamedExpr
        types CellType
    """,
    9: """
        import zoneinfo graphlib
        str removeprefix removesuffix
        bytes removeprefix removesuffix
        bytearray removeprefix removesuffix
        functools cache
        math lcm nextafter ulp
        ast unparse
        asyncio to_thread
        random randbytes
        typing Annotated
        types GenericAlias
        pathlib.PurePath is_relative_to with_stem
        pathlib.Path readlink
        argparse BooleanOptionalAction
    """
    + "".join(f"{name} __class_getitem__\n" for name in GENERIC.split()),
}


def is_installed(module: str, missing: "set[str]") -> bool:
    """Whether the environment has a back-port under the standard name, for which ours then serves."""
    path = f"{sys.base_prefix}/lib/python3.{sys.version_info.minor}/site-packages/{module}"
    return module in missing or posix.access(path, posix.F_OK) or posix.access(f"{path}.py", posix.F_OK)


def lacked_by(minor: int, missing: "set[str]") -> "dict[str, tuple[str, ...]]":
    """From each name that 3.`minor` lacks to its owners; the owner of a module is the empty string."""
    owners: dict[str, tuple[str, ...]] = {}
    lines = (line.split() for since, text in ADDED.items() if since > minor for line in text.splitlines())
    for owner, *names in filter(None, lines):
        for name in names:
            if owner != "import":
                owners[name] = (*owners.get(name, ()), owner)
            elif not is_installed(name, missing):
                owners[name] = (*owners.get(name, ()), "")
    return owners
