"""Grading a file of predictions, as a function and as `python -m`."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from swegrade._binary import BAD_INPUT, become_binary, find_binary
from swegrade._types import GraderError

_WRITTEN = "Report written to "


def main(
    dataset_name: str,
    split: str,
    instance_ids: Iterable[str] | None,
    predictions_path: str | os.PathLike[str],
    max_workers: int,
    open_file_limit: int,
    run_id: str,
    timeout: int,
    rewrite_reports: bool,
    modal: bool,
    report_dir: str | os.PathLike[str] | None = ".",
    task_repo: str | None = None,
    *,
    backend: str = "auto",
) -> Path:
    """Grades as `swegrade run_evaluation` does, and returns the summary's path. Bad input raises ValueError."""
    if task_repo:
        raise ValueError("swegrade reads tasks from a dataset, not from a task repository; drop task_repo")
    options = {
        "dataset_name": dataset_name,
        "split": split,
        "predictions_path": os.fspath(predictions_path),
        "max_workers": max_workers,
        "open_file_limit": open_file_limit,
        "run_id": run_id,
        "timeout": timeout,
        "rewrite_reports": bool(rewrite_reports),
        "modal": bool(modal),
        "report_dir": os.fspath(report_dir or "."),
        "backend": backend,
    }
    with tempfile.TemporaryDirectory() as folder:
        # In a file, since thousands of ids would pass the limit on a command line.
        listed = Path(folder, "ids")
        listed.write_text("\n".join(instance_ids or ()), encoding="utf-8")
        options["instance_ids"] = f"@{listed}" if listed.stat().st_size else None
        words = [f"--{name}={value}" for name, value in options.items() if value is not None]
        ran = subprocess.run([find_binary(), "run_evaluation", *words], stdout=subprocess.PIPE, check=False)
    printed = ran.stdout.decode()
    print(printed, end="")
    summaries = [line.removeprefix(_WRITTEN) for line in printed.splitlines() if line.startswith(_WRITTEN)]
    if ran.returncode or not summaries:
        kind = ValueError if ran.returncode == BAD_INPUT else GraderError
        raise kind(f"swegrade wrote no summary (exit status {ran.returncode}); its message is on stderr")
    return Path(summaries[0])


if __name__ == "__main__":
    become_binary("run_evaluation")
