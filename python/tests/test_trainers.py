"""The forms for verl and Harbor, loaded and called by those packages' own code."""

import asyncio
import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from swegrade import GraderError

# Neither may look for anything on the network.
os.environ.update(HF_HUB_OFFLINE="1", LITELLM_LOCAL_MODEL_COST_MAP="True")
PROJECT = Path(__file__).parents[2] / "src/env/sample_project"


def test_verl_scores_replies_and_patches(need, task, numbered):
    verl, torch, numpy = need("verl"), need("torch"), need("numpy")
    from omegaconf import OmegaConf
    from verl.trainer.ppo.reward import load_reward_manager

    settings = {"workers": 1, "extra_args": ["--backend", "wasm"]}
    function = {"path": "pkg://swegrade.verl", "name": "compute_score", "reward_kwargs": {"settings": settings}}
    manager = {"source": "register", "name": "naive"}
    config = OmegaConf.create({"reward": {"custom_reward_function": function, "reward_manager": manager}})

    async def score(reply, record, **extra_info):
        tokenizer = SimpleNamespace(decode=lambda *_, **__: reply)
        row = {"data_source": "swe", "reward_model": {"ground_truth": record}, "extra_info": extra_info}
        tensors = {"responses": torch.ones(1, 1, dtype=int), "attention_mask": torch.ones(1, 2, dtype=int)}
        data = verl.DataProto.from_dict(tensors, {key: numpy.array([it], dtype=object) for key, it in row.items()})
        return (await load_reward_manager(config, tokenizer).run_single(data))["reward_extra_info"]

    async def main():
        return await asyncio.gather(
            score(f"Like so:\n```diff\n{task['patch']}```", json.dumps(task)),
            score("I give up.", task),
            score("Done.", {**task, "FAIL_TO_PASS": numpy.array(listed(task))}, model_patch=numbered(2).patch),
            score("Done.", {**task, "repo": "no/such", "environment": None}, model_patch=task["patch"]),
        )

    assert [(it["score"], it["judged"]) for it in asyncio.run(main())] == [(1, 1), (0, 1), (1, 1), (0, 0)]


def listed(task):
    tests = task["FAIL_TO_PASS"]
    return json.loads(tests) if isinstance(tests, str) else tests


def test_harbor_verifies_what_the_agent_left(need, task, tmp_path):
    need("harbor")
    from harbor.environments.base import ExecResult
    from harbor.models.task.task import Task
    from harbor.models.trial.config import VerifierConfig
    from harbor.models.trial.paths import TrialPaths
    from harbor.verifier.factory import VerifierFactory

    class Folder:
        """The agent's sandbox."""

        async def exec(self, command, cwd):
            ran = subprocess.run(command, shell=True, cwd=cwd, capture_output=True, text=True)
            return ExecResult(stdout=ran.stdout, stderr=ran.stderr, return_code=ran.returncode)

    files = {"task.toml": "", "instruction.md": "Fix it.", "tests/test.sh": "", "tests/config.json": json.dumps(task)}
    files |= {"environment/Dockerfile": "", "repo/durations.py": (PROJECT / "durations.py").read_text()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    repo = tmp_path / "repo"
    subprocess.run("git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a", shell=True, cwd=repo)

    def verify(**kwargs):
        config = VerifierConfig(import_path="swegrade.harbor:Verifier", kwargs={"workdir": str(repo), **kwargs})
        verifier = VerifierFactory.create_verifier_from_config(
            config, task=Task(tmp_path), trial_paths=TrialPaths(tmp_path / "trial"), environment=Folder()
        )
        return asyncio.run(verifier.verify()).rewards

    assert verify() == {"reward": 0}
    subprocess.run(["git", "apply"], input=task["patch"], text=True, cwd=repo, check=True)
    (repo / "notes.txt").write_bytes(b"caf\xe9\n")
    assert verify() == {"reward": 1}
    assert b"+caf\xe9" in (tmp_path / "trial/verifier/patch.diff").read_bytes()
    with pytest.raises(GraderError, match="not judged"):
        verify(settings={"cache_dir": tmp_path / "empty", "offline": True})
