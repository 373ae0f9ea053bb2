"""Runs ./setup.py with setuptools loaded, as pip does. The command `install_site` installs into $SITE."""

import importlib
import os
import sys

INSTALL_SITE = ["install", "--single-version-externally-managed", "--no-compile", "--root", "/tmp/installed"]


def main(argv: list[str]) -> None:
    sys.argv = ["setup.py"]
    for word in argv[1:]:
        sys.argv += INSTALL_SITE if word == "install_site" else [word]
    sys.path[0] = os.getcwd()
    setuptools = importlib.import_module("setuptools")
    if not os.path.exists("setup.py"):
        setuptools.setup()
        return
    script = vars(sys.modules["__main__"])
    script["__file__"] = os.path.abspath("setup.py")
    with open("setup.py", "rb") as file:
        exec(compile(file.read(), script["__file__"], "exec"), script)
