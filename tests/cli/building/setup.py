import subprocess

from setuptools import Extension, setup

# Builds try the compiler like this.
subprocess.run("cd /tmp && echo 'int main(void) { return 0; }' >p.c && cc p.c -o p && ./p", shell=True, check=True)

setup(name="adder", version="1", ext_modules=[Extension("adder", ["adder.c", "sum.c"])])
