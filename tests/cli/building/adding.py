import unittest

import adder


class Tests(unittest.TestCase):
    def test_zero(self):
        self.assertEqual(adder.add(2, 0), 2)

    def test_sum(self):
        self.assertEqual(adder.add(2, 3), 5)
