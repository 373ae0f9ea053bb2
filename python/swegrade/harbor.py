"""A verifier for Harbor: `--verifier swegrade.harbor:Verifier`. The agent's sandbox gives only its diff."""

from __future__ import annotations

import base64
import json
import shlex
from collections.abc import Mapping
from typing import Any

from harbor.models.verifier.result import VerifierResult
from harbor.verifier.base import BaseVerifier

from swegrade import _reward
from swegrade._settings import Settings
from swegrade._types import Answer, GraderError

__all__ = ["Verifier"]

#: With an index of its own, so that the agent's is left alone. Base64, since Harbor decodes what it reads as text.
DIFF = """set -e
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$(git rev-parse --git-path index)" "$scratch/index"
export GIT_INDEX_FILE="$scratch/index"
git add --all
base=$(git rev-parse -q --verify "$1^{commit}" || git rev-parse HEAD)
# An official image commits its own edits to the tree.
prepared=$(git rev-list --grep='^SWE-bench$' "$base..HEAD" | tail -n 1)
git -c core.quotepath=true diff --cached --binary --no-color --no-ext-diff --no-textconv --no-renames \\
    --src-prefix=a/ --dst-prefix=b/ "${prepared:-$base}" -- >"$scratch/diff"
base64 <"$scratch/diff"
"""


class Verifier(BaseVerifier):
    """`record` is the task's file below `tests/`, and `workdir` the repository in the agent's sandbox."""

    def __init__(
        self,
        *,
        record: str = "config.json",
        workdir: str = "/testbed",
        settings: Mapping[str, Any] | None = None,
        **common: Any,
    ) -> None:
        super().__init__(**common)
        self._record, self._workdir, self._settings = record, workdir, Settings(**(settings or {}))

    async def verify(self) -> VerifierResult:
        """Raises GraderError if the patch could not be judged, which Harbor keeps apart from a reward of 0."""
        record = json.loads((self.task.paths.tests_dir / self._record).read_bytes())
        patch = await self._diff(record)
        result = await _reward.result(Answer(record, patch), self._settings)
        folder = self.trial_paths.verifier_dir
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "patch.diff").write_bytes(patch)
        (folder / "swegrade.json").write_text(json.dumps(result.record))
        if result.reward is None:
            raise GraderError(f"the patch was not judged ({result.reason}): {result.message}")
        return VerifierResult(rewards={"reward": result.reward})

    async def _diff(self, record: Mapping[str, Any]) -> bytes:
        # The agent may have committed. A SWE-smith record has no commit, and its agent starts on the task's branch.
        base = record.get("base_commit") or f"origin/{record.get('instance_id')}"
        ran = await self.environment.exec(shlex.join(["sh", "-c", DIFF, "sh", base]), cwd=self._workdir)
        if ran.return_code != 0:
            raise GraderError(f"cannot take the diff of {self._workdir}: {ran.stderr or ran.stdout}")
        return base64.b64decode(ran.stdout or "")
