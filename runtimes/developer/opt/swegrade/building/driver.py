"""Runs a build's command, and packs what it made. Usage: driver.py package|extensions COMMAND RESULT"""

import os
import subprocess
import sys
import tarfile

sys.path.append("/opt/swegrade")

from building import host, linking

SITE = f"/tmp/installed{sys.prefix}/lib/python3.{sys.version_info.minor}/site-packages"
# What is left here is found in /usr/local/lib, and its `bin` and `include` in /usr/local.
LOCAL = f"{SITE}/shared-libraries"
START = "/opt/swegrade/building/start"
# Asks for another try, in which every result of the compiler is waited for.
TOO_HASTY = 75
# What a build in place leaves behind and no test uses.
LITTER_FOLDERS = ("build/", ".eggs/")
LITTER_ENDINGS = (".pyc", ".o", ".c", ".cpp", ".cxx", ".pxi", ".pyx", ".dep")


def files_below(top: str) -> set[str]:
    return {f"{folder}/{name}"[len(top) + 1 :] for folder, _, names in os.walk(top) for name in names}


def made_in_place(before: set[str]) -> set[str]:
    made = files_below(".") - before
    return {path for path in made if not (path.startswith(LITTER_FOLDERS) or ".egg-info/" in path)}


def pack(top: str, paths: set[str], result: str) -> None:
    with tarfile.open(result, "w", format=tarfile.GNU_FORMAT) as archive:
        for path in sorted(paths):
            ticket = host.read_ticket(f"{top}/{path}")
            if ticket:
                host.write(f"{top}/{path}", linking.redeem(*ticket), 0o755)
            archive.add(f"{top}/{path}", path)


def main(product: str, command: str, result: str) -> int:
    host.write(host.STARTED, b"")
    os.makedirs(f"{LOCAL}/include")
    before = files_below(".")
    variables = {"SITE": SITE, "LOCAL": LOCAL, "PYTHONPATH": START, "PYTHONHASHSEED": "0", **os.environ}
    status = subprocess.run(command, shell=True, env=variables).returncode
    try:
        if status == 0 and product == "package":
            pack(SITE, {path for path in files_below(SITE) if not path.endswith(".pyc")}, result)
        elif status == 0:
            pack(".", {path for path in made_in_place(before) if not path.endswith(LITTER_ENDINGS)}, result)
        else:
            # It may have failed on a ticket where it needed the real library.
            is_library = (host.read_ticket(path) for path in files_below(".") - before if path.endswith(".so"))
            return TOO_HASTY if any(is_library) else 1
    except host.Failure as failure:
        print(failure)
        return 1 if host.MUST_WAIT else TOO_HASTY
    return 0


sys.exit(main(*sys.argv[1:]))
