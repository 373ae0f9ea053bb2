"""Functions and methods that an official Python has and its runtime has dropped, written anew on what replaced them.

They give no DeprecationWarning. Any other that the table lists is a gap.
"""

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

    made = module("types").coroutine(func if inspect.isgeneratorfunction(func) else module("functools").wraps(func)(generator))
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


check_interval = [100]

#: By the name alone: the table has already said that this module or class had it.
FUNCTIONS: dict[str, Any] = {
    "ArgSpec": ArgSpec,
    "all_tasks": all_tasks,
    "async": calling("asyncio", "ensure_future"),
    "clock": calling("time", "process_time"),
    "coroutine": coroutine,
    "current_task": current_task,
    "decodestring": calling("base64", "decodebytes"),
    "encodestring": calling("base64", "encodebytes"),
    "escape": escape,
    "filemode": calling("stat", "filemode"),
    "findTestCases": lambda source, prefix="test", *more: loader(prefix, *more).loadTestsFromModule(source),
    "gcd": gcd,
    "getargspec": getargspec,
    "getcheckinterval": lambda: check_interval[0],
    "getTestCaseNames": lambda case, prefix, *more: loader(prefix, *more).getTestCaseNames(case),
    "makeSuite": lambda case, prefix="test", *more: loader(prefix, *more).loadTestsFromTestCase(case),
    "parse_qs": calling("urllib.parse", "parse_qs"),
    "parse_qsl": calling("urllib.parse", "parse_qsl"),
    "readPlist": lambda source: with_file(source, "rb", module("plistlib").load),
    "readPlistFromBytes": calling("plistlib", "loads"),
    "setcheckinterval": partial(check_interval.__setitem__, 0),
    "writePlist": lambda value, target: with_file(target, "wb", partial(module("plistlib").dump, value)),
    "writePlistToBytes": calling("plistlib", "dumps"),
}

METHODS: dict[str, Callable[..., Any]] = {
    "fromstring": lambda self, data: self.frombytes(data.encode() if isinstance(data, str) else data),
    "getchildren": lambda self: list(self),
    "getiterator": lambda self, tag=None: list(self.iter(tag)),
    "isAlive": method("is_alive"),
    "tostring": method("tobytes"),
    "unescape": lambda self, s: module("html").unescape(s),
}


def bring_back(name: str, subject: object, default: object) -> object:
    if isinstance(subject, type(sys)) or name in ("all_tasks", "current_task"):
        return FUNCTIONS.get(name, default)
    function = METHODS.get(name, default)
    return MethodType(function, subject) if isinstance(function, FunctionType) and not isinstance(subject, type) else function
