/* The table of built-in modules. */
#include "Python.h"

#define BEFORE_3_13(X) X(_testcapi) X(audioop) X(_crypt) X(_sha256) X(_sha512)

#if PY_MINOR_VERSION == 9
#define OF_THIS_VERSION(X) BEFORE_3_13(X) X(parser) X(_peg_parser)
#elif PY_MINOR_VERSION == 11
#define OF_THIS_VERSION(X) BEFORE_3_13(X) X(_tokenize) X(_typing)
#else
#define OF_THIS_VERSION(X) X(_tokenize) X(_typing) X(_sha2) X(_suggestions) X(_sysconfig)
#endif

#define STANDARD(X) OF_THIS_VERSION(X) \
    X(_abc) X(array) X(_asyncio) X(atexit) X(binascii) X(_bisect) X(_blake2) X(_bz2) X(cmath) \
    X(_codecs) X(_codecs_cn) X(_codecs_hk) X(_codecs_iso2022) X(_codecs_jp) X(_codecs_kr) X(_codecs_tw) \
    X(_collections) X(_contextvars) X(_csv) X(_ctypes) X(_datetime) X(_decimal) X(_elementtree) X(errno) \
    X(faulthandler) X(fcntl) X(_functools) X(grp) X(_heapq) X(_io) X(itertools) X(_json) X(_locale) X(_lsprof) \
    X(_lzma) X(math) X(_md5) X(mmap) X(_multibytecodec) X(_multiprocessing) X(_opcode) X(_operator) X(_pickle) \
    X(posix) X(_posixshmem) X(_posixsubprocess) X(pwd) X(pyexpat) X(_queue) X(_random) X(resource) X(select) \
    X(_sha1) X(_sha3) X(_signal) X(_socket) X(_sqlite3) X(_sre) X(_stat) X(_statistics) \
    X(_struct) X(_swegrade) X(_swegrade_kdf) X(_symtable) X(syslog) X(termios) X(_thread) X(time) X(_tracemalloc) \
    X(unicodedata) X(_weakref) X(zlib) X(_zoneinfo) X(_ast) X(_imp) X(gc) X(_string) X(_swegrade_tls)

#define DECLARE(name) PyObject *PyInit_##name(void);
STANDARD(DECLARE)
PyObject *PyMarshal_Init(void), *_PyWarnings_Init(void);

#define STANDARD_ENTRY(name) {#name, PyInit_##name},

struct _inittab _PyImport_Inittab[] = {
    {"builtins", NULL},
    {"sys", NULL},
    {"marshal", PyMarshal_Init},
    {"_warnings", _PyWarnings_Init},
    STANDARD(STANDARD_ENTRY)
    {NULL, NULL},
};
