/* See include/stand_in.h. This finds where the table applies, and /opt/swegrade/stand_in.py says what then happens. */
#include <fcntl.h>

#include "differences.h"
#include "project.h"

#if PY_MINOR_VERSION >= 13
#define _Py_IsFinalizing Py_IsFinalizing
#endif

int swegrade_official_minor = PY_MINOR_VERSION;
int swegrade_most_digits;

void swegrade_read_official_minor(void) {
    char text[16] = {0};
    int file = open("/etc/swegrade/official-python", O_RDONLY);
    if (read(file, text, sizeof text - 1) > 2) swegrade_official_minor = atoi(text + 2);
    close(file);
    const char *digits = getenv("PYTHONINTMAXSTRDIGITS");
    swegrade_most_digits = swegrade_official_minor < 7 ? 0 : digits && *digits ? atoi(digits) : 4300;
}

int swegrade_lacks(int minor) { return swegrade_official_minor < minor && project_is_running(); }

int swegrade_pattern_lacks(int minor) {
    Frame *frame = swegrade_official_minor < minor ? running_frame() : NULL;
    while (frame && !strcmp(ascii(code_of(frame)->co_filename), PREFIX "/lib/python" VERSION "/re.py")) frame = caller_of(frame);
    return frame && side_of_frame(frame) != LIBRARY;
}

int swegrade_syntax_of(PyObject *filename) {
    if (swegrade_official_minor == PY_MINOR_VERSION) return PY_MINOR_VERSION;
    enum Side side = side_of_file(filename);
    return (side == UNNAMED ? side_of_frame(running_frame()) : side) == PROJECT ? swegrade_official_minor : PY_MINOR_VERSION;
}

/* Calls a function of stand_in.py with a line of the table and `subject`. */
static PyObject *ask(const char *function, const Difference *difference, PyObject *subject) {
    static PyObject *functions;
    if (!functions) {
        PyObject *importer = PyImport_ImportModule("_frozen_importlib_external");
        functions = importer ? PyObject_CallMethod(importer, "_load_sandbox_file", "s", "stand_in.py") : NULL;
        Py_XDECREF(importer);
    }
    PyObject *callable = functions ? PyMapping_GetItemString(functions, function) : NULL;
    if (!callable) return NULL;
    const Difference *d = difference;
    PyObject *answer = PyObject_CallFunction(callable, "CsssO", d->kind, d->owner, d->name, d->detail, subject);
    Py_DECREF(callable);
    return answer;
}

static int check(const char *function, const Difference *difference, PyObject *subject) {
    PyObject *answer = ask(function, difference, subject);
    Py_XDECREF(answer);
    return answer ? 0 : -1;
}

static const Difference *applying(PyObject *owner, PyObject *name) {
    const Difference *difference = difference_of_attribute(owner, name);
    return difference && project_is_running() && !_Py_IsFinalizing() ? difference : NULL;
}

int swegrade_attribute_differs(PyObject *owner, PyObject *name) { return applying(owner, name) != NULL; }

PyObject *swegrade_attribute(PyObject *owner, PyObject *name) {
    return ask("attribute", difference_of_attribute(owner, name), owner);
}

int swegrade_hides_attribute(PyObject *owner, PyObject *name) {
    const Difference *difference = applying(owner, name);
    return difference && difference->kind == ADDED;
}

int swegrade_hides_builtin(PyObject *name) {
    for (const Difference *each = NULL; (each = next_difference(each, PyUnicode_Type.tp_hash(name)));) {
        if (each->kind != ADDED || strcmp(each->owner, "builtins") || !project_is_running()) continue;
        /* The project may have put its own there. */
        PyObject *value = PyDict_GetItem(PyEval_GetBuiltins(), name);
        return value && !PyFunction_Check(value);
    }
    return 0;
}

/* `import a.b` imports both. */
static int check_import(PyObject *name, Frame *importer) {
    const char *text = ascii(name);
    for (size_t length = 1; text[length - 1]; length++) {
        const Difference *difference = text[length] && text[length] != '.' ? NULL : difference_of_module(text, length);
        if (difference && importer && side_of_frame(importer) == PROJECT) return check("check_import", difference, Py_None);
    }
    return 0;
}

int swegrade_check_import(PyObject *name) { return check_import(name, running_frame()); }

/* Whether the project gave this keyword, perhaps to a function of the library that passes its **keywords on. */
static int is_projects_keyword(PyObject *keyword) {
    Frame *frame = running_frame();
    for (; frame && side_of_file(code_of(frame)->co_filename) == LIBRARY; frame = caller_of(frame)) {
        PyCodeObject *code = code_of(frame);
        if (!(code->co_flags & CO_VARKEYWORDS)) return 0;
        for (int i = 0; i < code->co_argcount + code->co_kwonlyargcount; i++)
            if (!PyUnicode_Compare(PyTuple_GET_ITEM(names_of_locals(code), i), keyword)) return 0;
    }
    return frame && side_of_frame(frame) == PROJECT;
}

static int is_named(PyObject *callable, const char *name) {
    if (PyMethod_Check(callable)) callable = PyMethod_GET_FUNCTION(callable);
    if (PyFunction_Check(callable)) return !strcmp(ascii(((PyFunctionObject *)callable)->func_name), name);
    if (PyCFunction_Check(callable)) return !strcmp(((PyCFunctionObject *)callable)->m_ml->ml_name, name);
    if (Py_IS_TYPE(callable, &PyMethodDescr_Type)) return !strcmp(ascii(PyDescr_NAME(callable)), name);
    PyObject *classes = PyType_Check(callable) ? ((PyTypeObject *)callable)->tp_mro : NULL;
    for (Py_ssize_t i = 0; classes && i < PyTuple_GET_SIZE(classes); i++)
        if (!strcmp(_PyType_Name((PyTypeObject *)PyTuple_GET_ITEM(classes, i)), name)) return 1;
    return 0;
}

static int check_keyword(PyObject *callable, PyObject *keyword, int is_spread) {
    if (!PyUnicode_Check(keyword) || !SWEGRADE_MAY_DIFFER(keyword)) return 0;
    for (const Difference *each = NULL; (each = next_difference(each, PyUnicode_Type.tp_hash(keyword)));) {
        if ((each->kind != ADDED_KEYWORD && each->kind != REMOVED_KEYWORD) || !is_named(callable, each->owner)) continue;
        int applies = !_Py_IsFinalizing() && (is_spread ? is_projects_keyword(keyword) : project_is_running());
        if (applies && check("check_keyword", each, callable) < 0) return -1;
    }
    return 0;
}

int swegrade_check_keywords(PyObject *callable, PyObject *keywords) {
    PyObject *keyword;
    for (Py_ssize_t i = 0; PyTuple_CheckExact(keywords) && i < PyTuple_GET_SIZE(keywords); i++)
        if (check_keyword(callable, PyTuple_GET_ITEM(keywords, i), 0) < 0) return -1;
    for (Py_ssize_t at = 0; PyDict_CheckExact(keywords) && PyDict_Next(keywords, &at, &keyword, NULL);)
        if (check_keyword(callable, keyword, 1) < 0) return -1;
    return 0;
}

/* Set when the table is read. */
static PyObject *subscript_name, *or_name, *reflected_or_name, *in_place_or_name;

int swegrade_subscript(PyObject *type, PyObject **result) {
    const Difference *difference = subscript_name ? applying(type, subscript_name) : NULL;
    if (difference) *result = difference->kind == ADDED ? NULL : (Py_INCREF(type), type);
    if (difference && !*result) PyErr_Format(PyExc_TypeError, "'%s' object is not subscriptable", Py_TYPE(type)->tp_name);
    return difference != NULL;
}

int swegrade_union(PyObject *left, PyObject *right, int in_place, PyObject **result) {
    if (!or_name || PyLong_CheckExact(left) || PyType_Check(left) || PyType_Check(right)) return 0;
    if (in_place && !SWEGRADE_HIDES(left, in_place_or_name)) return 0;
    int is_hidden[] = {SWEGRADE_HIDES(left, or_name), SWEGRADE_HIDES(right, reflected_or_name)};
    if (!is_hidden[0] && !is_hidden[1]) return in_place && (*result = PyNumber_Or(left, right), 1);
    for (int i = 0; i < 2; i++) {
        PyNumberMethods *methods = Py_TYPE(i ? right : left)->tp_as_number;
        if (is_hidden[i] || !methods || !methods->nb_or) continue;
        if ((*result = methods->nb_or(left, right)) != Py_NotImplemented) return 1;
        Py_DECREF(*result);
    }
    *result = PyErr_Format(PyExc_TypeError, "unsupported operand type(s) for %s: '%s' and '%s'", in_place ? "|=" : "|",
                           Py_TYPE(left)->tp_name, Py_TYPE(right)->tp_name);
    return 1;
}

PyObject *swegrade_visible_names(PyObject *owner, PyObject *names) {
    for (Py_ssize_t i = owner && names && PyList_Check(names) ? PyList_GET_SIZE(names) : 0; i--;) {
        PyObject *name = PyList_GET_ITEM(names, i);
        if (PyUnicode_Check(name) && SWEGRADE_HIDES(owner, name) && PySequence_DelItem(names, i) < 0) return Py_DECREF(names), NULL;
    }
    return names;
}

static PyObject *stand_in(PyObject *module, PyObject *unused) {
    char path[64];
    snprintf(path, sizeof path, "/opt/swegrade/differences/3.%d.txt", swegrade_official_minor);
    if (read_differences(path) < 0) return NULL;
    PyObject **names[] = {&subscript_name, &reflected_or_name, &in_place_or_name, &or_name};
    const char *texts[] = {"__class_getitem__", "__ror__", "__ior__", "__or__"};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(names); i++)
        if (!(*names[i] = PyUnicode_InternFromString(texts[i]))) return NULL;
    Py_RETURN_NONE;
}

static Frame *frame_at(int depth) {
    Frame *frame = running_frame();
    while (frame && depth--) frame = caller_of(frame);
    return frame;
}

static PyObject *caller_lacks(PyObject *module, PyObject *arguments) {
    int minor, depth = 1;
    if (!PyArg_ParseTuple(arguments, "i|i:caller_lacks", &minor, &depth)) return NULL;
    Frame *frame = swegrade_official_minor < minor ? frame_at(depth) : NULL;
    return PyBool_FromLong(frame && side_of_frame(frame) == PROJECT);
}

static PyObject *check_callers_import(PyObject *module, PyObject *name) {
    return check_import(name, frame_at(1)) < 0 ? NULL : Py_BuildValue("");
}

static PyObject *was_removed(PyObject *module, PyObject *name) {
    const Difference *difference = difference_of_module(ascii(name), strlen(ascii(name)));
    return PyBool_FromLong(difference && difference->kind == REMOVED);
}

static PyObject *get_official_minor(PyObject *module, PyObject *unused) { return PyLong_FromLong(swegrade_official_minor); }

static PyObject *like(PyObject *module, PyObject *arguments) {
    PyObject *model, *items;
    if (!PyArg_ParseTuple(arguments, "O!O!:like", &PyTuple_Type, &model, &PyTuple_Type, &items)) return NULL;
    if (strcmp(Py_TYPE(model)->tp_name, "sys.version_info") || Py_TYPE(model)->tp_flags & Py_TPFLAGS_HEAPTYPE
        || PyTuple_GET_SIZE(items) != PyTuple_GET_SIZE(model))
        return PyErr_Format(PyExc_TypeError, "expected sys.version_info and as many items");
    PyObject *made = PyStructSequence_New(Py_TYPE(model));
    for (Py_ssize_t i = 0; made && i < PyTuple_GET_SIZE(items); i++) PyStructSequence_SetItem(made, i, PySequence_GetItem(items, i));
    return made;
}

PyMethodDef swegrade_stand_in_methods[] = {
    {"stand_in", stand_in, METH_NOARGS, "Begin to follow the table of differences from the official Python."},
    {"caller_lacks", caller_lacks, METH_VARARGS, "caller_lacks(minor, depth=1): is the caller held to an older Python?"},
    {"check_import", check_callers_import, METH_O, "Raise if the caller's official Python has no module of this name."},
    {"was_removed", was_removed, METH_O, "Whether only the official Python has a module of this name."},
    {"official_minor", get_official_minor, METH_NOARGS, "The minor version being stood in for, or else our own."},
    {"version_like", like, METH_VARARGS, "version_like(sys.version_info, items): another of its kind."},
    {NULL},
};
