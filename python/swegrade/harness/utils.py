"""Tasks, and what judging one needs."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from swegrade._binary import ask_binary
from swegrade.harness.constants import END_TEST_OUTPUT, TEST_EXIT_CODE, TEST_EXIT_CODE_VAR

_PREAMBLE = ("#!/bin/bash", "set -uxo pipefail")


@dataclass
class TestSpec:
    """One task, as far as running and judging its tests goes."""

    __test__ = False  # Or pytest would collect it.

    instance_id: str
    image: str
    eval_script_list: list[str]
    repo: str
    version: str
    FAIL_TO_PASS: list[str]
    PASS_TO_PASS: list[str]
    log_parser: str = ""
    eval_type: str = ""
    image_assets: dict[str, Any] = field(default_factory=dict)

    @property
    def eval_script(self) -> str:
        if not self.eval_script_list:
            raise ValueError(f"the record of {self.instance_id} has no eval_script; load the dataset in its 5.x form")
        return "".join(f"{line}\n" for line in (*_PREAMBLE, *self.eval_script_list))


def make_test_spec(instance: Mapping[str, Any]) -> TestSpec:
    """Also takes a record from before 5.0, which names no image, script or parser."""
    return TestSpec(
        instance_id=instance["instance_id"],
        image=instance.get("image") or "",
        eval_script_list=_script_lines(instance.get("eval_script") or ""),
        repo=instance["repo"],
        version=instance["version"],
        FAIL_TO_PASS=list(_decoded(instance["FAIL_TO_PASS"])),
        PASS_TO_PASS=list(_decoded(instance["PASS_TO_PASS"])),
        log_parser=instance.get("log_parser") or "",
        eval_type=instance.get("eval_type") or "pass_and_fail",
        image_assets=_decoded(instance.get("image_assets") or {}),
    )


def load_swebench_dataset(
    name: str = "SWE-bench/SWE-bench", split: str = "test", instance_ids: Iterable[str] | None = None
) -> list[dict[str, Any]]:
    """The records, with the columns that `swegrade list --json` gives."""
    chosen = [f"--instance={instance_id}" for instance_id in instance_ids or ()]
    listing = ask_binary(["list", "--json", f"--split={split}", *chosen, "--", name])
    return [json.loads(line) for line in listing.splitlines()]


def _decoded(cell: Any) -> Any:
    return json.loads(cell) if isinstance(cell, str) else cell


def _script_lines(script: str) -> list[str]:
    """Without the preamble, and with the tests' exit status printed after the end marker."""
    lines = [line for line in script.strip().split("\n") if line not in _PREAMBLE] if script else []
    end = next((at for at, line in enumerate(lines) if END_TEST_OUTPUT in line), None)
    if end is not None:
        lines[end : end + 1] = [
            f"{TEST_EXIT_CODE_VAR}=$?",
            lines[end],
            f'echo "{TEST_EXIT_CODE}: ${TEST_EXIT_CODE_VAR}"',
        ]
    return lines
