"""Runs generated programs on a real Python and on our stand-in, and compares what they return or raise.

Usage: python3 tools/stand_in/compare.py [--programs N] [--seed N] [MINOR ...]

It fails unless 98% agree and each of the rest is a recorded gap.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

from interpreters import HERE, INTERPRETERS, OFFICIAL, RUNTIME, SWEGRADE, run_real, sample_record, survey_real
from programs import Maker
from run_programs import MARK

LEAST_AGREEMENT = 0.98
CALLS_PER_PROGRAM = 2
#: The share of the programs that are alike on both real Pythons and that return normally.
RETURNING = 0.75

Outcomes = dict[str, str]


def files_for(programs: list[str]) -> dict[str, str]:
    files = {f"programs/p{place:05}.py": text for place, text in enumerate(programs)}
    return {**files, "run_programs.py": (HERE / "run_programs.py").read_text()}


def outcomes_in(log: str, programs: list[str]) -> Outcomes:
    lines = (line[len(MARK) + 1 :].partition(" ") for line in log.splitlines() if line.startswith(MARK))
    return {programs[int(place)]: outcome for place, _, outcome in lines}


def on_real(release: str, programs: list[str], seed: int = 0) -> Outcomes:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "programs").mkdir()
        for path, text in files_for(programs).items():
            Path(folder, path).write_text(text)
        return outcomes_in(run_real(release, ["run_programs.py"], Path(folder), seed), programs)


def adding(files: dict[str, str]) -> str:
    return "".join(
        f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{len(lines)} @@\n" + "".join(f"+{line}\n" for line in lines)
        for path, lines in ((path, text.splitlines()) for path, text in files.items())
    )


def in_sandbox(minor: int, batches: list[list[str]]) -> list[tuple[Outcomes, bool]]:
    """Each batch is the gold patch of a task, and gives its outcomes and whether it met a gap."""
    record = sample_record(minor)
    record["environment"]["test_command"] = "python -m unittest -v run_programs.Programs"
    record |= {"test_patch": "", "FAIL_TO_PASS": ["test_run (run_programs.Programs)"], "PASS_TO_PASS": []}
    tasks = [{**record, "instance_id": f"t{n}", "patch": adding(files_for(batch))} for n, batch in enumerate(batches)]
    with tempfile.TemporaryDirectory() as folder:
        (dataset := Path(folder, "tasks.jsonl")).write_text("\n".join(map(json.dumps, tasks)))
        command = [SWEGRADE, "run", str(dataset), "--gold", "--backend", "wasm", "--out", f"{folder}/out"]
        finished = subprocess.run(command, capture_output=True, text=True)
        notes = {path.parent.name: path.read_text() for path in Path(folder).rglob("run_instance.log")}
        logs = {path.parent.name: path.read_text() for path in Path(folder).rglob("test_output.txt")}
    if len(logs) < len(batches):
        sys.exit(finished.stdout + finished.stderr)
    return [(outcomes_in(logs[f"t{n}"], batch), "Touched a gap" in notes[f"t{n}"]) for n, batch in enumerate(batches)]


def chosen(minor: int, count: int, seed: int) -> Outcomes:
    """Programs and their real outcomes. Half have another outcome on the real release that our runtime is."""
    old, new, draw = OFFICIAL[minor], RUNTIME[minor], random.Random(seed)
    candidates = Maker(survey_real(old), survey_real(new), seed).candidates(CALLS_PER_PROGRAM * count)
    candidates = draw.sample(candidates, min(len(candidates), 4 * count))
    before, after = on_real(old, candidates), on_real(new, candidates)
    candidates = [each for each in candidates if each in before and each in after]
    differing = [each for each in candidates if before[each] != after[each]]
    alike = [
        [each for each in candidates if before[each] == after[each] and word in before[each][:7]]
        for word in ("returns", "raises")
    ]
    returning = round(count // 2 * RETURNING)
    groups = zip([differing, *alike], [count // 2, returning, count // 2 - returning])
    programs: list[str] = []
    for group, size in groups:
        # An outcome that depends on the hash seed or on an address is not one to compare.
        group = group[: size + size // 4]
        again = [on_real(old, group, other_seed) for other_seed in (1, 2)]
        steady = [each for each in group if all(outcomes.get(each) == before[each] for outcomes in again)]
        if len(steady) < size:
            sys.exit(f"3.{minor}: only {len(steady)} of the {size} programs of one kind could be made")
        programs += steady[:size]
    return {each: before[each] for each in programs}


def compare(minor: int, count: int, seed: int) -> bool:
    sources = b"".join(path.read_bytes() for path in (HERE / "programs.py", HERE / "run_programs.py", Path(__file__)))
    kept = INTERPRETERS / f"programs-{minor}-{count}-{seed}-{zlib.crc32(sources):08x}.json"
    if not kept.exists():
        kept.write_text(json.dumps(chosen(minor, count, seed)))
    real: Outcomes = json.loads(kept.read_text())
    programs = list(real)
    batches = in_sandbox(minor, [programs[0::2], programs[1::2]])
    ours = {each: outcome for outcomes, _ in batches for each, outcome in outcomes.items()}
    wrong = [each for each in programs if ours.get(each) != real[each]]
    # Alone, each shows its own gaps.
    alone = in_sandbox(minor, [[each] for each in wrong]) if wrong else []
    for each, (_, is_gap) in zip(wrong, alone):
        print(f"{'gap' if is_gap else 'WRONG'}: {each!r}\n    real: {real[each]}\n    ours: {ours.get(each)}")
    unrecorded, agreeing = sum(not is_gap for _, is_gap in alone), len(programs) - len(wrong)
    returning = sum(outcome.startswith("returns") for outcome in real.values())
    print(
        f"3.{minor}: {agreeing} of {len(programs)} agree ({agreeing / len(programs):.1%}), "
        f"{len(wrong) - unrecorded} are gaps and {unrecorded} are not; {returning} return normally"
    )
    return agreeing >= LEAST_AGREEMENT * len(programs) and not unrecorded and 2 * returning >= len(programs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minors", type=int, nargs="*", default=[6, 8, 10])
    parser.add_argument("--programs", type=int, default=2000, help="for each version")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    sys.exit(not all([compare(minor, options.programs, options.seed) for minor in options.minors]))
