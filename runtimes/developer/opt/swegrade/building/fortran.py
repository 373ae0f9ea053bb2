"""gfortran's command line. f2c turns each file into C, with gfortran's names and results."""

import os
import re
import subprocess

from . import cc, host

ENDINGS = (".f", ".for")
TRANSLATED = "/tmp/fortran"
# ANSI C, locals on the stack, weak common blocks, REAL kept as float, and room for long routines.
OPTIONS = ["-A", "-a", "-E", "-R", "-w", "-Nn2000", "-Nx2000", "-Nq500", "-NL1000", "-NC100"]
# The little of Fortran 90 that has found its way into such code. Columns must not move to the right.
OLDER_FORMS = [
    (r"^( {6,})RECURSIVE( +| *\n {5}\S)", r"\1"),
    (r"^( {6,}[A-Z][A-Z *0-9]*), *INTENT *\([A-Z ]*\) *::", r"\1"),
    (r"^( {5}[^!\n]*[ )])(EXIT|CYCLE) *$", r"\1\n     $CALL F90\2"),
]


def mended(c: str) -> str:
    c = c.replace("f90exit_();", "break;").replace("f90cycle_();", "continue;")
    # f2c gives a name that has an underscore two more, and gfortran one.
    c = re.sub(r"\b([a-z][a-z0-9]*_\w*[a-z0-9]_)_\b", r"\1", c)
    # Routines of one file may disagree about what an array holds, so they must declare each other without parameters.
    if c.count("\n} /* ") > 1:
        c = re.sub(r"(?m)^    extern [^;]*;", lambda declaration: re.sub(r"\([^()]*\)", "()", declaration[0]), c)
    return c


def translate(source: str) -> str:
    with open(source, encoding="latin-1") as file:
        text = file.read()
    for newer, older in OLDER_FORMS:
        text = re.sub(newer, older, text, flags=re.MULTILINE | re.IGNORECASE)
    # `include` looks beside the source.
    command = ["f2c", *OPTIONS]
    done = subprocess.run(command, input=text.encode("latin-1"), capture_output=True, cwd=os.path.dirname(source))
    if done.returncode:
        raise host.Failure(f"{source}: {done.stderr.decode('latin-1')}")
    path = f"{TRANSLATED}{source}.c"
    os.makedirs(os.path.dirname(path), exist_ok=True)
    host.write(path, mended(done.stdout.decode("latin-1")).encode("latin-1"))
    # It is no probe, however small.
    os.utime(path, (0, 0))
    return path


class Command(cc.Command):
    SOURCES = (*cc.Command.SOURCES, *ENDINGS)

    def compile(self, source: str) -> tuple[str, bytes]:
        return super().compile(translate(os.path.abspath(source)) if source.endswith(ENDINGS) else source)


def main(argv: list[str]) -> None:
    asked = next((word for word in argv if word.startswith("-print-")), None)
    if asked:
        print(asked.partition("=")[2])
    elif "--version" in argv:
        print(f"GNU Fortran (the sandbox's f2c) {cc.VERSION}")
    else:
        is_linking = "-c" not in argv and any(not word.startswith("-") for word in argv[1:])
        cc.main([*argv, *["-lgfortran"] * is_linking], Command)
