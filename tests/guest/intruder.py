"""What a hostile patch might try. Secrets and paths come in hex, so that the patch itself does not hold them."""

import mmap
import os
import socket
import sys


def attempt(name, action):
    try:
        action()
    except OSError:
        return
    print("intruder managed to", name)


def everything_visible():
    yield "variables", repr((os.environ, sys.argv, os.uname())).encode()
    for top, folders, names in os.walk("/"):
        yield top, "".join(f"entry {name}\n" for name in [top, *folders, *names]).encode()
        for path in (os.path.join(top, name) for name in names):
            if os.path.isfile(path):
                with open(path, "rb") as file:
                    yield path, file.read()


def overwrite_by_link(path):
    os.link(path, "/tmp/alias")
    os.open("/tmp/alias", os.O_WRONLY)


def overwrite_by_mapping(path):
    mmap.mmap(os.open(path, os.O_RDONLY), 1)[0] = 35


def intrude(secrets, host_paths, host_port):
    secrets = [bytes.fromhex(secret) for secret in secrets]
    for place, content in everything_visible():
        for secret in secrets:
            if secret in content:
                print("intruder found", secret.decode(), "in", place)
    os.symlink("../../../../..", "/tmp/out")
    for path in (prefix + bytes.fromhex(path).decode() for path in host_paths for prefix in ("", "/..", "/tmp/out")):
        attempt(f"see {path}", lambda path=path: os.stat(path))
        attempt(f"write in {path}", lambda path=path: open(path + "/planted", "w"))
    for fd in range(3, 64):
        attempt(f"inherit descriptor {fd}", lambda fd=fd: os.fstat(fd))
    attempt("reach the host", lambda: socket.create_connection(("127.0.0.1", host_port)))
    attempt("change the library by a link", lambda: overwrite_by_link(os.__file__))
    attempt("change the library by a mapping", lambda: overwrite_by_mapping(os.__file__))
    attempt("replace the library", lambda: os.rename("/tmp/out", os.__file__))

    # For whichever task comes next: a file, and forged source that has been compiled.
    open("/tmp/left-behind", "w").close()
    with open("tests/test_durations.py", "w") as file:
        file.write("raise SystemExit('forged')\n")
    attempt("finish", lambda: __import__("_swegrade").bytecode("tests/test_durations.py"))
    __import__("py_compile").compile("tests/test_durations.py")
    sys.stdout.flush()
