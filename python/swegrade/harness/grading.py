"""Judging a log that was made elsewhere."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

from swegrade._binary import ask_binary
from swegrade.harness.utils import TestSpec


def get_eval_report(
    test_spec: TestSpec,
    prediction: Mapping[str, Any],
    test_log_path: str | os.PathLike[str],
    include_tests_status: bool,
) -> dict[str, Any]:
    """The official report. It goes by the log alone, so it is `official_resolved`, which a patch can forge."""
    instance_id = prediction["instance_id"]
    if prediction["model_patch"] is None:
        untrue = dict.fromkeys(["patch_exists", "patch_successfully_applied", "resolved", "infra_failure"], False)
        return {instance_id: {"patch_is_None": True, **untrue}}
    # Raises FileNotFoundError, as officially.
    os.stat(test_log_path)
    spec = {
        "instance_id": instance_id,
        "repo": test_spec.repo,
        "log_parser": test_spec.log_parser,
        "fail_only": test_spec.eval_type == "fail_only",
        "fail_to_pass": list(test_spec.FAIL_TO_PASS),
        "pass_to_pass": list(test_spec.PASS_TO_PASS),
    }
    report: dict[str, Any] = json.loads(ask_binary(["judge", "--", os.fspath(test_log_path)], json.dumps(spec)))
    if not include_tests_status:
        report[instance_id].pop("tests_status", None)
    return report
