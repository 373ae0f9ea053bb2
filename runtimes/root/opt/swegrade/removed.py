"""Functions and methods that an official Python has and its runtime has dropped, written anew on what replaced them.

They give no DeprecationWarning. Any other that the table lists is a gap.
"""

import re
import sys
from collections import namedtuple
from collections.abc import Callable
from functools import partial
from types import FunctionType, MethodType
from typing import Any


def module(name: str) -> Any:
    __import__(name)
    return sys.modules[name]


def calling(module_name: str, name: str) -> Callable[..., Any]:
    return lambda *arguments, **keywords: getattr(module(module_name), name)(*arguments, **keywords)


def method(name: str) -> Callable[..., Any]:
    return lambda self, *arguments, **keywords: getattr(self, name)(*arguments, **keywords)


def encoded(function: Callable[..., str]) -> Callable[..., bytes]:
    return lambda *arguments: function(*arguments).encode(module("locale").getpreferredencoding())


def escape(s: str, quote: object = None) -> str:
    text = s.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return text.replace('"', "&quot;") if quote else text


def gcd(a: Any, b: Any) -> Any:
    while b:
        a, b = b, a % b
    return a


ArgSpec = namedtuple("ArgSpec", "args varargs keywords defaults")


def getargspec(func: Callable[..., Any]) -> ArgSpec:
    full = module("inspect").getfullargspec(func)
    if full.kwonlyargs or full.annotations:
        raise ValueError("Function has keyword-only parameters or annotations, use inspect.signature() API")
    return ArgSpec(*full[:4])


def coroutine(func: Callable[..., Any]) -> Any:
    inspect = module("inspect")
    if inspect.iscoroutinefunction(func):
        return func

    def generator(*arguments: Any, **keywords: Any) -> Any:
        result = func(*arguments, **keywords)
        if inspect.isawaitable(result) or inspect.isgenerator(result):
            is_own = inspect.iscoroutine(result) or inspect.isgenerator(result)
            result = yield from (result if is_own else result.__await__())
        return result

    made = module("types").coroutine(
        func if inspect.isgeneratorfunction(func) else module("functools").wraps(func)(generator)
    )
    made._is_coroutine = module("asyncio.coroutines")._is_coroutine
    return made


def all_tasks(loop: Any = None) -> set[Any]:
    loop = loop or module("asyncio").get_event_loop()
    return {task for task in list(module("asyncio.tasks")._all_tasks) if task.get_loop() is loop}


def current_task(loop: Any = None) -> Any:
    return module("asyncio").current_task(loop or module("asyncio").get_event_loop())


def with_file(source: Any, mode: str, action: Callable[[Any], Any]) -> Any:
    if not isinstance(source, str):
        return action(source)
    with open(source, mode) as file:
        return action(file)


def loader(prefix: str, sort_using: Any = None, suite_class: Any = None) -> Any:
    made = module("unittest").TestLoader()
    made.testMethodPrefix, made.suiteClass = prefix, suite_class or made.suiteClass
    made.sortTestMethodsUsing = sort_using or made.sortTestMethodsUsing
    return made


def decode_internal(data: Any, errors: Any = None) -> tuple[str, int]:
    return data if isinstance(data, str) else str(data, "utf-32-le", errors or "surrogatepass"), len(data)


class Attributes(dict[str, Any]):
    """plistlib's dictionary, whose keys are attributes too."""

    def __init__(self, **items: Any) -> None:
        super().__init__(items)
        self.__dict__ = self


class Data(bytes):
    """plistlib's wrapper, which it can still write since it is bytes."""

    @property
    def data(self) -> bytes:
        return bytes(self)


check_interval = [100]

#: By the name alone: the table has already said that this module or class had it.
FUNCTIONS: dict[str, Any] = {
    "ArgSpec": ArgSpec,
    "BaseExceptions": (BaseException,),
    "Data": Data,
    "Dict": Attributes,
    "Plist": Attributes,
    "UNSIGNED_STRUCT": module("struct").Struct("Q"),
    "_pattern_type": type(re.compile("")),
    "all_tasks": all_tasks,
    "async": calling("asyncio", "ensure_future"),
    "callstats": lambda: None,
    "clock": calling("time", "process_time"),
    "coroutine": coroutine,
    "current_task": current_task,
    "debug_wrapper": lambda generator: module("asyncio.coroutines").CoroWrapper(generator, None),
    "decodestring": calling("base64", "decodebytes"),
    "encodestring": calling("base64", "encodebytes"),
    "escape": escape,
    "extract_stack": calling("asyncio.format_helpers", "extract_stack"),
    "filemode": calling("stat", "filemode"),
    "findTestCases": lambda source, prefix="test", *more: loader(prefix, *more).loadTestsFromModule(source),
    "gcd": gcd,
    "get_coroutine_wrapper": lambda: None,
    "getargspec": getargspec,
    "getcheckinterval": lambda: check_interval[0],
    "getTestCaseNames": lambda case, prefix, *more: loader(prefix, *more).getTestCaseNames(case),
    "makeSuite": lambda case, prefix="test", *more: loader(prefix, *more).loadTestsFromTestCase(case),
    "ldgettext": encoded(calling("gettext", "dgettext")),
    "ldngettext": encoded(calling("gettext", "dngettext")),
    "lgettext": encoded(calling("gettext", "gettext")),
    "lngettext": encoded(calling("gettext", "ngettext")),
    "parse_qs": calling("urllib.parse", "parse_qs"),
    "parse_qsl": calling("urllib.parse", "parse_qsl"),
    "popen": calling("os", "popen"),
    "readPlist": lambda source: with_file(source, "rb", module("plistlib").load),
    "readPlistFromBytes": calling("plistlib", "loads"),
    "setcheckinterval": partial(check_interval.__setitem__, 0),
    "stat_float_times": lambda: True,
    "unicode_internal_decode": decode_internal,
    "unicode_internal_encode": lambda text, errors=None: (text.encode("utf-32-le", "surrogatepass"), len(text)),
    "writePlist": lambda value, target: with_file(target, "wb", partial(module("plistlib").dump, value)),
    "writePlistToBytes": calling("plistlib", "dumps"),
}

METHODS: dict[str, Callable[..., Any]] = {
    # Our expat never puts off parsing, so there is nothing to turn off or to flush.
    "GetReparseDeferralEnabled": lambda self: False,
    "SetReparseDeferralEnabled": lambda self, flag: None,
    "flush": lambda self: None,
    "doctype": lambda self, name, pubid, system: None,
    "fromstring": lambda self, data: self.frombytes(data.encode() if isinstance(data, str) else data),
    "getchildren": lambda self: list(self),
    "getiterator": lambda self, tag=None: list(self.iter(tag)),
    "has_exec": lambda self: False,
    "has_key": method("__contains__"),
    "isAlive": method("is_alive"),
    "lgettext": encoded(method("gettext")),
    "lngettext": encoded(method("ngettext")),
    "tostring": method("tobytes"),
    "unescape": lambda self, s: module("html").unescape(s),
}


#: What is now another attribute of the same object.
RENAMED = {"from_builtin": "from_callable", "from_function": "from_callable", "openfp": "open"}


def bring_back(owner: str, name: str, subject: object, default: object) -> object:
    if name in RENAMED:
        return getattr(subject, RENAMED[name])
    if isinstance(subject, type(sys)) or name in ("all_tasks", "current_task"):
        return FUNCTIONS.get(name, default)
    if name.startswith("cr_"):
        state = property(lambda wrapper: getattr(wrapper.gen, name))
        return state if isinstance(subject, type) else state.__get__(subject)
    function = METHODS.get(name, default)
    if owner == "asyncio.trsock.TransportSocket":
        function = lambda self, *arguments, **keywords: getattr(self._sock, name)(*arguments, **keywords)  # noqa: E731
    is_bound = isinstance(function, FunctionType) and not isinstance(subject, type)
    return MethodType(function, subject) if is_bound else function  # type: ignore[arg-type]
