"""Takes every measurement that the work folder lacks, and prints them all."""

import argparse
import json
import os
import shutil
import subprocess
from pathlib import Path

from .bench import CORES, Bench
from .parts import PARTS

PURE_PYTHON = {"django", "sympy", "sphinx", "pytest", "pylint", "requests", "flask"}
SETS = ["pure", "scientific"]
IMAGE_OPTIONS = ["base", "cflags"]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    parser.add_argument("--dataset", default="verified", help="Verified, in the 5.x shape")
    parser.add_argument("--predictions", type=Path, nargs="*", default=[], help="files of real answers")
    parser.add_argument("--sets", choices=SETS, nargs="+", default=SETS, help="which tasks")
    parser.add_argument("--parts", choices=PARTS, nargs="+", default=list(PARTS), help="which tables")
    parser.add_argument("--stride", type=int, default=8, help="take one task in this many")
    for option in IMAGE_OPTIONS:
        parser.add_argument(f"--{option}", help="passed to `swegrade images build`")
    parser.add_argument(
        "--workers", type=int, nargs="+", default=[4 * CORES, 8 * CORES], help="for the official harness"
    )
    parser.add_argument(
        "--work", type=Path, default=Path("target/side-by-side"), help="delete a .json there to redo it"
    )
    return parser.parse_args()


def main() -> None:
    options, binary = arguments(), os.environ["SWEGRADE"]
    if shutil.which("docker") is None:
        raise SystemExit("the official harness needs Docker; install it and run this again")
    listing = subprocess.check_output([binary, "list", options.dataset, "--json"])
    records = [json.loads(line) for line in listing.splitlines()]
    if not all(record["eval_script"] for record in records):
        raise SystemExit(f"{options.dataset} has no eval_script column, which swebench 5 needs; pass a 5.x file")
    for name in options.sets:
        members = [it for it in records if (it["repo"].split("/")[1] in PURE_PYTHON) == (name == "pure")]
        work = options.work.resolve() / f"{name}-{options.stride}"
        bench = Bench(binary, work, members[:: options.stride], options.predictions, options.workers)
        bench.prepare([f"--{option}={value}" for option in IMAGE_OPTIONS if (value := getattr(options, option))])
        print(f"# The {name} set\n")
        for part in options.parts:
            for text in PARTS[part](bench):
                print(text, flush=True)


main()
