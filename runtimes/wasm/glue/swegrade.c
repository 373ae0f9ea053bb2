/* The _swegrade module, and the interpreter's calls to the kernel. */
#define PY_SSIZE_T_CLEAN
#include "Python.h"
#include "marshal.h"

#include <dlfcn.h>
#include <locale.h>
#include <signal.h>

#include "files.h"

int swegrade_ticks_left = TICKS_PER_REPORT;

void swegrade_report_ticks(void) {
    swegrade_ticks_left = TICKS_PER_REPORT;
    __wasm_syscall(SANDBOX_TICK, TICKS_PER_REPORT, 0, 0, 0, 0, 0);
}

int swegrade_steps_left = STEPS_PER_TICK;

void swegrade_count_steps(void) {
    while (swegrade_steps_left < 0) {
        swegrade_steps_left += STEPS_PER_TICK;
        SWEGRADE_TICK();
    }
}

enum Form { AS_WRITTEN, REWRITTEN_BY_PYTEST };

static PyObject *payload_of(const char *path, enum Form form) {
    for (long room = 1 << 16;;) {
        char *payload = PyMem_RawMalloc(room);
        if (!payload) return PyErr_NoMemory();
        /* Only 3.9 switches late, and so asks for the kernel's number for the file. */
        unsigned file = 0;
        long place = PY_MINOR_VERSION == 9 && form == AS_WRITTEN ? (long)&file : 0;
        long length = __wasm_syscall(SANDBOX_BYTECODE, (long)path, (long)payload, room, place, form, 0);
        if (length <= room) {
            PyObject *result = length < 0 ? Py_BuildValue("") : PyMarshal_ReadObjectFromString(payload, length);
            PyMem_RawFree(payload);
            PyObject *code = result && PyTuple_Check(result) ? PyTuple_GET_ITEM(result, 0) : result;
            if (code) witness_cached(code, path);
#if PY_MINOR_VERSION == 9
            if (code && file && PyCode_Check(code)) late_mark(code, file);
#endif
            return result;
        }
        PyMem_RawFree(payload);
        room = length;
    }
}

PyObject *swegrade_bytecode(const char *path) { return payload_of(path, AS_WRITTEN); }

static PyObject *gap(PyObject *module, PyObject *arguments) {
    const char *kind, *what;
    if (!PyArg_ParseTuple(arguments, "ss:gap", &kind, &what)) return NULL;
    sandbox_gap(kind, what);
    Py_RETURN_NONE;
}

static PyObject *payload_at(PyObject *path, enum Form form) {
    PyObject *encoded;
    if (!PyUnicode_FSConverter(path, &encoded)) return NULL;
    PyObject *payload = payload_of(PyBytes_AS_STRING(encoded), form);
    Py_DECREF(encoded);
    return payload;
}

static PyObject *bytecode(PyObject *module, PyObject *path) { return payload_at(path, AS_WRITTEN); }

static PyObject *rewritten(PyObject *module, PyObject *path) { return payload_at(path, REWRITTEN_BY_PYTEST); }

static PyObject *file_type(PyObject *module, PyObject *path) {
    PyObject *encoded;
    if (!PyUnicode_FSConverter(path, &encoded)) return NULL;
    int type = type_at(PyBytes_AS_STRING(encoded));
    Py_DECREF(encoded);
    return PyLong_FromLong(type);
}

static PyObject *names_of_module(PyObject *module, PyObject *arguments) {
    PyObject *folder, *stem, *loaders;
    if (!PyArg_ParseTuple(arguments, "UUO!:names_of_module", &folder, &stem, &PyList_Type, &loaders)) return NULL;
    PyObject *names = PyList_New(0);
    if (!PyUnicode_GET_LENGTH(stem) || PyUnicode_FindChar(stem, '/', 0, PY_SSIZE_T_MAX, 1) >= 0) return names;
    for (Py_ssize_t i = -1; names && i < PyList_GET_SIZE(loaders); i++) {
        PyObject *suffix = i < 0 ? PyUnicode_New(0, 0) : PySequence_GetItem(PyList_GET_ITEM(loaders, i), 0);
        PyObject *name = suffix ? PyUnicode_Concat(stem, suffix) : NULL;
        PyObject *path = name ? PyUnicode_FromFormat("%U/%U", folder, name) : NULL, *encoded = NULL;
        /* A name that no file can have is not there. */
        if (path && !PyUnicode_FSConverter(path, &encoded)) PyErr_Clear();
        if (!path || (encoded && type_at(PyBytes_AS_STRING(encoded)) && PyList_Append(names, name) < 0)) Py_CLEAR(names);
        Py_XDECREF(suffix), Py_XDECREF(name), Py_XDECREF(path), Py_XDECREF(encoded);
    }
    return names;
}

static int run_child(void *function) {
    PyOS_AfterFork_Child();
    PyObject *result = PyObject_CallNoArgs(function);
    if (result) return PyLong_Check(result) ? PyLong_AsLong(result) : 0;
    PyErr_Print();
    return 1;
}

static PyObject *fork_call(PyObject *module, PyObject *function) {
    PyOS_BeforeFork();
    int pid = sandbox_fork_call(run_child, function), error = errno;
    PyOS_AfterFork_Parent();
    errno = error;
    return pid < 0 ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(pid);
}

static PyObject *ask_tools(PyObject *module, PyObject *arguments) {
    const char *question;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(arguments, "y#:ask_tools", &question, &length)) return NULL;
    long file = __wasm_syscall(SANDBOX_ASK_TOOLS, (long)question, length, 0, 0, 0, 0);
    return file < 0 ? (errno = -file, PyErr_SetFromErrno(PyExc_OSError)) : PyLong_FromLong(file);
}

static PyObject *run_program(PyObject *module, PyObject *arguments) {
    int count = PyTuple_GET_SIZE(arguments);
    char **words = calloc(count + 1, sizeof *words);
    if (!words || !count) return PyErr_NoMemory();
    for (int i = 0; i < count; i++) {
        PyObject *word;
        if (!PyUnicode_FSConverter(PyTuple_GET_ITEM(arguments, i), &word)) return NULL;
        words[i] = PyBytes_AS_STRING(word);
    }
    /* Undo what Python did as it started. */
    signal(SIGINT, SIG_DFL), signal(SIGPIPE, SIG_DFL), signal(SIGXFSZ, SIG_DFL), setlocale(LC_ALL, "C");
    void *program = dlopen(words[0], RTLD_GLOBAL);
    if (!program) return PyErr_Format(PyExc_OSError, "%s", dlerror());
    /* clang names main by its parameters. */
    int (*start)(int, char **, char **) = dlsym(program, "__main_argc_argv");
    if (!start) start = dlsym(program, "__main_void");
    if (!start) return PyErr_Format(PyExc_OSError, "%s has no main", words[0]);
    exit(start(count - 1, words + 1, environ));
}

static PyMethodDef methods[] = {
    {"gap", gap, METH_VARARGS, "gap(kind, what): record that the run met something the sandbox lacks."},
    {"bytecode", bytecode, METH_O, "bytecode(path): what the clean compiler made of a file, or None."},
    {"rewritten", rewritten, METH_O, "rewritten(path): what a clean pytest made of a file, or None."},
    {"file_type", file_type, METH_O, "file_type(path): its S_IFMT bits, or 0 if it is absent."},
    {"names_of_module", names_of_module, METH_VARARGS, "names_of_module(folder, stem, loaders): those that exist."},
    {"fork_call", fork_call, METH_O, "fork_call(function) -> pid: a copy of this process calls it and exits."},
    {"ask_tools", ask_tools, METH_VARARGS, "ask_tools(question) -> descriptor of the answer. Only a build may ask."},
    {"run_program", run_program, METH_VARARGS, "run_program(path, *argv): call a library's main, and exit."},
    {NULL},
};

PyMODINIT_FUNC PyInit__swegrade(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_swegrade", "The sandbox's own calls.", 0, methods};
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddFunctions(module, swegrade_stand_in_methods) < 0) Py_CLEAR(module);
    return module;
}
