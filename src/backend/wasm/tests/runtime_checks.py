"""What our port of libc and our builds of the standard modules must get right. It runs in the guest."""

import errno
import importlib
import math
import os
import subprocess
import sys
import time
import unittest
from datetime import datetime


def double(number):
    return 2 * number


class Libc(unittest.TestCase):
    def test_messages_are_glibcs(self):
        self.assertEqual(os.strerror(errno.EXDEV), "Invalid cross-device link")
        self.assertEqual(os.strerror(999), "Unknown error 999")

    def test_strftime_is_glibcs(self):
        moment = datetime(987, 3, 4, 5, 6, 7)
        self.assertEqual(moment.strftime("%Y|%4Y|%-d|%e|%_m|%k|%^b|%P|%Q|é%"), "987|0987|4| 4| 3| 5|MAR|am|%Q|é%")

    def test_time_zones(self):
        import zoneinfo

        self.addCleanup(time.tzset)
        self.addCleanup(os.environ.update, TZ="Etc/UTC")
        os.environ["TZ"] = "America/Chicago"
        time.tzset()
        self.assertEqual(time.strftime("%F %T %Z %z", time.localtime(1593561600)), "2020-06-30 19:00:00 CDT -0500")
        self.assertEqual(time.mktime((2020, 1, 1, 0, 0, 0, 0, 0, -1)), 1577858400)
        self.assertEqual(time.tzname, ("CST", "CDT"))
        self.assertEqual(datetime(2020, 7, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")).tzname(), "CEST")

    def test_locales(self):
        import locale

        self.addCleanup(locale.setlocale, locale.LC_ALL, locale.setlocale(locale.LC_ALL))
        self.assertEqual(locale.setlocale(locale.LC_ALL, "en_US.UTF-8"), "en_US.UTF-8")
        self.assertRaises(locale.Error, locale.setlocale, locale.LC_ALL, "de_DE.UTF-8")

    def test_trigonometry(self):
        self.assertEqual(
            [math.sin(x) for x in (0.5, 3, -5)], [0.479425538604203, 0.1411200080598672, 0.9589242746631385]
        )
        self.assertEqual([math.cos(x) for x in (0, 2, 1e22)], [1, -0.4161468365471424, 0.523214785395139])
        self.assertEqual([math.tan(x) for x in (0.5, 2)], [0.5463024898437905, -2.185039863261519])

    def test_overlapping_moves_of_every_small_size(self):
        for size in range(300):
            for to, start in ((0, 3), (3, 0), (20, 0)):
                data = bytearray(n % 251 for n in range(330))
                expected = [data[start + n - to] if to <= n < to + size else data[n] for n in range(330)]
                memoryview(data)[to : to + size] = memoryview(data)[start : start + size]
                self.assertEqual(list(data), expected)


class Modules(unittest.TestCase):
    def test_every_built_in_module_imports(self):
        for name in [
            *sys.builtin_module_names,
            "ssl",
            "ctypes",
            "ctypes.util",
            "asyncio",
            "multiprocessing.sharedctypes",
        ]:
            importlib.import_module(name)

    def test_layout(self):
        import sysconfig

        self.assertEqual((sys.platform, sys.executable), ("linux", "/opt/miniconda3/envs/testbed/bin/python"))
        self.assertIn(sysconfig.get_path("purelib"), sys.path)

    def test_compression(self):
        data = b"swegrade" * 1000
        for module in map(importlib.import_module, ("zlib", "bz2", "lzma")):
            self.assertLess(len(module.compress(data)), 200)
            self.assertEqual(module.decompress(module.compress(data)), data)

    def test_sqlite(self):
        import sqlite3

        query = """select json_extract('{"a": [7]}', '$.a[0]'), pow(2, 10), 0.1 + 0.2, cast(1.1 as text)"""
        self.assertEqual(sqlite3.connect(":memory:").execute(query).fetchone(), (7, 1024, 0.1 + 0.2, "1.1"))

    def test_key_derivation_gives_the_rfcs_values(self):
        from hashlib import pbkdf2_hmac, scrypt

        self.assertEqual(pbkdf2_hmac("sha1", b"password", b"salt", 4096).hex()[:16], "4b007901b765489a")
        self.assertEqual(pbkdf2_hmac("sha256", b"Password", b"NaCl", 80000, 64).hex()[-16:], "478f62b397f33c8d")
        self.assertEqual(pbkdf2_hmac("sha512", b"password", b"salt", 2).hex()[:16], "e1d9c16aa681708a")
        self.assertEqual(scrypt(b"password", salt=b"NaCl", n=1024, r=8, p=16).hex()[:16], "fdbabe1c9d347200")

    def test_a_tls_context_can_be_set_up(self):
        import ssl

        self.assertEqual(ssl.create_default_context().verify_mode, ssl.CERT_REQUIRED)


class Machine(unittest.TestCase):
    def test_words_have_64_bits(self):
        import decimal
        import struct

        self.assertEqual((sys.maxsize, struct.calcsize("lP"), hash(2**61)), (2**63 - 1, 16, 1))
        self.assertEqual((hash((1, 2)), decimal.MAX_EMAX), (-3550055125485641917, 10**18 - 1))
        self.assertEqual(len(range(2**40)), 2**40)

    def test_an_offset_has_64_bits(self):
        with open("/tmp/offset", "wb") as file:
            self.assertEqual(file.seek(2**40), 2**40)

    def test_proc_self(self):
        self.assertEqual(os.readlink("/proc/self"), str(os.getpid()))
        self.assertEqual(os.readlink(f"/proc/{os.getpid()}/cwd"), "/testbed")
        with open("/proc/self/cmdline") as arguments, open("/proc/self/stat") as numbers:
            self.assertEqual(arguments.read(), "python\0checks.py\0")
            self.assertEqual(len(numbers.read().split()), 52)
        self.assertEqual(subprocess.check_output(["cat", "/proc/self/comm"]), b"python\n")

    def test_descriptors_lead_to_what_is_open(self):
        with open("/tmp/open", "w") as file:
            path = f"/dev/fd/{file.fileno()}"
            print("text", file=file, flush=True)
            self.assertIn(str(file.fileno()), os.listdir("/proc/self/fd"))
            self.assertEqual((os.readlink(path), os.stat(path).st_size), ("/tmp/open", 5))
            os.unlink("/tmp/open")
            with open(path) as again:
                self.assertEqual((os.readlink(path), again.read()), ("/tmp/open (deleted)", "text\n"))
        self.assertFalse(os.path.exists(path))


class Foreign(unittest.TestCase):
    def test_calls_need_only_nearly_the_right_types(self):
        import ctypes.util

        libc, libm = (ctypes.CDLL(ctypes.util.find_library(name)) for name in "cm")
        text = ctypes.create_string_buffer(30)
        libc.snprintf(text, 30, b"%d %s %.1f", -1, b"a", ctypes.c_double(2.5))
        libm.ldexp.restype = ctypes.c_double
        self.assertEqual((text.value, libc.strlen(b"abc")), (b"-1 a 2.5", 3))
        self.assertEqual(libm.ldexp(ctypes.c_double(1.5), 2), 6)

    def test_callbacks_reach_every_thread_and_their_slots_are_used_again(self):
        import ctypes
        from concurrent.futures import ThreadPoolExecutor

        kind = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_float, ctypes.c_byte)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(int).result()
            self.assertEqual(pool.submit(kind(pow), 2, -1).result(), 0.5)
        self.assertEqual([kind(max)(n, 1) for n in range(5000)][-1], 4999)


class Concurrency(unittest.TestCase):
    def test_threads_run_under_the_shortest_switch_interval(self):
        from concurrent.futures import ThreadPoolExecutor

        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1e-6)
        with ThreadPoolExecutor(3) as pool:
            self.assertEqual(list(pool.map(sum, [map(double, range(30000)) for _ in range(3)])), [899970000] * 3)

    def test_preexec_fn_runs_in_the_child(self):
        command = [sys.executable, "-c", "import os; print(os.getcwd())"]
        self.assertEqual(subprocess.check_output(command, preexec_fn=lambda: os.chdir("/tmp")), b"/tmp\n")
        self.assertEqual(os.getcwd(), "/testbed")

    def test_pools(self):
        import multiprocessing

        for method in ("fork", "spawn"):
            with multiprocessing.get_context(method).Pool(2) as pool:
                self.assertEqual(pool.map(double, range(4)), [0, 2, 4, 6])


class Shortcuts(unittest.TestCase):
    """Each lookup is made twice, since only the second finds the types' cache filled."""

    def gives(self, read, expected):
        self.assertEqual([read(), read()], [expected] * 2)

    def test_attributes_follow_changes_to_the_object_and_its_class(self):
        class Thing:
            def size(self):
                return 1

        thing = Thing()
        self.gives(lambda: thing.size(), 1)
        thing.size = lambda: 2
        self.gives(lambda: thing.size(), 2)
        Thing.size = property(lambda self: lambda: 3)
        self.gives(lambda: thing.size(), 3)
        Thing.__getattribute__ = lambda self, name: lambda: 4
        Thing.__getattr__ = lambda self, name: None
        self.gives(lambda: thing.size(), 4)

    def test_an_equal_key_serves_and_an_empty_or_borrowed_slot_does_not(self):
        class Slotted:
            __slots__ = ("value",)

        class Borrower:
            value = Slotted.value

        thing = Borrower()
        vars(thing)["".join("name")] = 5
        self.gives(lambda: thing.name, 5)
        for _ in range(2):
            self.assertRaises(AttributeError, lambda: Slotted().value)
            self.assertRaises(TypeError, lambda: thing.value)

    def test_a_class_yields_to_its_metaclass(self):
        class Meta(type):
            kind = property(lambda cls: "meta")

        class Thing(metaclass=Meta):
            kind = "own"
            made = classmethod(lambda cls: cls)

        self.gives(lambda: (Thing.kind, Thing().kind, Thing.made()), ("meta", "own", Thing))

    def test_defaults_closures_and_builtins(self):
        def pair(first, second=2):
            return first, second, self

        self.gives(lambda: pair(1), (1, 2, self))
        pair.__defaults__ = (7, 8, 9)
        self.gives(pair, (8, 9, self))
        names = {"__builtins__": {"len": len}}
        measure = eval("lambda: len('ab')", names)
        self.gives(measure, 2)
        names["__builtins__"] = {"len": list}
        self.gives(measure, ["a", "b"] if sys.implementation.version < (3, 10) else 2)


if __name__ == "__main__":
    unittest.main()
