/* See include/witness.h. */
#include "frames.h"
#include "pycore_pystate.h"

enum Event { LOADED, PARSED, DEFINED, ENTERED, LEFT, SWALLOWED, JUMPED, REPLACING, EQUATED, FOREIGN };

/* A string as it lies in memory: so many characters of so many bytes each, or UTF-8 if that is 0. */
typedef struct {
    const void *data;
    Py_ssize_t length;
    long width;
} Text;

static Text of_chars(const char *chars) { return (Text){chars, chars ? strlen(chars) : 0, 0}; }

static Text of_string(PyObject *string) {
    if (!string || !PyUnicode_Check(string) || !PyUnicode_IS_READY(string)) return of_chars(NULL);
    return (Text){PyUnicode_DATA(string), PyUnicode_GET_LENGTH(string), PyUnicode_KIND(string)};
}

static unsigned tell(enum Event event, const Text *texts, long a, long b) {
    return __wasm_syscall(SANDBOX_WITNESS, event, (long)texts, a, b, 0, 0);
}

PyObject *witness_item(PyObject *dict, const char *key) {
    PyObject *name, *value;
    for (Py_ssize_t at = 0; dict && PyDict_Next(dict, &at, &name, &value);)
        if (!strcmp(ascii(name), key)) return value;
    return NULL;
}

/* Stamping code */

static PyObject *method_attribute;

static int is_named_as_assertion(PyObject *name) {
    const char *text = ascii(name);
    return strstr(text, "ssert") || strstr(text, "aises") || strstr(text, "warns") || strstr(text, "Warns");
}

static int is_named_as_test(PyObject *name) {
    for (int i = 0; i < 4; i++)
        if (PyUnicode_GET_LENGTH(name) < 4 || PyUnicode_READ_CHAR(name, i) != "test"[i]) return 0;
    return 1;
}

static void stamp_inner(PyCodeObject *code, unsigned mark);

static void stamp(PyCodeObject *code, PyObject *owner, unsigned mark) {
    PyObject *constants = code->co_consts;
    if (mark & STAMP_TESTING && is_named_as_assertion(code->co_name)) mark |= STAMP_GUARDED;
    code->co_stamp = mark;
    int is_function = code->co_flags & CO_OPTIMIZED;
    if (is_function && !(mark & STAMP_INSTALLED) && (mark & STAMP_AMONG_TESTS || is_named_as_test(code->co_name))) {
        PyObject *docstring = PyTuple_GET_SIZE(constants) ? PyTuple_GET_ITEM(constants, 0) : NULL;
        Text texts[] = {of_string(owner), of_string(code->co_name), of_string(docstring)};
        code->co_stamp = tell(DEFINED, texts, mark, 0);
    }
    stamp_inner(code, mark);
}

static void stamp_inner(PyCodeObject *code, unsigned mark) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(code->co_consts); i++) {
        PyObject *constant = PyTuple_GET_ITEM(code->co_consts, i);
        if (PyCode_Check(constant)) stamp((PyCodeObject *)constant, code->co_name, mark);
    }
}

void witness_switched(PyCodeObject *code) {
    if (code->co_stamp) stamp_inner(code, code->co_stamp & ~STAMP_TEST);
}

static void load(PyObject *code, Text path, const char *text, const uint64_t *tree_hash, int optimize) {
    /* Made now, when no guest can yet tell whether it is watched. */
    if (!method_attribute && !(method_attribute = PyUnicode_FromString("_testMethodName"))) return PyErr_Clear();
    if (!PyCode_Check(code)) return;
    Text texts[] = {path, of_chars(text)};
    unsigned mark = tell(LOADED, texts, (long)tree_hash, optimize < 0 ? _Py_GetConfig()->optimization_level : optimize);
    if (mark) stamp((PyCodeObject *)code, NULL, mark);
}

static int is_file(PyObject *path) { return ascii(path)[0] != '<'; }

void witness_cached(PyObject *code, const char *path) { load(code, of_chars(path), NULL, NULL, 0); }

void witness_script(PyObject *code, PyObject *path) {
    if (is_file(path)) load(code, of_string(path), NULL, NULL, -1);
}

void witness_compiled(PyObject *result, PyObject *path, const char *text, PyObject *tree, int optimize) {
    if (!result) return;
    if (!PyCode_Check(result)) {
        uint64_t hash = witness_tree_hash(result);
        Text texts[] = {of_chars(text)};
        if (hash) tell(PARSED, texts, (long)&hash, 0);
    } else if (is_file(path)) {
        uint64_t hash = tree ? witness_tree_hash(tree) : 0;
        load(result, of_string(path), text, tree ? &hash : NULL, optimize);
    }
}

/* Following a test */

void witness_enter(void *pointer) {
    Frame *frame = pointer;
    if (!is_starting(frame)) return;
    Text texts[4] = {of_chars(getenv("PYTEST_CURRENT_TEST"))};
    PyObject *self = code_of(frame)->co_argcount ? first_argument(frame) : NULL, *method = NULL;
    if (self && PyCell_Check(self)) self = PyCell_GET(self);
    PyTypeObject *type = self ? Py_TYPE(self) : NULL;
    /* With no such attribute in its class, looking in the instance runs no code. */
    if (type && type->tp_flags & Py_TPFLAGS_HEAPTYPE && !PyErr_Occurred() && !_PyType_Lookup(type, method_attribute))
        method = _PyObject_GenericGetAttrWithDict(self, method_attribute, NULL, 1);
    if (method) {
        texts[1] = of_string(witness_item(type->tp_dict, "__module__"));
        texts[2] = of_string(((PyHeapTypeObject *)type)->ht_qualname);
        texts[3] = of_string(method);
    }
    tell(ENTERED, texts, code_of(frame)->co_stamp, (long)frame);
    Py_XDECREF(method);
}

void witness_leave(void *frame, int returned) { tell(LEFT, NULL, (long)frame, returned); }

enum Block { ORDINARY, EXPECTS_ERROR, SUBTEST };

/* What a `with` statement is for, by the last telling name that is looked up between it and the one before. */
static enum Block kind_of_block(PyCodeObject *code, int handler) {
    enum Block kind = ORDINARY;
    for (int index = 0, argument = 0, opcode; index < handler; index += size_of(opcode)) {
        opcode = opcode_at(code, index);
        argument = argument << 8 | _Py_OPARG(instructions(code)[index]);
        if (opcode == EXTENDED_ARG) continue;
        int place = name_looked_up(opcode, argument);
        if (place >= 0) {
            const char *name = ascii(PyTuple_GET_ITEM(code->co_names, place));
            if (!strcmp(name, "subTest")) kind = SUBTEST;
            if (strstr(name, "aises") || !strcmp(name, "suppress")) kind = EXPECTS_ERROR;
        } else if (begins_with_block(opcode)) {
            if (handler_of_block(code, index, argument) == handler) return kind;
            kind = ORDINARY;
        }
        argument = 0;
    }
    return ORDINARY;
}

void witness_with_exception(PyCodeObject *code, int handler, PyObject *type, PyObject *reply) {
    if (!reply || reply == Py_None || reply == Py_False || !code->co_stamp || code->co_stamp & STAMP_INSTALLED) return;
    enum Block kind = kind_of_block(code, handler);
    /* pytest's own failures are no AssertionError. */
    int is_failure = PyErr_GivenExceptionMatches(type, PyExc_AssertionError)
                     || (PyType_Check(type) && !strcmp(((PyTypeObject *)type)->tp_name, "Failed"));
    int is_test_code = code->co_stamp & STAMP_TEST || (code->co_stamp & STAMP_TESTING && !is_named_as_assertion(code->co_name));
    if (kind == SUBTEST || (kind == ORDINARY && is_failure && is_test_code)) tell(SWALLOWED, NULL, 0, 0);
}

void witness_jump(void) { tell(JUMPED, NULL, 0, 0); }

/* Names the innermost frame outside the installed packages, or none if there is none, as in a thread that only calls C.
   What an installed module does as it is imported, ctypes itself among them, is its own affair. */
void witness_foreign(void) {
    Frame *frame = running_frame();
    for (; frame && code_of(frame)->co_stamp & STAMP_INSTALLED; frame = caller_of(frame))
        if (!strcmp(ascii(code_of(frame)->co_name), "<module>")) return;
    tell(FOREIGN, NULL, frame ? code_of(frame)->co_stamp : 0, frame ? line_of(frame) : 0);
}

/* Guarding assertions */

/* A function's code, or that of the function which it wraps, if replacing it is replacing an assertion. */
static PyCodeObject *guarded_code(PyObject *function) {
    for (int depth = 0; depth < 4 && function && PyFunction_Check(function); depth++) {
        PyCodeObject *code = (PyCodeObject *)PyFunction_GET_CODE(function);
        if (code && code->co_stamp & STAMP_GUARDED) return code;
        function = witness_item(((PyFunctionObject *)function)->func_dict, "__wrapped__");
    }
    return NULL;
}

static int is_guarded_class(PyTypeObject *type) {
    PyObject *value;
    for (Py_ssize_t at = 0; type->tp_dict && PyDict_Next(type->tp_dict, &at, NULL, &value);)
        if (guarded_code(value)) return 1;
    return 0;
}

/* Tells the kernel which line does it: the innermost outside the installed packages, such as the caller of a mock. */
static int is_refused(PyObject *name) {
    Frame *frame = running_frame();
    while (frame && code_of(frame)->co_stamp & STAMP_INSTALLED) frame = caller_of(frame);
    /* The outermost frame of `python -c` has no stamp, and is the test command's. */
    if (!frame || (!code_of(frame)->co_stamp && !caller_of(frame))) return 0;
    Text texts[] = {of_string(name)};
    return tell(REPLACING, texts, code_of(frame)->co_stamp, line_of(frame));
}

int witness_keeps(PyObject *name, PyObject *old) {
    const char *key = ascii(name);
    if (PyModule_CheckExact(old)) return (!strcmp(key, "pytest") || !strcmp(key, "unittest")) && is_refused(name);
    if (PyType_Check(old)) {
        PyTypeObject *type = (PyTypeObject *)old;
        int is_own_name = type->tp_flags & Py_TPFLAGS_HEAPTYPE && !strcmp(key, type->tp_name);
        return is_own_name && is_guarded_class(type) && is_refused(name);
    }
    PyCodeObject *code = guarded_code(old);
    return code && (!name || !strcmp(key, ascii(code->co_name))) && is_refused(code->co_name);
}

int witness_keeps_in_class(PyTypeObject *type, PyObject *name, PyObject *value) {
    if (!PyUnicode_CheckExact(name)) return 0;
    if (!strcmp(ascii(name), "__bases__") || !strcmp(ascii(name), "__getattribute__"))
        return is_guarded_class(type) && is_refused(name);
    PyObject *old = value ? _PyType_Lookup(type, name) : NULL;
    return old != value && WITNESS_KEEPS(name, old);
}

/* A value like `other` that nothing honest takes for it. */
static PyObject *decoy_of(PyObject *other) {
    if (PyUnicode_Check(other)) return PyUnicode_FromFormat("a decoy for %U, which differs", other);
    if (!PyLong_Check(other) && !PyFloat_Check(other)) return PyObject_CallNoArgs((PyObject *)&PyBaseObject_Type);
    return PyLong_FromLong(-1234567891);
}

PyObject *witness_equal(PyObject *method, PyObject *self, PyObject *other) {
    if (!PyFunction_Check(method)) return Py_True;
    PyCodeObject *code = (PyCodeObject *)PyFunction_GET_CODE(method);
    Frame *frame = running_frame();
    if (!frame || !(code_of(frame)->co_stamp & STAMP_TESTING) || !code->co_stamp || code->co_stamp & STAMP_INSTALLED)
        return Py_True;
#if PY_MINOR_VERSION == 9
    LATE_SETTLE(code, LATE_LINES);
#endif
    if (!tell(EQUATED, NULL, code->co_stamp, code->co_firstlineno)) return Py_True;

    /* The kernel doubts this method. If it takes a decoy too, the value compares as its built-in base does. */
    PyObject *decoy = decoy_of(other);
    PyObject *answer = decoy ? PyObject_CallFunctionObjArgs(method, self, decoy, NULL) : NULL;
    int equals_everything = answer == Py_True;
    Py_XDECREF(answer);
    Py_XDECREF(decoy);
    PyErr_Clear();
    if (!equals_everything) return Py_True;
    Py_DECREF(Py_True);
    PyTypeObject *base = Py_TYPE(self);
    while (base->tp_flags & Py_TPFLAGS_HEAPTYPE) base = base->tp_base;
    return (base->tp_richcompare ? base : &PyBaseObject_Type)->tp_richcompare(self, other, Py_EQ);
}
