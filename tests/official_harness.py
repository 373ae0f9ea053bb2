"""Has the official harness grade a run's logs again, and compares its files with ours byte for byte.

usage: python tests/official_harness.py OUT RUN_ID DATASET PREDICTIONS

Needs `pip install swebench==5.0.2` and a DATASET file in the 5.x shape. The run itself is not changed.
"""

import json
import os
import runpy
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

LOGS = Path("logs/run_evaluation")


def rewrite_reports(run_id: str, dataset: Path, predictions: Path, ids: list[str]) -> None:
    flags = ["-d", str(dataset), "-p", str(predictions), "-id", run_id, "--rewrite_reports", "true"]
    # The harness connects to Docker even when it runs nothing, to count leftover containers.
    with mock.patch("docker.from_env"), mock.patch("sys.argv", ["run_evaluation", *flags, "-i", *ids]):
        runpy.run_module("swebench.harness.run_evaluation", run_name="__main__")


def main(out: Path, run_id: str, dataset: Path, predictions: Path) -> int:
    run = out / LOGS / run_id
    results = [json.loads(line) for line in (run / "results.jsonl").read_bytes().splitlines()]
    unanswered = json.loads((run / "inputs.json").read_bytes())["unanswered_ids"]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        shutil.copytree(run, LOGS / run_id, ignore=shutil.ignore_patterns("report.json"))
        rewrite_reports(run_id, dataset, predictions, [result["instance_id"] for result in results] + unanswered)
        (summary,) = Path().glob("*.json")
        resolved = set(json.loads(summary.read_bytes())["resolved_ids"])
        verdicts = [it["instance_id"] for it in results if it["resolved"] != (it["instance_id"] in resolved)]
        files = [summary, *(path.relative_to(out) for path in run.glob("*/*/report.json"))]
        differing = [path for path in files if not path.exists() or path.read_bytes() != (out / path).read_bytes()]
        # A harness that grades a stopped run's log again moves it from error_ids to unresolved_ids.
        extra = [path for path in LOGS.glob("*/*/*/report.json") if not (out / path).exists()]
        same_keys = list(json.loads(summary.read_bytes())) == list(json.loads((out / summary).read_bytes()))
        os.chdir(out)
    for problem in [*verdicts, *differing]:
        print("differs:", problem)
    print(f"{len(results) - len(verdicts)} of {len(results)} verdicts agree")
    print(f"{len(files) - len(differing)} of {len(files)} files (the reports and the summary) are identical")
    print(f"{len(extra)} logs of timeouts and gaps got a report only from the harness")
    return int(bool(verdicts or not same_keys or set(differing) - ({summary} if extra else set())))


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    folder, name, tasks, answers = sys.argv[1:]
    sys.exit(main(Path(folder).resolve(), name, Path(tasks).resolve(), Path(answers).resolve()))
