import subprocess

from setuptools import Extension, setup

# Builds try the compiler like this.
subprocess.run("cd /tmp && echo 'int main(void) { return 0; }' >p.c && cc p.c -o p && ./p", shell=True, check=True)
assert subprocess.run("cd /tmp && cc -fopenmp -c p.c", shell=True).returncode

openmp = {"extra_compile_args": ["-fopenmp"], "extra_link_args": ["-fopenmp"]}
setup(name="adder", version="1", ext_modules=[Extension("adder", ["adder.c", "sum.c"], **openmp)])
