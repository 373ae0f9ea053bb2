"""Durations such as "1h30m". This is the sample's toy project: its faults are the tasks."""

import re

SECONDS = {"h": 3600, "m": 60, "s": 1}


def parse(text: str) -> int:
    parts = re.findall(r"(\d+)([a-z])", text)
    return sum(int(count) * SECONDS[unit] for count, unit in parts)


def spell(seconds: int) -> str:
    text = ""
    for unit, length in SECONDS.items():
        count, seconds = divmod(seconds, length)
        if count:
            text += f"{count}{unit}"
    return text
