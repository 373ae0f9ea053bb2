/* Stock CPython freezes a few modules into the executable, which takes a Python to build a Python.
   Here an entry holds a path, and its code comes from the kernel like that of any other file. */
#include <sys/stat.h>

#include "Python.h"

#define LIBRARY PREFIX "/lib/python" VERSION "/"
#define FROZEN(name, module) {name, (const unsigned char *)module, sizeof module}

static const struct _frozen bootstrap[] = {
    FROZEN("_frozen_importlib", LIBRARY "importlib/_bootstrap.py"),
    FROZEN("_frozen_importlib_external", LIBRARY "importlib/_bootstrap_external.py"),
    FROZEN("zipimport", LIBRARY "zipimport.py"),
    {0},
};

#if PY_MINOR_VERSION == 9
const struct _frozen *PyImport_FrozenModules = bootstrap;
#else
#include "pycore_import.h"

static const struct _frozen none[] = {{0}};
static const struct _module_alias aliases[] = {
    {"_frozen_importlib", "importlib._bootstrap"},
    {"_frozen_importlib_external", "importlib._bootstrap_external"},
    {0},
};

const struct _frozen *PyImport_FrozenModules = NULL;
const struct _frozen *_PyImport_FrozenBootstrap = bootstrap, *_PyImport_FrozenStdlib = none, *_PyImport_FrozenTest = none;
const struct _module_alias *_PyImport_FrozenAliases = aliases;
#endif

#if PY_MINOR_VERSION == 11
int _Py_Deepfreeze_Init(void) { return 0; }
void _Py_Deepfreeze_Fini(void) {}
#endif

/* "importlib/_bootstrap.py" is "<frozen importlib._bootstrap>", by which name tracebacks leave it out. */
static PyObject *frozen_name(const char *path) {
    char name[64];
    const char *module = strncmp(path, LIBRARY, strlen(LIBRARY)) ? strrchr(path, '/') + 1 : path + strlen(LIBRARY);
    snprintf(name, sizeof name, "<frozen %.*s>", (int)(strlen(module) - strlen(".py")), module);
    for (char *slash; (slash = strchr(name, '/'));) *slash = '.';
    return PyUnicode_FromString(name);
}

static PyObject *compile_file(const char *path, PyObject *name) {
    struct stat status;
    FILE *file = fopen(path, "re");
    if (!file) return PyErr_SetFromErrnoWithFilename(PyExc_OSError, path);
    char *source = fstat(fileno(file), &status) ? NULL : calloc(1, status.st_size + 1);
    int whole = source && fread(source, 1, status.st_size, file) == status.st_size;
    fclose(file);
    PyObject *code = whole ? Py_CompileStringObject(source, name, Py_file_input, NULL, 0)
                           : PyErr_Format(PyExc_OSError, "cannot read %s", path);
    free(source);
    return code;
}

PyObject *swegrade_frozen_code(const char *path) {
    PyObject *name = frozen_name(path);
    PyObject *code = name ? swegrade_bytecode(path) : NULL;
    if (code && PyCode_Check(code)) swegrade_rename_code(code, name);
    else if (code) Py_SETREF(code, compile_file(path, name));
    Py_XDECREF(name);
    return code;
}
