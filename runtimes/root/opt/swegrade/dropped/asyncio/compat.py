"""What asyncio knew of its Python before 3.7."""

from collections.abc import Iterable

PY34 = PY35 = PY352 = True


def flatten_list_bytes(list_of_data: Iterable[bytes]) -> bytes:
    return b"".join(list_of_data)
