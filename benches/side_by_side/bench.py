"""The measurements of one set of tasks, each taken once and kept."""

import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from . import contenders
from .contenders import TAIL_SECONDS, Record
from .meter import Measurement, once

CORES = os.cpu_count() or 1


@dataclass
class Bench:
    binary: str
    work: Path
    records: Sequence[Record]
    predictions: Sequence[Path]
    official_workers: Sequence[int]

    def prepare(self, image_flags: Sequence[str]) -> None:
        self.work.mkdir(parents=True, exist_ok=True)
        dataset = str(self.dataset("all"))
        subprocess.run([self.binary, "fetch", dataset, "--backend", "wasm"], check=True)
        subprocess.run([self.binary, "images", "build", dataset, "--official-names", *image_flags], check=True)

    def dataset(self, name: str, tasks: Sequence[str] | None = None) -> Path:
        path = self.work / f"{name}.tasks.jsonl"
        chosen = [record for record in self.records if tasks is None or record["instance_id"] in tasks]
        path.write_text("".join(json.dumps(record) + "\n" for record in chosen))
        return path

    @cached_property
    def bare(self) -> dict[str, Measurement]:
        def run(record: Record) -> Measurement:
            return once(self.work / f"bare-{record['instance_id']}", lambda folder: contenders.bare(record, folder))

        return {record["instance_id"]: run(record) for record in self.records}

    @cached_property
    def tail(self) -> list[str]:
        return [task for task, run in self.bare.items() if run.task_seconds["cold"] > TAIL_SECONDS]

    @cached_property
    def main(self) -> list[str]:
        return [task for task in self.bare if task not in self.tail]

    @cached_property
    def main_dataset(self) -> Path:
        return self.dataset("main", self.main)

    def answers(self, predictions: Path) -> Path:
        """Those to the main tasks, since the official harness refuses answers to tasks that its dataset lacks."""
        path = self.work / f"{predictions.resolve().parent.name}.answers.jsonl"
        lines = predictions.read_bytes().splitlines(keepends=True)
        path.write_bytes(b"".join(line for line in lines if json.loads(line)["instance_id"] in self.main))
        return path

    def ours(self, name: str, answers: Path | str, *flags: str) -> Measurement:
        folder = self.work / name
        return once(folder, lambda at: contenders.swegrade(self.binary, self.main_dataset, str(answers), flags, at))

    def official(self, name: str, tasks: Sequence[str], answers: Path | str, workers: int) -> Measurement:
        dataset, folder = self.dataset(name, tasks), self.work / f"{name}-j{workers}"
        return once(folder, lambda at: contenders.official(dataset, str(answers), workers, at))

    @cached_property
    def official_gold(self) -> dict[int, Measurement]:
        return {count: self.official("official", self.main, "gold", count) for count in [CORES, *self.official_workers]}

    @property
    def best_workers(self) -> int:
        return min(self.official_gold, key=lambda count: self.official_gold[count].seconds)

    def cold(self) -> Measurement:
        """With runtimes and packages at hand, as the official harness has its images, but no bytecode."""

        def run(folder: Path) -> Measurement:
            subprocess.run([self.binary, "cache", "clean", "bytecode"], check=True, stdout=subprocess.DEVNULL)
            return contenders.swegrade(self.binary, self.main_dataset, "gold", ["--no-cache"], folder)

        return once(self.work / "ours-cold", run)

    def alone(self, task: str) -> Measurement:
        """One command for one task, start-up and all, after another that fills the cache if nothing has."""
        dataset = self.dataset(task, [task])

        def run(folder: Path) -> Measurement:
            contenders.swegrade(self.binary, dataset, "gold", [], folder / "warm-up")
            return contenders.swegrade(self.binary, dataset, "gold", ["--no-cache"], folder / "timed")

        return once(self.work / f"ours-{task}", run)

    @cached_property
    def singly(self) -> dict[str, Measurement]:
        return {task: self.alone(task) for task in self.bare}

    def stream(self, name: str, *flags: str) -> Measurement:
        """Each main task's gold patch, and then its distinct real answers."""
        patches = {it["instance_id"]: [it["patch"]] for it in self.records if it["instance_id"] in self.main}
        for predictions in self.predictions:
            for answer in map(json.loads, self.answers(predictions).read_bytes().splitlines()):
                if answer["model_patch"] not in patches[answer["instance_id"]]:
                    patches[answer["instance_id"]].append(answer["model_patch"])
        return once(self.work / name, lambda at: contenders.stream(self.binary, self.main_dataset, patches, flags, at))
