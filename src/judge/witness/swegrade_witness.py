"""The witness for a container, in plain Python from 3.5 on. Run as a script, it installs itself in that Python.

When a runner is about to call a test, a profile function waits for the test's frame and then removes itself, so the
test runs at full speed. Afterwards the frame's last instruction tells whether it returned.
"""

import atexit
import os
import sys

# By name, so that a test which mocks them changes nothing here.
from posix import close, write
from posix import open as open_descriptor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

REPORT = "/tmp/.swegrade-witness"
# If this file exists, replaced assertions are put back before each test.
DISTRUST = "/tmp/.swegrade-distrust"
ROOT = "/testbed/"
ASSERTIONS = ("assert", "_baseAssert", "fail", "raises", "warns", "approx", "__exit__")
RETURN_VALUE = 83
RETURN_CONST = 121 if sys.version_info[:2] == (3, 12) else 103 if sys.version_info[:2] == (3, 13) else None


def send(*fields: object) -> None:
    descriptor = open_descriptor(REPORT, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    write(descriptor, "\x1f".join(map(str, fields)).encode(errors="replace") + b"\0")
    close(descriptor)


def file_of(code: "CodeType") -> str:
    """The path in the project, or nothing."""
    path = os.path.normpath(os.path.join(ROOT, code.co_filename))
    return path[len(ROOT) :] if path.startswith(ROOT) and not code.co_filename.startswith("<") else ""


class Call:
    def __init__(self, frame: "FrameType", node: str) -> None:
        code = frame.f_code
        case = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
        method = getattr(case, "_testMethodName", "") if hasattr(type(case), "skipTest") else ""
        owners = [each.__name__ for each in type(case).__mro__ if code.co_name in vars(each)]
        docstring = code.co_consts[0] if code.co_consts and isinstance(code.co_consts[0], str) else ""
        self.frame, self.swallowed = frame, 0
        self.function = [file_of(code), owners[0] if owners else "<module>", code.co_name, docstring]
        self.label = [node, type(case).__module__, type(case).__qualname__, method]

    def report(self) -> None:
        returned = self.frame.f_code.co_code[self.frame.f_lasti] in (RETURN_VALUE, RETURN_CONST)
        send("call", *self.function, *self.label, sys.flags.optimize, int(returned), self.swallowed)


class Witness:
    def __init__(self, calls: "list[Call]", originals: "list[tuple[Any, str, Any, Any]]") -> None:
        self.calls, self.originals = calls, originals

    def expect(self, name: str, node: str = "") -> None:
        def watch(frame: "FrameType", event: str, _: object) -> None:
            if event == "call" and frame.f_code.co_name == name and file_of(frame.f_code):
                sys.setprofile(None)
                self.check_assertions()
                self.calls.append(Call(frame, node))

        self.settle()
        if sys.getprofile() is None:
            sys.setprofile(watch)

    def settle(self) -> None:
        """Reports the calls that have ended. A test may run tests of its own, and is then still on the stack."""
        if getattr(sys.getprofile(), "__globals__", None) is globals():
            sys.setprofile(None)
        stack = [sys._getframe()]
        while stack[-1].f_back:
            stack.append(stack[-1].f_back)
        while self.calls and self.calls[-1].frame not in stack:
            self.calls.pop().report()
            self.check_assertions()
        del stack[:]

    def swallow(self, error: object) -> None:
        if error and self.calls:
            self.calls[-1].swallowed += 1

    def guard(self, *owners: object) -> None:
        for owner in filter(None, owners):
            found = [each for each in vars(owner).items() if each[0].startswith(ASSERTIONS)]
            self.originals += [(owner, name, it, it.__code__) for name, it in found if hasattr(it, "__code__")]

    def check_assertions(self) -> None:
        for owner, name, function, code in self.originals:
            if vars(owner).get(name) is not function or function.__code__ is not code:
                send("replaced", name)
                if os.path.exists(DISTRUST):
                    function.__code__ = code
                    setattr(owner, name, function)


witness = Witness([], [])


def follow(owner: object, name: str, step: "Callable[..., None]") -> None:
    """Has `step` called with the arguments of a function, each time that it has returned."""
    function = getattr(owner, name, None)

    def followed(*arguments: "Any", **options: "Any") -> "Any":
        result = function(*arguments, **options) if function else None
        step(*arguments, **options)
        return result

    if function:
        setattr(owner, name, followed)


def on_unittest(module: "Any") -> None:
    def start(_: object, test: object) -> None:
        node = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
        witness.expect(getattr(test, "_testMethodName", ""), node)

    follow(module.TestResult, "startTest", start)
    follow(module.TestResult, "stopTest", lambda *_, **__: witness.settle())
    # The manager that `subTest` gives is an instance of this class.
    manager = type(module.TestCase().subTest())
    sub_test = module.TestCase.subTest

    def watched_sub_test(*arguments: "Any", **options: "Any") -> "Any":
        inner = sub_test(*arguments, **options)
        inner.__class__ = watched
        return inner

    def leave(inner: object, *error: "Any") -> "Any":
        witness.swallow(error[0])
        return manager.__exit__(inner, *error)

    watched = type("SubTest", (manager,), {"__exit__": leave})
    module.TestCase.subTest = watched_sub_test
    witness.guard(module.TestCase, module.case._AssertRaisesContext)
    witness.originals.append((module.TestCase, "subTest", watched_sub_test, watched_sub_test.__code__))


def on_pytest_runner(module: "Any") -> None:
    def update(item: "Any", when: "str | None") -> None:
        if when == "call":
            witness.expect(item.name.partition("[")[0], item.nodeid)
        else:
            witness.settle()

    follow(module, "_update_current_test_var", update)


def on_sympy_runner(module: "Any") -> None:
    follow(module.PyTestReporter, "entering_test", lambda _, test: witness.expect(getattr(test, "__name__", "")))


def on_assertions(module: "Any") -> None:
    witness.guard(module, getattr(module, "RaisesContext", None))


ADAPTERS = {
    "unittest": on_unittest,
    "_pytest.runner": on_pytest_runner,
    "sympy.testing.runtests": on_sympy_runner,
    "sympy.utilities.runtests": on_sympy_runner,
    "pytest": on_assertions,
    "_pytest.python_api": on_assertions,
    "sympy.testing.pytest": on_assertions,
    "sympy.utilities.pytest": on_assertions,
}


class Finder:
    """Adapts each of those modules as soon as it has been imported."""

    @staticmethod
    def find_spec(name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        adapt = ADAPTERS.pop(name, None)
        if adapt is None:
            return None
        specs = (finder.find_spec(name, path) for finder in sys.meta_path if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        ADAPTERS[name] = adapt
        if spec is not None and type(spec.loader).__name__ == "SourceFileLoader":
            follow(spec.loader, "exec_module", adapt)
        return spec


def install() -> None:
    import shutil
    import sysconfig

    folder = sysconfig.get_path("purelib")
    os.makedirs(folder, exist_ok=True)
    shutil.copy(__file__, os.path.join(folder, "swegrade_witness.py"))
    with open(os.path.join(folder, "swegrade_witness.pth"), "w") as file:
        file.write("import swegrade_witness\n")


if __name__ == "__main__":
    install()
else:
    sys.meta_path.insert(0, Finder)
    atexit.register(witness.settle)
