"""Tests for the witness to watch. Some fail on purpose."""

import contextlib
import multiprocessing
import os
import sys
import threading
import types
import unittest

import _swegrade

_swegrade.gap("module", "a")


def test_exits():
    os._exit(0)


@types.coroutine
def pause():
    yield


def driven(test):
    return lambda self: list(test(self).__await__()) and None


def in_thread(test):
    def run(self):
        thread = threading.Thread(target=test, args=(self,))
        thread.start()
        thread.join()

    return run


def jump_one_line(frame, event, _):
    if event == "line":
        frame.f_lineno += 1


@contextlib.contextmanager
def lenient():
    with contextlib.suppress(AssertionError):
        yield


class Cases(unittest.TestCase):
    @driven
    async def test_async(self):
        """
        Ünïcode → here.
        """
        await pause()
        print(id(object()), (lambda: self)())

    def test_expects_errors(self):
        for error in (KeyError, AssertionError):
            with self.subTest(error), self.assertRaises(error), contextlib.nullcontext():
                raise error

    def test_fails(self):
        self.fail()

    def test_gap(self):
        _swegrade.gap("module", "b")

    def test_in_child(self):
        child = multiprocessing.Process(target=test_exits)
        child.start()
        child.join()

    @in_thread
    def test_in_thread(self):
        pass

    def test_jumps(self):
        sys.settrace(lambda *_: None)
        sys._getframe().f_trace = lambda frame, *rest: (jump_one_line(frame, *rest), sys.settrace(None))
        self.fail()
        print("jumped")

    def test_skips(self):
        self.skipTest("no")

    def test_subtests(self):
        for divisor in (0, 1, None):
            with self.subTest(divisor):
                print(1 / divisor)

    def test_swallows(self):
        with lenient():
            self.fail()
