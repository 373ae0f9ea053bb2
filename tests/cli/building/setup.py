from setuptools import Extension, setup

setup(name="adder", version="1", ext_modules=[Extension("adder", ["adder.c", "sum.c"])])
