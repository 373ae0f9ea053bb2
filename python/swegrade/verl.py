"""A reward function for verl: `custom_reward_function.path=pkg://swegrade.verl`, with the name `compute_score`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from swegrade import _reward
from swegrade._settings import Settings
from swegrade._types import Answer, Task

__all__ = ["compute_score"]


async def compute_score(
    data_source: str,
    solution_str: str,
    ground_truth: Task,
    extra_info: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    **_: object,
) -> dict[str, float]:
    """`ground_truth` is the task's record. The patch is `extra_info["model_patch"]`, or else the diff in the reply.

    verl needs a number, so an answer that could not be judged scores 0, and has `judged` 0 for you to mask it by.
    """
    patch = (extra_info or {}).get("model_patch")
    answer = Answer(ground_truth, solution_str if patch is None else patch, is_reply=patch is None)
    result = await _reward.result(answer, Settings(**(settings or {})))
    return {"score": float(result.resolved), "judged": float(result.conclusive)}
