"""The source archive, and the recipes' own commands, run on the sample with no CI system or cluster around them."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from swegrade import find_binary

ROOT = Path(__file__).parents[2]


@pytest.fixture
def shell(tmp_path, task):
    """Runs a script in a folder with one right answer in it. Installing is not tested here, so `pip` does nothing."""
    tools = tmp_path / "tools"
    tools.mkdir()
    (tools / "swegrade").symlink_to(find_binary())
    (tools / "pip").write_text("#!/bin/sh\n")
    (tools / "pip").chmod(0o755)
    (tmp_path / "predictions.jsonl").write_text(
        json.dumps({"instance_id": task["instance_id"], "model_patch": task["patch"]})
    )
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("CI_", "CIRCLE", "BUILDKITE"))
    }

    def run(script, status=0, **variables):
        variables = {**inherited, "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}", **variables}
        ran = subprocess.run(["bash", "-euc", script], cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert ran.returncode == status, ran.stderr
        return ran.stdout

    return run


def test_shards_from_all_three_recipes_merge_and_meet_the_gate(need, shell, tmp_path):
    def load(name):
        return need("yaml").safe_load((ROOT / "docs/recipes" / name).read_text())

    workflow = load("github-actions.yml")
    steps = {step.get("name"): step.get("run") for job in workflow["jobs"].values() for step in job["steps"]}
    pod = load("kubernetes.yaml")["spec"]["template"]["spec"]["containers"][0]
    github = {**workflow["env"], "DATASET": "sample", "GITHUB_OUTPUT": "output", "GITHUB_STEP_SUMMARY": "summary"}

    shell(steps["Fetch and build what the tasks need"], **github)
    shell(steps["Note the bundle's checksum"], **github)
    sha256 = (tmp_path / "output").read_text().strip().removeprefix("sha256=")
    shell(steps["Grade this shard"], **github, SHARD="1/3", SHA256=sha256)
    shell(steps["Pack the shard"] + "\nrm -r shards", NUMBER="1")
    shell(steps["Unpack the shards"])
    shell(pod["args"][0], DATASET="sample", SHARDS="3", JOB_COMPLETION_INDEX="1", SCRATCH=str(tmp_path / "scratch"))
    shell(steps["Merge, and apply the gate"], status=2, **github)
    array = {f"SLURM_ARRAY_TASK_{name}": value for name, value in dict(ID="3", MIN="1", MAX="3", COUNT="3").items()}
    shell('bash "$RECIPE" sample predictions.jsonl', RECIPE=str(ROOT / "docs/recipes/slurm.sh"), **array)

    assert "Resolved 1 of all 5" in shell(steps["Merge, and apply the gate"], status=3, **github)
    shell(steps["Merge, and apply the gate"], **{**github, "FAIL_UNDER": "20"})
    shell(steps["Write the job summary"], **github)
    assert "1 of 1" in (tmp_path / "summary").read_text()
    uploads = [step for job in workflow["jobs"].values() for step in job["steps"] if "upload" in step.get("uses", "")]
    paths = [path for step in uploads for path in step["with"]["path"].replace("${{ matrix.shard }}", "1").split()]
    assert [path for path in paths if not (tmp_path / path).is_file()] == ["wheel"]


def test_the_source_archive_has_every_file_of_the_repository(need, tmp_path):
    need("maturin")
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    subprocess.run([sys.executable, "-m", "maturin", "sdist", "--out", tmp_path], cwd=ROOT, check=True)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()}
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")[:-1]
    # A folder with its own manifest is another package.
    others = tuple(name.removesuffix("Cargo.toml") for name in tracked if name.endswith("/Cargo.toml"))
    assert [name for name in tracked if name not in packed and not name.startswith(others)] == []
