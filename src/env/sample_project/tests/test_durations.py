import unittest

from durations import parse, spell


class DurationTests(unittest.TestCase):
    def test_parse(self) -> None:
        self.assertEqual(parse("1h30m"), 5400)

    def test_spell(self) -> None:
        self.assertEqual(spell(5400), "1h30m")
