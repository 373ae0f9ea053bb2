"""gcc's command line, turned into questions for the host."""

import os
import re
import sys

from . import host, linking

VERSION = "11.4.0"
C_FOLDERS = ["/usr/local/include", "/usr/include", "/usr/lib/clang/include"]
CXX_FOLDER = "/usr/include/c++/v1"
LIBRARY_FOLDER = "/usr/local/lib"
EMPTY_FOLDER = "/tmp/empty-libraries"
EMPTY_LIBRARY = b"\0asm\1\0\0\0" + b"\0\x0f\x08dylink.0" + b"\1\4\0\0\0\0"
CXX_ENDINGS = (".cc", ".cpp", ".cxx", ".C", ".c++")
# C++17 removed these, and gcc's library still has them.
KEPT_BY_GCC = [
    f"-D_LIBCPP_ENABLE_CXX17_REMOVED_{name}"
    for name in ("AUTO_PTR", "BINDERS", "RANDOM_SHUFFLE", "UNARY_BINARY_FUNCTION", "UNEXPECTED_FUNCTIONS")
]
# The interpreter holds these.
BUILT_IN = {"c", "m", "dl", "pthread", "rt", "util", "crypt", "gcc"}
OTHER_NAMES = {"-lstdc++": "-lcxx", "-lgfortran": "-lf2c"}
WITH_VALUE = {"-o", "-I", "-L", "-l", "-D", "-U", "-x", "-include", "-isystem", "-MF", "-MT", "-Xlinker"}
PASSED_ON = r"-[DU].+|-std=.+|-fvisibility=(hidden|default)|-f(no-)?(builtin|exceptions|rtti|(un)?signed-char)"
# A build tries these to learn what the machine has.
REFUSED = r"-m(?!64$).*|-fopenmp.+|-E|-S"
LARGEST_PROBE = 4000


class Command:
    SOURCES: tuple[str, ...] = (".c", *CXX_ENDINGS)

    def __init__(self, argv: list[str]) -> None:
        self.is_cxx = "++" in os.path.basename(argv[0])
        self.values: dict[str, list[str]] = {option: [] for option in WITH_VALUE}
        self.flags: list[str] = []
        self.switches: set[str] = set()
        self.inputs: list[str] = []
        words = iter(argv[1:])
        for word in words:
            option = word if word in WITH_VALUE else word[:2]
            if option in WITH_VALUE:
                value = word[len(option) :] or next(words, "")
                self.values[option].append(value)
                word = option + value
            if re.fullmatch(PASSED_ON, word, re.DOTALL):
                self.flags.append(word)
            elif re.fullmatch(REFUSED, word):
                raise host.Failure(f"unrecognized command-line option {word}")
            elif option == "-l" or not word.startswith("-"):
                self.inputs.append(word)
            else:
                self.switches.add(word)

    def output(self, default: str) -> str:
        return [default, *self.values["-o"]][-1]

    def start(self, source: str, hints: list[str]) -> str:
        is_cxx = self.is_cxx or source.endswith(CXX_ENDINGS) or self.values["-x"][-1:] == ["c++"]
        folders = self.values["-I"] + self.values["-isystem"] + [CXX_FOLDER] * is_cxx + C_FOLDERS
        # gcc only warns of the other language's standard.
        flags = [flag for flag in self.flags if not flag.startswith("-std=") or ("++" in flag) == is_cxx]
        compilation = {
            "files": [os.path.abspath(path) for path in [*self.values["-include"], source]],
            "folders": list(dict.fromkeys(os.path.abspath(folder) for folder in folders if os.path.isdir(folder))),
            "flags": flags + KEPT_BY_GCC * is_cxx,
            "is_cxx": is_cxx,
            "hints": hints,
        }
        return host.ask(compile=compilation).decode()

    def compile(self, source: str) -> tuple[str, bytes]:
        """The job, and its object if that was waited for."""
        if not source.endswith(self.SOURCES) and not self.values["-x"]:
            raise host.Failure(f"{source}: the sandbox compiles only C and C++")
        hints: list[str] = []
        while True:
            job = self.start(source, hints)
            if not host.MUST_WAIT and not is_probe(source):
                return job, b""
            try:
                return job, host.ask(wait=job)
            except host.Failure as failure:
                missing = re.search(r"fatal error: '(.+)' file not found", str(failure))
                if not missing or missing[1] in hints:
                    raise
                hints.append(missing[1])

    def find_library(self, name: str) -> str:
        folders = [*self.values["-L"], LIBRARY_FOLDER]
        paths = (f"{folder}/lib{name}.{ending}" for folder in folders for ending in ("so", "a"))
        found = next(filter(os.path.isfile, paths), None)
        if found is None:
            raise host.Failure(f"cannot find -l{name}")
        return found

    def link_input(self, word: str) -> dict[str, object]:
        if word.endswith(self.SOURCES):
            return {"object": self.compile(word)[0]}
        path = self.find_library(word[2:]) if word.startswith("-l") else word
        kind, jobs = host.read_ticket(path) or ("", [])
        if kind == host.LIBRARY:
            host.write(path, linking.redeem(kind, jobs), 0o755)
        elif kind:
            return {kind: jobs if kind == host.ARCHIVE else jobs[0]}
        if path.endswith(".so") and "-shared" in self.switches:
            # The linker refuses a call of another type than the library's, which the loader forgives.
            os.makedirs(EMPTY_FOLDER, exist_ok=True)
            path = f"{EMPTY_FOLDER}/{os.path.basename(path)}"
            host.write(path, EMPTY_LIBRARY)
        return {"file": os.path.abspath(path)}

    def link(self) -> None:
        words = [OTHER_NAMES.get(word, word) for word in self.inputs]
        words = [word for word in words if not (word.startswith("-l") and word[2:] in BUILT_IN)]
        inputs = [self.link_input(word) for word in dict.fromkeys([*words, *["-lcxx"] * self.is_cxx, "-lsetjmp"])]
        is_program = "-shared" not in self.switches
        job = linking.plan(inputs, is_program)
        waits = is_program or host.MUST_WAIT
        host.write(self.output("a.out"), linking.finish(job) if waits else host.ticket(host.LIBRARY, [job]), 0o755)

    def is_trial(self) -> bool:
        makes_program = not self.switches & {"-c", "-shared"}
        return makes_program or any(is_probe(word) for word in self.inputs if word.endswith(self.SOURCES))

    def run(self) -> None:
        if "-dumpmachine" in self.switches:
            print("x86_64-linux-gnu")
        elif self.switches & {"-dumpversion", "-dumpfullversion"}:
            print(VERSION)
        elif not self.inputs and self.switches & {"--version", "-v"}:
            print(f"gcc version {VERSION} (the sandbox's clang)", file=sys.stderr if "-v" in self.switches else None)
        elif not self.inputs:
            raise host.Failure("no input files")
        elif "-fopenmp" in self.switches and self.is_trial():
            # A build that insists gets its loops run in order, as the pragmas allow.
            raise host.Failure("unrecognized command-line option -fopenmp")
        elif "-c" not in self.switches:
            self.link()
        else:
            for source in (word for word in self.inputs if not word.startswith("-l")):
                job, content = self.compile(source)
                output = self.output(os.path.splitext(os.path.basename(source))[0] + ".o")
                host.write(output, host.ticket(host.OBJECT, [job]) + content)
                for path in self.values["-MF"]:
                    host.write(path, f"{output}: {source}\n".encode())


def is_probe(source: str) -> bool:
    """A build writes small files to learn what the machine has. They may fail, and their objects may be read."""
    status = os.stat(source)
    return status.st_size <= LARGEST_PROBE and status.st_mtime >= os.path.getmtime(host.STARTED)


def main(argv: list[str], kind: type[Command] = Command) -> None:
    try:
        kind(argv).run()
    except (host.Failure, OSError) as failure:
        sys.exit(f"{os.path.basename(argv[0])}: error: {failure}")
