"""The ways to run a task's tests."""

import json
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from swebench.harness.grading import get_eval_report
from swebench.harness.utils import make_test_spec

from .meter import Measurement, measure

Record = dict[str, Any]

START, END = ": '>>>>> Start Test Output'\n", ": '>>>>> End Test Output'\n"
# Tasks that take longer than this natively form the tail, and are not run a second time.
TAIL_SECONDS = 60


def swegrade(binary: str, dataset: Path, answers: str, flags: Sequence[str], folder: Path) -> Measurement:
    command = [binary, "run", str(dataset), "-p", answers, "--backend", "wasm", "--run-id", "run", *flags]
    result = measure(command, folder, statuses=(0, 1))
    for line in (folder / "logs/run_evaluation/run/results.jsonl").read_bytes().splitlines():
        outcome = json.loads(line)
        result.task_seconds[outcome["instance_id"]] = outcome["seconds"]
        if outcome["failure"] != "HARNESS_ERROR":
            result.resolved[outcome["instance_id"]] = outcome["resolved"]
    return result


def stream(
    binary: str, dataset: Path, patches: Mapping[str, Sequence[str]], flags: Sequence[str], folder: Path
) -> Measurement:
    """Times each answer that reaches its tests, from its line to the reply. Its key is its task and its number."""
    folder.mkdir(parents=True)
    command = [binary, "run", str(dataset), "-p", "-", "--backend", "wasm", "--no-cache", "-j", "1", *flags]
    result = Measurement()
    with (
        (folder / "replies.jsonl").open("wb") as replies,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as grader,
    ):
        assert grader.stdin and grader.stdout
        for task, answers in patches.items():
            for number, patch in enumerate(answers):
                key, start = f"{task} {number}", time.monotonic()
                grader.stdin.write(json.dumps({"instance_id": task, "model_patch": patch}).encode() + b"\n")
                grader.stdin.flush()
                line = grader.stdout.readline()
                seconds, reply = time.monotonic() - start, json.loads(line)
                replies.write(line)
                result.resolved[key] = reply["resolved"]
                if reply["digest"]:
                    result.task_seconds[key] = seconds
    return result


def official(dataset: Path, answers: str, workers: int, folder: Path) -> Measurement:
    """A task's seconds are its busy ones: from its first log line until its container is told to stop."""
    flags = ["-d", str(dataset), "-p", answers, "-id", "run", "--max_workers", str(workers)]
    result = measure([sys.executable, "-m", "swebench.harness.run_evaluation", *flags], folder)
    summary = json.loads(next(folder.glob("*.run.json")).read_text())
    judged = summary["completed_ids"] + summary["error_ids"] + summary["empty_patch_ids"]
    result.resolved = {task: task in summary["resolved_ids"] for task in judged}
    for log in folder.glob("logs/run_evaluation/run/*/*/run_instance.log"):
        stamps = re.findall(
            r"(?m)^([\d-]{10} [\d:,]{12}) - \w+ - (Attempting to stop)?", log.read_text(errors="replace")
        )
        last = next((stamp for stamp, stops in stamps if stops), stamps[-1][0])
        busy = datetime.fromisoformat(last) - datetime.fromisoformat(stamps[0][0])
        result.task_seconds[log.parent.name] = busy.total_seconds()
    return result


def bare(record: Record, folder: Path) -> Measurement:
    """Runs gold's test command twice in the task's image. Its "cold" run writes the .pyc files that "warm" reads."""
    before, rest = record["eval_script"].split(START)
    tests = rest.split(END)[0].strip()
    apply_gold = f"printf %s {shlex.quote(record['patch'])} | git -C /testbed apply\n"
    timed = f"TIMEFORMAT='@@ %R %U %S'; time {{ {tests}; }}\n"
    again = f"if [ $((SECONDS - began)) -lt {TAIL_SECONDS} ]; then {{ {timed} }} 2>&1 | grep -a '^@@ [0-9]'; fi\n"
    script = f"{apply_gold}{before}began=$SECONDS\n{START}{timed}{END}{again}"
    shell = "cat > /bare.sh; bash /bare.sh 2>&1 </dev/null; true"
    command = [
        "docker",
        "run",
        "--rm",
        "-i",
        "--pull",
        "never",
        "--network",
        "none",
        record["image"],
        "bash",
        "-c",
        shell,
    ]
    result = measure(command, folder, script=script)
    log = folder / "output.txt"
    times = re.findall(r"(?m)^@@ ([\d.]+) ([\d.]+) ([\d.]+)$", log.read_text(errors="replace"))
    if not times:
        raise SystemExit(f"the tests were not timed; see {log}")
    result.task_seconds = {"cold": float(times[0][0]), "warm": float(times[-1][0])}
    result.task_seconds["container"] = result.seconds - sum(float(second_run[0]) for second_run in times[1:])
    result.seconds, result.cpu_seconds = float(times[-1][0]), float(times[-1][1]) + float(times[-1][2])
    task = record["instance_id"]
    answer = {"instance_id": task, "model_name_or_path": "gold", "model_patch": record["patch"]}
    result.resolved = {task: get_eval_report(make_test_spec(record), answer, str(log), False)[task]["resolved"]}
    return result
