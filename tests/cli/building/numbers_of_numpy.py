"""The expected values are those of NumPy's own wheel on x86-64 Linux."""

import unittest

import durations
import numpy as np


class Tests(unittest.TestCase):
    def test_days(self):
        self.assertEqual(np.timedelta64(durations.parse("2d"), "s"), np.timedelta64(48, "h"))

    def test_numbers(self):
        self.assertEqual(np.arange(3).dtype, np.int64)
        for operation, message in [
            (lambda: 1 / np.zeros(1), "divide by zero"),
            (lambda: np.sqrt(-np.ones(1)), "invalid value"),
            (lambda: np.exp(np.full(1, 1e4)), "overflow"),
        ]:
            self.assertWarnsRegex(RuntimeWarning, message, operation)
        with np.errstate(invalid="ignore"):
            self.assertTrue(np.isnat(np.array([np.nan]).astype(np.int64).view("m8[s]"))[0])
        self.assertRaises(np.linalg.LinAlgError, np.linalg.inv, np.ones((2, 2)))
        self.assertEqual(np.linalg.solve([[2, 0], [0, 4]], [1, 1]).tolist(), [0.5, 0.25])
        self.assertEqual(np.random.default_rng(0).integers(1000, size=3).tolist(), [850, 636, 511])
