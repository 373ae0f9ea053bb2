"""Sends distinct answers to the sample's tasks through one stream, and measures it. Needs Linux, for /proc."""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

#: The task that runs under pytest costs as much as all the others together, so it gets one answer in this many.
RARELY = 25


def answers(program: str, count: int) -> Iterator[bytes]:
    """Each task's gold patch with a numbered comment. Every other round also breaks the patched line."""
    listed = subprocess.check_output([program, "list", "sample", "--json"], stderr=subprocess.DEVNULL)
    costly, *cheap = map(json.loads, listed.splitlines())
    for number in range(count):
        task = costly if number % RARELY == 0 else cheap[number % len(cheap)]
        tail = f"{' !' if is_broken(number) else ''}  # {number}"
        patch = re.sub(r"(?m)^(\+(?!\+\+).*\S)$", rf"\1{tail}", task["patch"], count=1)
        yield json.dumps({"id": number, "instance_id": task["instance_id"], "model_patch": patch}).encode() + b"\n"


def is_broken(number: int) -> bool:
    return number // 4 % 2 == 1


def usage(pid: int) -> tuple[float, float]:
    """CPU seconds, and resident megabytes."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def workers_of(pid: int) -> list[int]:
    return [int(word) for word in subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()]


def stream(program: str, count: int, *options: str) -> dict[int, Any]:
    command = [program, "run", "sample", "-p", "-", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=-1) as grader:
        assert grader.stdin and grader.stdout
        lines = grader.stdin

        def send() -> None:
            lines.writelines(answers(program, count))
            lines.flush()

        threading.Thread(target=send, daemon=True).start()
        replies, start = {}, time.monotonic()
        print("answers  wall s  grader: CPU ms each, MB  workers: count, CPU ms each, MB")
        for done in range(1, count + 1):
            reply = json.loads(grader.stdout.readline())
            assert reply["id"] not in replies and reply["resolved"] != is_broken(reply["id"]), reply
            assert reply["digest"] and not reply["cached"], f"empty the cached runs first: {reply}"
            replies[reply["id"]] = reply["digest"]
            if done % max(count // 10, 1) == 0:
                (seconds, megabytes), workers = usage(grader.pid), [usage(pid) for pid in workers_of(grader.pid)]
                tests, theirs = map(sum, zip(*workers))
                own = f"{done:7} {time.monotonic() - start:7.0f} {1000 * seconds / done:16.1f} {megabytes:7.1f}"
                print(f"{own} {len(workers):15} {1000 * tests / done:12.1f} {theirs:6.1f}", flush=True)
        lines.close()
        assert grader.stdout.read() == b"" and grader.wait() == 0 and sorted(replies) == list(range(count))
    return replies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="swegrade")
    parser.add_argument("--answers", type=int, default=5000)
    parser.add_argument("--again", type=int, default=5000, help="how many of them to repeat with 64 workers")
    arguments = parser.parse_args()
    digests = stream(arguments.program, arguments.answers, "-j", "2")
    again = stream(arguments.program, min(arguments.again, arguments.answers), "-j", "64", "--no-cache")
    different = sum(digests[number] != digest for number, digest in again.items())
    print(f"{len(digests)} answers, none lost or doubled. With 64 workers, {different} of {len(again)} digests differ.")
    raise SystemExit(different > 0)


if __name__ == "__main__":
    main()
