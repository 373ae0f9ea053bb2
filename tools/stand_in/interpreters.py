"""Runs Python on conda-forge's real interpreters, and in the sandbox."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

#: The point release in the official images, or for 3.12 and 3.13, which have none, that of our source's day.
OFFICIAL = {
    5: "3.5.6",
    6: "3.6.13",
    7: "3.7.16",
    8: "3.8.20",
    9: "3.9.20",
    10: "3.10.15",
    11: "3.11.10",
    12: "3.12.11",
    13: "3.13.5",
}
#: The release that stands in for each.
RUNTIME = {minor: "3.9.2" if minor <= 9 else "3.11.2" if minor <= 11 else "3.13.5" for minor in OFFICIAL}
#: Where conda-forge lacks a release, the nearest that it has.
NEAREST = {"3.5.6": "3.5.5", "3.7.16": "3.7.12"}

HERE = Path(__file__).parent
INTERPRETERS = Path(os.environ.get("SWEGRADE_REAL_PYTHONS", HERE.parents[1] / "target/tools/real-pythons"))
SWEGRADE = os.environ.get("SWEGRADE_BIN", str(HERE.parents[1] / "target/debug/swegrade"))

Survey = dict[str, Any]


def real_python(release: str) -> Path:
    """Installs it with micromamba the first time."""
    release = NEAREST.get(release, release)
    prefix = INTERPRETERS / release
    if not (prefix / "bin/python").exists():
        command = ["micromamba", "create", "-q", "-y", "-p", str(prefix), "-c", "conda-forge", f"python=={release}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return prefix / "bin/python"


def run_real(release: str, arguments: list[str], folder: Path, seed: int = 0) -> str:
    variables = {"PYTHONHASHSEED": str(seed), "LC_ALL": "C.UTF-8", "TZ": "Etc/UTC", "HOME": str(folder)}
    command = [str(real_python(release)), "-sSB", *arguments]
    return subprocess.check_output(command, cwd=folder, env=variables, stdin=subprocess.DEVNULL, text=True)


def sample_record(minor: int) -> dict[str, Any]:
    """A built-in task that needs no download, moved to this Python."""
    lines = subprocess.run([SWEGRADE, "list", "sample", "--json"], check=True, capture_output=True).stdout.splitlines()
    record: dict[str, Any] = next(each for each in map(json.loads, lines) if not each["environment"]["source_release"])
    record["environment"]["python"] = f"3.{minor}"
    return record


def ask_real(release: str, questions: list[str]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        return json.loads(run_real(release, [str(HERE.resolve() / "survey.py"), *questions], Path(folder)))


def survey_real(release: str) -> Survey:
    return {**ask_real(release, []), "release": release}


def survey_guest(minor: int) -> Survey:
    """What our runtime has when it stands in for this version. Only the project's code sees less, or more."""
    record = sample_record(minor)
    program = "import sys; exec(compile(sys.stdin.read(), '/opt/survey.py', 'exec'))"
    with tempfile.TemporaryDirectory() as folder:
        (dataset := Path(folder, "task.jsonl")).write_text(json.dumps(record))
        command = [SWEGRADE, "exec", str(dataset), "-i", record["instance_id"], "--", "python", "-ISc", program]
        survey: Survey = json.loads(subprocess.check_output(command, input=(HERE / "survey.py").read_bytes()))
    return survey
