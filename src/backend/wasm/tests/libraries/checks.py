"""What the libraries beside this file must do. The expected values are those of gcc on x86-64 Linux."""

import ctypes
import multiprocessing
import sysconfig
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from math import inf, nan

INVALID, DIVIDE, OVERFLOW, UNDERFLOW = 1, 4, 8, 16


def library(name, mode=ctypes.RTLD_LOCAL):
    return ctypes.CDLL(f"{sysconfig.get_path('purelib')}/{name}.so", mode)


objects, plain, numbers = map(library, ["objects", "plain", "numbers"])


def call(name, *arguments, result=ctypes.c_int):
    function = getattr(numbers, name)
    function.restype = result
    return function(*map(ctypes.c_double, arguments))


class Linking(unittest.TestCase):
    def test_data_is_written_once_and_shared_by_threads_and_names(self):
        import plain as module

        with ThreadPoolExecutor(1) as pool:
            first = plain.count()
            self.assertEqual([pool.submit(plain.count).result(), module.answer()], [first + 1] * 2)
        self.assertEqual(ctypes.c_char_p.in_dll(plain, "words").value, b"relocated")

    def test_a_forked_child_has_its_own_copy(self):
        before = plain.count()
        child = multiprocessing.Process(target=lambda: exit(plain.count()))
        child.start()
        child.join()
        self.assertEqual([child.exitcode, plain.count()], [before + 1] * 2)

    def test_an_inline_function_has_an_address(self):
        self.assertEqual(objects.call_inline_member(21), 42)

    def test_a_function_has_one_address(self):
        self.assertTrue(plain.knows_strlen(ctypes.CDLL(None).strlen))

    def test_only_a_global_library_serves_others(self):
        self.assertRaisesRegex(OSError, "user.so: undefined symbol: (count|store_sum|halve)", library, "user")
        library("plain", ctypes.RTLD_GLOBAL)
        self.assertEqual(library("user").count_twice(), 2 * ctypes.c_int.in_dll(plain, "counter").value)
        self.assertEqual(library("user").call_loosely(), 2 * 54321 + 1_000_000)


class Unwinding(unittest.TestCase):
    def test_longjmp(self):
        self.assertEqual([plain.jump(7), plain.jump(0)], [7, 1])

    def test_exceptions(self):
        objects.unwind.restype = ctypes.c_char_p
        self.assertEqual(objects.unwind(), b"constructed cast destroyed stoi: no conversion 2.5")

    def test_caught_exceptions_are_collected(self):
        with ThreadPoolExecutor(1) as pool:
            self.assertEqual(pool.submit(objects.throw_many, 10**6).result(), 10**6)


class Work(unittest.TestCase):
    def test_a_loop_takes_time(self):
        began = time.perf_counter()
        self.assertEqual(plain.spin(10**8), 10**8)
        self.assertAlmostEqual(time.perf_counter() - began, 0.2, places=2)

    def test_short_loops_add_up(self):
        began = time.thread_time()
        for _ in range(1000):
            plain.spin(10**4)
        self.assertAlmostEqual(time.thread_time() - began, 0.02, places=2)


class Numbers(unittest.TestCase):
    def test_flags(self):
        for name, left, right, flags in [
            ("sum", 1, 2, 0),
            ("sum", inf, -inf, INVALID),
            ("sum", nan, 1, 0),
            ("sum", 1e308, 1e308, OVERFLOW),
            ("product", 0, 5, 0),
            ("product", inf, 2, 0),
            ("product", 1e-200, 1e-200, UNDERFLOW),
            ("product", 1e-300, 1e-20, UNDERFLOW),
            ("product", 2.0**-1000, 2.0**-50, 0),
            ("quotient", 1, 0, DIVIDE),
            ("quotient", 0, 0, INVALID),
            ("quotient", 1, inf, 0),
            ("single_product", 1e30, 1e30, OVERFLOW),
            ("single_product", 1e300, 1, OVERFLOW),
            ("root", -1, 0, INVALID),
            ("logarithm", 0, 0, DIVIDE),
            ("logarithm", -1, 0, INVALID),
            ("exponential", 100, 0, OVERFLOW),
            ("exponential", -200, 0, UNDERFLOW),
            ("exponential_less_one", 50, 0, 0),
            ("exponential_less_one", 800, 0, OVERFLOW),
            ("power", 0, -1, DIVIDE),
            ("cast", nan, 0, INVALID),
            ("cast", -(2.0**63), 0, 0),
        ]:
            self.assertEqual(call(name, left, right), flags, (name, left, right))

    def test_casts_that_do_not_fit(self):
        least = -(2**63)
        for name, value, expected in [
            ("to_int", -2.5, -2),
            ("to_int", nan, -(2**31)),
            ("to_int", 1e10, -(2**31)),
            ("to_long", nan, least),
            ("to_long", inf, least),
            ("single_to_long", 1e30, least),
            ("to_unsigned", -1, 2**32 - 1),
            ("to_unsigned", 2.0**32 + 5, 5),
            ("to_unsigned_long", -1, -1),
            ("to_unsigned_long", 2.0**63 + 2048, least + 2048),
            ("to_unsigned_long", inf, 0),
            ("to_unsigned_long", nan, least),
        ]:
            self.assertEqual(call(name, value, result=ctypes.c_long), expected, (name, value))

    def test_what_the_compiler_calls(self):
        self.assertAlmostEqual(call("complex_part", 3, 4, result=ctypes.c_double), 4)
        numbers.wide_remainder.restype = ctypes.c_long
        self.assertEqual(
            numbers.wide_remainder(*map(ctypes.c_long, (-(2**62), 3**39, 10**18))), -(2**62 * 3**39 % 10**18)
        )


if __name__ == "__main__":
    unittest.main()
