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


if __name__ == "__main__":
    unittest.main()
