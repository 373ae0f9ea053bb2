"""What sysconfig reports of the build."""

import sys

_prefix = "/opt/miniconda3/envs/testbed"
_minor = sys.version_info.minor
_library = f"{_prefix}/lib/python3.{_minor}"
_abi = f"cpython-3{_minor}-x86_64-linux-gnu"

build_time_vars: "dict[str, object]" = {
    "ABIFLAGS": "",
    "AR": "ar",
    "ARFLAGS": "rcs",
    "BINDIR": f"{_prefix}/bin",
    "BINLIBDEST": _library,
    "CC": "gcc",
    "CCSHARED": "-fPIC",
    "CFLAGS": "-DNDEBUG -fwrapv -O3",
    "CONFIG_ARGS": "",
    "CONFINCLUDEPY": f"{_prefix}/include/python3.{_minor}",
    "CXX": "g++",
    "DESTLIB": _library,
    "EXE": "",
    "EXT_SUFFIX": f".{_abi}.so",
    "HAVE_GETRANDOM": 1,
    "HOST_GNU_TYPE": "x86_64-conda-linux-gnu",
    "INCLUDEPY": f"{_prefix}/include/python3.{_minor}",
    "LDFLAGS": "",
    "LDLIBRARY": f"libpython3.{_minor}.a",
    "LDSHARED": "gcc -shared",
    "LDVERSION": f"3.{_minor}",
    "LIBDEST": _library,
    "LIBDIR": f"{_prefix}/lib",
    "LIBPL": f"{_library}/config-3.{_minor}-x86_64-linux-gnu",
    "LIBRARY": f"libpython3.{_minor}.a",
    "MACHDEP": "linux",
    "MULTIARCH": "x86_64-linux-gnu",
    "OPT": "-DNDEBUG -fwrapv -O3",
    "PLATLIBDIR": "lib",
    "PY_CFLAGS": "-DNDEBUG -fwrapv -O3",
    "PY_CFLAGS_NODIST": "",
    "Py_DEBUG": 0,
    "Py_ENABLE_SHARED": 0,
    "Py_GIL_DISABLED": 0,
    "SHLIB_SUFFIX": ".so",
    "SIZEOF_LONG": 8,
    "SIZEOF_SIZE_T": 8,
    "SIZEOF_VOID_P": 8,
    "SIZEOF_WCHAR_T": 4,
    "SOABI": _abi,
    "TZPATH": "/usr/share/zoneinfo",
    "VERSION": f"3.{_minor}",
    "WITH_DOC_STRINGS": 1,
    "WITH_PYMALLOC": 1,
    "exec_prefix": _prefix,
    "prefix": _prefix,
    "srcdir": ".",
}
