"""Links, which are put off until their results are needed."""

import json
import os
import re

from . import host

PLANS = "/tmp/links"
DISAGREEMENT = r"error: function signature mismatch: (\w+)\n>>> defined as \((.*)\) -> (\w+)"
C_TYPES = {"i32": "int", "i64": "long", "f32": "float", "f64": "double", "void": "void"}


def plan(inputs: list[dict[str, object]], is_program: bool) -> str:
    os.makedirs(PLANS, exist_ok=True)
    name = str(len(os.listdir(PLANS)))
    host.write(f"{PLANS}/{name}", json.dumps({"inputs": inputs, "is_program": is_program}).encode())
    return name


def finish(name: str) -> bytes:
    with open(f"{PLANS}/{name}") as file:
        question = json.load(file)
    forwarded = set()
    while True:
        try:
            return host.ask(link=question)
        except host.Failure as failure:
            found = re.search(DISAGREEMENT, str(failure))
            if not found or found[1] in forwarded:
                raise
            forwarded.add(found[1])
            question["inputs"].append({"object": forwarder(*found.groups())})


def forwarder(name: str, parameters: str, result: str) -> str:
    """The linker lets objects disagree about a function's type only if one of them defines it."""
    types = [C_TYPES[each] for each in parameters.split(", ") if each]
    declared = ", ".join(f"{each} p{number}" for number, each in enumerate(types)) or "void"
    arguments = ", ".join(f"p{number}" for number in range(len(types)))
    text = f"""
        __attribute__((import_name("{name}"))) {C_TYPES[result]} real_{name}({declared});
        {C_TYPES[result]} {name}({declared}) {{ return real_{name}({arguments}); }}
    """
    host.write(f"{PLANS}/{name}.c", text.encode())
    flags = ["-fvisibility=hidden", "-fno-builtin"]
    compilation = {"files": [f"{PLANS}/{name}.c"], "folders": [], "flags": flags, "is_cxx": False, "hints": []}
    return host.ask(compile=compilation).decode()


def redeem(kind: str, jobs: list[str]) -> bytes:
    """The real file for a ticket."""
    if kind != host.ARCHIVE:
        return finish(jobs[0]) if kind == host.LIBRARY else host.ask(wait=jobs[0])
    members = [b"!<arch>\n"]
    for number, job in enumerate(jobs):
        content = host.ask(wait=job)
        header = f"{f'{number}.o/':16}{0:<12}{0:<6}{0:<6}{644:<8}{len(content):<10}`\n"
        members += [header.encode(), content, b"\n" * (len(content) % 2)]
    return b"".join(members)
