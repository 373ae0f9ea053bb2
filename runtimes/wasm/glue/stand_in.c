/* Hides from the task's own code what its official, older Python lacks. _stand_in.py says what that is. */
#include "hooks.h"
#include "frameobject.h"

char swegrade_newer_name_slots[NEWER_NAME_SLOTS];

int swegrade_official_minor = PY_MINOR_VERSION;
/* From an attribute's name to the names of the modules and classes that lack it; "" stands for a whole module. */
static PyObject *newer_names;
/* From each of the task's files to its lines that depend on a version check, and so are exempt. */
static PyObject *restricted_files;

static int is_restricted(int depth) {
    if (!restricted_files) return 0;
    PyFrameObject *frame = PyThreadState_GetFrame(PyThreadState_Get());
    for (; frame && depth; depth--) Py_SETREF(frame, PyFrame_GetBack(frame));
    if (!frame) return 0;
    PyCodeObject *code = PyFrame_GetCode(frame);
    PyObject *exempt = PyDict_GetItem(restricted_files, code->co_filename);
    PyObject *line = exempt ? PyLong_FromLong(PyFrame_GetLineNumber(frame)) : NULL;
    int restricted = line && PySet_Contains(exempt, line) == 0;
    Py_XDECREF(line);
    Py_DECREF(code);
    Py_DECREF(frame);
    return restricted;
}

int swegrade_lacks(int minor) { return swegrade_official_minor < minor && is_restricted(0); }

static int is_among(PyObject *owners, const char *name) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(owners); i++)
        if (_PyUnicode_EqualToASCIIString(PyTuple_GET_ITEM(owners, i), name)) return 1;
    return 0;
}

/* A class counts under its module's name too, so that a task's own class of the same name is left alone. */
static int is_class_among(PyObject *owners, PyTypeObject *type) {
    if (!(type->tp_flags & Py_TPFLAGS_HEAPTYPE)) return is_among(owners, type->tp_name);
    PyObject *module = PyDict_GetItemString(type->tp_dict, "__module__");
    if (!module || !PyUnicode_Check(module) || !PyUnicode_IS_COMPACT_ASCII(module)) return 0;
    char name[128];
    snprintf(name, sizeof name, "%s.%s", (char *)PyUnicode_DATA(module), _PyType_Name(type));
    return is_among(owners, name);
}

static int is_newer(PyObject *owner, PyObject *name, PyObject *owners) {
    if (!owner) return is_among(owners, "");
    if (PyModule_Check(owner)) {
        PyObject *module = PyDict_GetItemString(PyModule_GetDict(owner), "__name__");
        return module && PyUnicode_CheckExact(module) && PySequence_Contains(owners, module) == 1;
    }
    PyObject *classes = (PyType_Check(owner) ? (PyTypeObject *)owner : Py_TYPE(owner))->tp_mro;
    for (Py_ssize_t i = 0; classes && i < PyTuple_GET_SIZE(classes); i++) {
        PyTypeObject *type = (PyTypeObject *)PyTuple_GET_ITEM(classes, i);
        if (PyDict_GetItem(type->tp_dict, name)) return is_class_among(owners, type);
    }
    return 0;
}

int swegrade_hides(PyObject *owner, PyObject *name) {
    PyObject *owners = PyDict_GetItem(newer_names, name);
    return owners && is_newer(owner, name, owners) && is_restricted(0);
}

PyObject *swegrade_no_attribute(PyObject *owner, PyObject *name) {
    PyObject *error = PyExc_AttributeError;
    if (PyModule_Check(owner)) return PyErr_Format(error, "module '%s' has no attribute '%U'", PyModule_GetName(owner), name);
    if (PyType_Check(owner))
        return PyErr_Format(error, "type object '%s' has no attribute '%U'", ((PyTypeObject *)owner)->tp_name, name);
    return PyErr_Format(error, "'%s' object has no attribute '%U'", Py_TYPE(owner)->tp_name, name);
}

static PyObject *stand_in(PyObject *module, PyObject *arguments) {
    PyObject *names, *files, *name, *owners;
    int minor;
    if (!PyArg_ParseTuple(arguments, "iO!O!:stand_in", &minor, &PyDict_Type, &names, &PyDict_Type, &files)) return NULL;
    for (Py_ssize_t at = 0; PyDict_Next(names, &at, &name, &owners);) {
        int valid = PyUnicode_CheckExact(name) && PyTuple_CheckExact(owners);
        for (Py_ssize_t i = 0; valid && i < PyTuple_GET_SIZE(owners); i++) valid = PyUnicode_Check(PyTuple_GET_ITEM(owners, i));
        if (!valid) return PyErr_Format(PyExc_TypeError, "expected a name and a tuple of names at %R", name);
    }
    if (!(names = PyDict_Copy(names))) return NULL;
    Py_XSETREF(newer_names, names);
    for (Py_ssize_t at = 0; PyDict_Next(names, &at, &name, NULL);)
        swegrade_newer_name_slots[PyObject_Hash(name) & (NEWER_NAME_SLOTS - 1)] = 1;
    Py_INCREF(files);
    Py_XSETREF(restricted_files, files);
    swegrade_official_minor = minor;
    Py_RETURN_NONE;
}

static PyObject *caller_lacks(PyObject *module, PyObject *arguments) {
    int minor, depth = 1;
    if (!PyArg_ParseTuple(arguments, "i|i:caller_lacks", &minor, &depth)) return NULL;
    return PyBool_FromLong(swegrade_official_minor < minor && is_restricted(depth));
}

static PyObject *get_official_minor(PyObject *module, PyObject *unused) { return PyLong_FromLong(swegrade_official_minor); }

PyMethodDef swegrade_stand_in_methods[] = {
    {"stand_in", stand_in, METH_VARARGS, "stand_in(minor, newer_names, restricted_files): begin to act as 3.minor."},
    {"caller_lacks", caller_lacks, METH_VARARGS, "caller_lacks(minor, depth=1): is the caller held to an older Python?"},
    {"official_minor", get_official_minor, METH_NOARGS, "The minor version being stood in for, or else our own."},
    {NULL},
};
