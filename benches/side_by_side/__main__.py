"""Takes every measurement that the work folder lacks, and prints them all."""

import argparse
import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from . import contenders, figures
from .contenders import TAIL_SECONDS, Record
from .meter import Measurement, once

PURE_PYTHON = {"django", "sympy", "sphinx", "pytest", "pylint", "requests", "flask"}
STRIDE = 8
CORES = os.cpu_count() or 1


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    parser.add_argument("--dataset", default="verified", help="Verified, in the 5.x shape")
    parser.add_argument("--predictions", type=Path, nargs="*", default=[], help="files of real answers, for --fast")
    parser.add_argument("--base", help="passed to `swegrade images build`")
    parser.add_argument(
        "--workers", type=int, nargs="+", default=[4 * CORES, 8 * CORES], help="for the official harness"
    )
    parser.add_argument(
        "--work", type=Path, default=Path("target/side-by-side"), help="delete a .json there to redo it"
    )
    return parser.parse_args()


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.binary = options, os.environ["SWEGRADE"]
        self.work: Path = options.work.resolve()
        self.work.mkdir(parents=True, exist_ok=True)
        listing = subprocess.check_output([self.binary, "list", options.dataset, "--json"])
        records = [json.loads(line) for line in listing.splitlines()]
        self.records: list[Record] = [it for it in records if it["repo"].split("/")[1] in PURE_PYTHON][::STRIDE]
        if not all(record["eval_script"] for record in self.records):
            raise SystemExit(f"{options.dataset} has no eval_script column, which swebench 5 needs; pass a 5.x file")

    def dataset(self, name: str, tasks: Sequence[str] | None = None) -> Path:
        path = self.work / f"{name}.tasks.jsonl"
        chosen = [record for record in self.records if tasks is None or record["instance_id"] in tasks]
        path.write_text("".join(json.dumps(record) + "\n" for record in chosen))
        return path

    def answers(self, predictions: Path, tasks: Sequence[str]) -> str:
        """The official harness refuses answers to tasks that its dataset lacks."""
        path = self.work / f"{predictions.parent.name}.answers.jsonl"
        lines = predictions.read_bytes().splitlines(keepends=True)
        path.write_bytes(b"".join(line for line in lines if json.loads(line)["instance_id"] in tasks))
        return str(path)

    def prepare(self) -> None:
        dataset, base = str(self.dataset("all")), ["--base", self.options.base] if self.options.base else []
        subprocess.run([self.binary, "fetch", dataset, "--backend", "wasm"], check=True)
        subprocess.run([self.binary, "images", "build", dataset, "--official-names", *base], check=True)

    def ours(self, name: str, dataset: Path, answers: str, *flags: str) -> Measurement:
        return once(self.work / name, lambda folder: contenders.swegrade(self.binary, dataset, answers, flags, folder))

    def official(self, name: str, dataset: Path, answers: str, workers: int) -> Measurement:
        return once(self.work / f"{name}-j{workers}", lambda at: contenders.official(dataset, answers, workers, at))

    def bare(self, record: Record) -> Measurement:
        return once(self.work / f"bare-{record['instance_id']}", lambda folder: contenders.bare(record, folder))

    def cold(self, dataset: Path) -> Measurement:
        """With runtimes and packages at hand, as the official harness has its images, but no bytecode."""

        def run(folder: Path) -> Measurement:
            subprocess.run([self.binary, "cache", "clean", "bytecode"], check=True, stdout=subprocess.DEVNULL)
            return contenders.swegrade(self.binary, dataset, "gold", ["--no-cache"], folder)

        return once(self.work / "ours-cold", run)

    def singly(self, tasks: Sequence[str]) -> dict[str, Measurement]:
        """One command for each task, start-up and all."""
        return {task: self.ours(f"ours-{task}", self.dataset(task, [task]), "gold", "--no-cache") for task in tasks}

    def fast(self, predictions: Path, main: Sequence[str], workers: int) -> str:
        name, dataset, answers = predictions.parent.name, self.dataset("main", main), self.answers(predictions, main)
        full = self.ours(f"{name}-full", dataset, answers, "--no-cache")
        again = self.ours(f"{name}-again", dataset, answers)
        self.ours(f"{name}-fast-first", dataset, answers, "--fast")
        fast = self.ours(f"{name}-fast", dataset, answers, "--fast", "--no-cache")
        official = self.official(f"{name}-official", dataset, answers, workers)
        rows = {"swegrade": full, "swegrade --fast": fast, "swegrade again, reusing runs": again}
        return figures.table(name, {**rows, f"official, {workers} workers": official}, official)


def main() -> None:
    if shutil.which("docker") is None:
        raise SystemExit("the official harness needs Docker; install it and run this again")
    bench = Bench(arguments())
    bench.prepare()
    bare = {record["instance_id"]: bench.bare(record) for record in bench.records}
    tail = [task for task, run in bare.items() if run.task_seconds["cold"] > TAIL_SECONDS]
    tasks = [task for task in bare if task not in tail]
    dataset = bench.dataset("main", tasks)

    rows = {f"swegrade, cold, {CORES} workers": bench.cold(dataset)}
    for workers in sorted({CORES, 2, 1}, reverse=True):
        flags = ["--no-cache", "-j", str(workers)]
        rows[f"swegrade, warm, {workers} workers"] = bench.ours(f"ours-j{workers}", dataset, "gold", *flags)
    ours = bench.singly(tasks)
    # With a worker for each core no task waits for a processor, so those busy times are the fair ones.
    official = {count: bench.official("official", dataset, "gold", count) for count in [CORES, *bench.options.workers]}
    best = min(official, key=lambda count: official[count].seconds)
    rows |= {f"official, {count} workers": run for count, run in official.items()}
    rows["bare command, warm, one at a time"] = figures.total({task: bare[task] for task in tasks})
    print(figures.table(f"Gold on {len(tasks)} tasks", rows, official[best]))
    print(figures.per_task(ours, official[CORES], bare), flush=True)

    for predictions in bench.options.predictions:
        print(bench.fast(predictions.resolve(), tasks, best), flush=True)

    busy = dict(official[CORES].task_seconds)
    for task, run in bench.singly(tail).items():
        theirs = bench.official(f"official-{task}", bench.dataset(task, [task]), "gold", 1)
        print(figures.table(task, {"swegrade": run, "official": theirs, "bare command": bare[task]}, theirs))
        ours[task], busy[task] = run, theirs.task_seconds[task]
    series = {
        "Official harness, busy time": busy,
        "swegrade": {task: run.seconds for task, run in ours.items()},
        "Bare test command": {task: run.seconds for task, run in bare.items()},
    }
    figures.plot(series, bench.work / "speed.png")
    print(f"Plot: {bench.work / 'speed.png'}")


main()
