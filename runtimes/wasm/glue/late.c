/* See include/late.h. */
#include "frames.h"

#if PY_MINOR_VERSION == 9
#include <stddef.h>

#include "marshal.h"
#include "pycore_interp.h"

#define FOR_EACH(item, tuple) \
    for (PyObject **item = ((PyTupleObject *)(tuple))->ob_item, **end = item + PyTuple_GET_SIZE(tuple); item < end; item++)
#define SWAP(one, other, field) \
    do { __auto_type kept = one->field; one->field = other->field, other->field = kept; } while (0)

/* Code objects are numbered as they come in the file. Gives the next number. */
static unsigned mark(PyCodeObject *code, PyObject *module, unsigned file, unsigned number) {
    code->co_unsettled = LATE_BODY | LATE_LINES, code->co_module = module, code->co_file = file, code->co_number = number++;
    /* Whether it has cells depends on its body. */
    code->co_flags &= ~CO_NOFREE;
    FOR_EACH(constant, code->co_consts)
        if (PyCode_Check(*constant)) number = mark((PyCodeObject *)*constant, module, file, number);
    return number;
}

void late_mark(PyObject *module, unsigned file) {
    /* It is never freed, and the kernel bounds how often a file is marked. */
    Py_INCREF(module);
    mark((PyCodeObject *)module, module, file, 0);
}

static PyCodeObject *numbered(PyObject *value, long *left) {
    if (!PyCode_Check(value)) return NULL;
    PyCodeObject *found = (*left)-- ? NULL : (PyCodeObject *)value;
    FOR_EACH(constant, ((PyCodeObject *)value)->co_consts)
        if (!found) found = numbered(*constant, left);
    return found;
}

static void *needed(void *object) {
    if (!object) Py_FatalError("out of memory while switching to patched code");
    return object;
}

/* The compiler makes one object of a module's equal constants, which `is` can tell. The first to be met is kept. */
static void merge_constants(PyObject *tuple, PyObject *known, int replaces) {
    FOR_EACH(constant, tuple) {
        if (PyCode_Check(*constant)) {
            merge_constants(((PyCodeObject *)*constant)->co_consts, known, replaces);
            continue;
        }
        PyObject *key = needed(_PyCode_ConstantKey(*constant)), *first = needed(PyDict_SetDefault(known, key, *constant));
        Py_DECREF(key);
        if (replaces && first != *constant) {
            Py_INCREF(first);
            Py_SETREF(*constant, first);
        } else if (PyTuple_CheckExact(*constant)) {
            merge_constants(*constant, known, replaces);
        }
    }
}

/* `code` has never been entered, so no frame or cache depends on its body. */
static void take_body(PyCodeObject *code, PyObject *payload, long number) {
    PyObject *read = needed(PyMarshal_ReadObjectFromString(PyBytes_AS_STRING(payload), PyBytes_GET_SIZE(payload)));
    PyCodeObject *patched = needed(numbered(PyTuple_Check(read) ? PyTuple_GET_ITEM(read, 0) : read, &number));
    PyObject *known = needed(PyDict_New());
    merge_constants(((PyCodeObject *)code->co_module)->co_consts, known, 0);
    merge_constants(patched->co_consts, known, 1);
    swegrade_rename_code((PyObject *)patched, code->co_filename);
    SWAP(code, patched, co_code);
    SWAP(code, patched, co_consts);
    SWAP(code, patched, co_names);
    SWAP(code, patched, co_varnames);
    SWAP(code, patched, co_cellvars);
    SWAP(code, patched, co_cell2arg);
    SWAP(code, patched, co_lnotab);
    SWAP(code, patched, co_nlocals);
    SWAP(code, patched, co_stacksize);
    SWAP(code, patched, co_firstlineno);
    witness_switched(code);
    code->co_unsettled = 0;
    Py_DECREF(known);
    Py_DECREF(read);
}

/* No Python code may run meanwhile, nor may this fail where plain loading would not. */
static void switch_body(PyCodeObject *code, PyObject *payload, long number) {
    PyThreadState *thread = PyThreadState_Get();
    int was_collecting = thread->interp->gc.collecting, depth = thread->recursion_depth, overflowed = thread->overflowed;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    thread->interp->gc.collecting = 1, thread->recursion_depth = 0;
    take_body(code, payload, number);
    thread->interp->gc.collecting = was_collecting, thread->recursion_depth = depth, thread->overflowed = overflowed;
    PyErr_Restore(type, value, traceback);
}

/* The patched form of a part, as a number and some bytes, or NULL if the patch leaves it as it is. */
static PyObject *ask(PyCodeObject *code, int part, long *number) {
    long reply[2];
    if (!__wasm_syscall(SANDBOX_SETTLE, code->co_file, code->co_number, part, (long)reply, 0, 0)) return NULL;
    PyObject *bytes = needed(PyBytes_FromStringAndSize(NULL, reply[1]));
    __wasm_syscall(SANDBOX_SETTLE, code->co_file, code->co_number, part, (long)reply, (long)PyBytes_AS_STRING(bytes), 0);
    *number = reply[0];
    return bytes;
}

void late_settle(PyCodeObject *code, int parts) {
    long number;
    if (code->co_unsettled & parts & LATE_BODY) {
        PyObject *payload = ask(code, LATE_BODY, &number);
        if (payload) switch_body(code, payload, number);
        Py_XDECREF(payload);
        code->co_unsettled &= ~LATE_BODY;
        if (!PyTuple_GET_SIZE(code->co_cellvars) && !PyTuple_GET_SIZE(code->co_freevars)) code->co_flags |= CO_NOFREE;
    }
    if (code->co_unsettled & parts & LATE_LINES) {
        PyObject *lines = ask(code, LATE_LINES, &number);
        /* The old table is not freed, as tracemalloc asks for lines while it holds the lock that freeing takes. */
        if (lines) code->co_lnotab = lines, code->co_firstlineno = number;
        code->co_unsettled &= ~LATE_LINES;
    }
}

void late_read(PyObject *object, Py_ssize_t offset) {
    if (PyTraceBack_Check(object)) {
        PyTracebackObject *entry = (PyTracebackObject *)object;
        if (offset == offsetof(PyTracebackObject, tb_lineno) && entry->tb_lineno == LATE_UNKNOWN_LINE && entry->tb_frame)
            entry->tb_lineno = PyCode_Addr2Line(entry->tb_frame->f_code, entry->tb_lasti);
    } else if (offset == offsetof(PyCodeObject, co_firstlineno) || offset == offsetof(PyCodeObject, co_lnotab)) {
        LATE_SETTLE(object, LATE_LINES);
    } else if (offset != offsetof(PyCodeObject, co_name) && offset != offsetof(PyCodeObject, co_filename)) {
        LATE_SETTLE(object, LATE_BODY);
    }
}
#endif
