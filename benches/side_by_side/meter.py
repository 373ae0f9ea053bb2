"""Running a command, and measuring what it costs the machine."""

import json
import mmap
import re
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import psutil

SAMPLE_SECONDS = 0.05
# Workers are still giving memory back just after their grader has exited, which would hide the next command's peak.
SETTLE_SECONDS = 1.0


@dataclass
class Measurement:
    """CPU and memory are the whole machine's, since a container is no child of ours. So it must be otherwise idle."""

    seconds: float = 0.0
    cpu_seconds: float = 0.0
    peak_bytes: int = 0
    # The resident memory of the command and its children alone, which counts mapped files too.
    own_peak_bytes: int = 0
    resolved: dict[str, bool] = field(default_factory=dict)
    task_seconds: dict[str, float] = field(default_factory=dict)


def _busy_seconds() -> float:
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system)


def _available_bytes() -> int:
    """Linux keeps up to hundreds of MB of free pages for each CPU, and does not count them as available."""
    kept = re.findall(r"(?m)^ +count: +(\d+)$", Path("/proc/zoneinfo").read_text())
    return int(psutil.virtual_memory().available) + sum(map(int, kept)) * mmap.PAGESIZE


def _resident_bytes(pid: int) -> int:
    """Follows /proc's lists of children. psutil reads every process for that, which takes CPU from the contender."""
    try:
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        children = [int(child) for listed in lists for child in listed.read_text().split()]
        return int(psutil.Process(pid).memory_info().rss) + sum(map(_resident_bytes, children))
    except (OSError, psutil.Error):
        return 0


def _watch_memory(pid: int, available: int, done: threading.Event, result: Measurement) -> None:
    while not done.wait(SAMPLE_SECONDS):
        result.peak_bytes = max(result.peak_bytes, available - _available_bytes())
        result.own_peak_bytes = max(result.own_peak_bytes, _resident_bytes(pid))


def measure(command: Sequence[str], folder: Path, statuses: Sequence[int] = (0,), script: str = "") -> Measurement:
    """Runs `command` in `folder`, with `script` as its input and its output in `output.txt` there."""
    folder.mkdir(parents=True)
    (folder / "input.txt").write_text(script)
    time.sleep(SETTLE_SECONDS)
    result, available, busy = Measurement(), _available_bytes(), _busy_seconds()
    with (folder / "input.txt").open() as given, (folder / "output.txt").open("w") as output:
        start = time.monotonic()
        process = subprocess.Popen(command, cwd=folder, stdin=given, stdout=output, stderr=subprocess.STDOUT)
        done = threading.Event()
        threading.Thread(target=_watch_memory, args=(process.pid, available, done, result), daemon=True).start()
        status = process.wait()
        done.set()
    result.seconds, result.cpu_seconds = time.monotonic() - start, _busy_seconds() - busy
    if status not in statuses:
        raise SystemExit(f"{command[0]} exited with {status}; see {folder / 'output.txt'}")
    return result


def once(folder: Path, work: Callable[[Path], Measurement]) -> Measurement:
    """What `work` gave in `folder`, doing it only if it has not finished before."""
    saved = folder.with_name(folder.name + ".json")
    if not saved.exists():
        print(f"Measuring {folder.name}", flush=True)
        attempt = folder / str(time.time_ns())
        saved.write_text(json.dumps(asdict(work(attempt))))
    return Measurement(**json.loads(saved.read_text()))
