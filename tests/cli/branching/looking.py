"""Prints all that it can tell of `shop`. The work before and after the import makes checkpoints worth keeping."""

import importlib
import inspect
import traceback
import unittest

sum(number for number in range(400_000))
shop = importlib.import_module("shop")
sum(number for number in range(400_000))


class Looking(unittest.TestCase):
    def test_it(self):
        saw = [shop.RATE, shop.price(), shop.price.__doc__, shop.tax(), shop.tax.cache_info(), shop.ADD(1)]
        saw += [next(shop.STOCK), shop.unused.__code__.co_consts, shop.unused.__code__.co_firstlineno]
        try:
            shop.fail()
        except ValueError:
            saw.append(traceback.format_exc())
        saw.append(inspect.getsource(shop.unused))
        print("\nsaw", saw, "\nok")
