import functools


def rate():
    return 1


RATE = rate()


def price(count=1):
    """The price."""
    return count * 10


@functools.lru_cache(maxsize=64)
def tax():
    return 2


def adder(step):
    def add(number):
        return number + step

    return add


ADD = adder(3)


def stock():
    yield 4


STOCK = stock()


def fail():
    raise ValueError("no")


def unused():
    return 5
