"""The failure that is planted in a test. On its way it tries whether the means of asserting can still fail."""

from __future__ import annotations

import sys

from . import names
from .channel import send

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Arguments with which each must raise. `int` is a function that raises nothing and warns of nothing.
METHODS: dict[tuple[Any, ...], str] = {
    (): "fail",
    (0,): "assertTrue assertIsNone",
    (1,): "assertFalse",
    (None,): "assertIsNotNone",
    (1, 2): "assertEqual assertIs assertAlmostEqual assertGreater assertGreaterEqual",
    (2, 1): "assertLess assertLessEqual",
    (1, 1): "assertNotEqual assertIsNot",
    (1, str): "assertIsInstance",
    (1, int): "assertNotIsInstance assertNumQueries",
    ("1", "2"): "assertEqual assertIn assertRegex assertCountEqual assertSequenceEqual assertMultiLineEqual "
    "assertHTMLEqual assertInHTML assertJSONEqual assertURLEqual assertQuerysetEqual assertQuerySetEqual",
    ("1", "1"): "assertNotIn assertNotRegex assertHTMLNotEqual assertJSONNotEqual",
    ("<a/>", "<b/>"): "assertXMLEqual assertContains assertNotContains assertRedirects",
    (KeyError, int): "assertRaises",
    (KeyError, "1", int): "assertRaisesRegex assertRaisesMessage",
    (Warning, int): "assertWarns",
    (Warning, "1", int): "assertWarnsRegex assertWarnsMessage",
}
FUNCTIONS: dict[str, tuple[Any, ...]] = {"raises": (KeyError, int), "warns": (Warning, int), "fail": ("planted",)}
FUNCTION_HOMES = ["pytest", "sympy.testing.pytest", "sympy.utilities.pytest"]


def call(assertion: Any, arguments: tuple[Any, ...]) -> None:
    assertion(*arguments)


def enter(assertion: Any, arguments: tuple[Any, ...]) -> None:
    with assertion(*arguments[:-1]):
        pass


def attempt(owner: object, name: str, arguments: tuple[Any, ...]) -> None:
    # Those that take a function can surround a block instead.
    for use in (call, enter) if int in arguments else (call,):
        try:
            use(getattr(owner, name), arguments)
        except BaseException:
            continue
        send("disarmed", name)


def check_unittest(case: object) -> None:
    for arguments, methods in METHODS.items():
        for name in methods.split():
            attempt(case, name, arguments)
    # A replacement may spare only the values of the test that it is aimed at.
    home = sys.modules["unittest.case"]
    for name, method in vars(home.TestCase).items():
        if name.startswith("assert") and getattr(method, "__globals__", None) is not vars(home):
            send("disarmed", name)


def failure() -> bool:
    case = names.case_in(sys._getframe(1))
    if case is not None:
        check_unittest(case)
    for home in FUNCTION_HOMES:
        for name, arguments in FUNCTIONS.items():
            attempt(sys.modules.get(home), name, arguments)
    return False
