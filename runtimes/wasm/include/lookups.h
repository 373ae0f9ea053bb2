/* Makes a file's lookups of names follow the official Python. It is for the evaluation loop and the built-in functions,
   which look up what the running code asks for. Other C code looks up what it needs itself, and must get the truth. */
#pragma once

#define DIFFERS(owner, name) (PyUnicode_Check(name) && SWEGRADE_DIFFERS(owner, name))

static inline PyObject *official_attribute(PyObject *owner, PyObject *name) {
    return DIFFERS(owner, name) ? swegrade_attribute(owner, name) : PyObject_GetAttr(owner, name);
}

#if PY_MINOR_VERSION < 13
#define PyObject_GetOptionalAttr _PyObject_LookupAttr
#endif

static inline int official_optional_attribute(PyObject *owner, PyObject *name, PyObject **result) {
    if (!DIFFERS(owner, name)) return PyObject_GetOptionalAttr(owner, name, result);
    if ((*result = swegrade_attribute(owner, name))) return 1;
    return PyErr_ExceptionMatches(PyExc_AttributeError) ? (PyErr_Clear(), 0) : -1;
}

static inline PyObject *official_import(PyObject *name, PyObject *globals, PyObject *locals, PyObject *names, int level) {
    if (!level && swegrade_check_import(name) < 0) return NULL;
    return PyImport_ImportModuleLevelObject(name, globals, locals, names, level);
}

static inline PyObject *official_module(PyObject *name) {
    if (swegrade_check_import(name) == 0) return PyImport_GetModule(name);
    /* `from a import b` has its own words for a module that is not there. */
    if (PyErr_ExceptionMatches(PyExc_ImportError)) PyErr_Clear();
    return NULL;
}

#undef PyObject_GetOptionalAttr
#define PyObject_GetOptionalAttr official_optional_attribute
#define _PyObject_LookupAttr official_optional_attribute
#define PyObject_GetAttr official_attribute
#define PyImport_ImportModuleLevelObject official_import
#define PyImport_GetModule official_module
#define PyObject_Dir(owner) swegrade_visible_names(owner, PyObject_Dir(owner))

#define _PyObject_GetMethod(owner, name, method) \
    (SWEGRADE_DIFFERS(owner, name) ? (*(method) = swegrade_attribute(owner, name), 0) : _PyObject_GetMethod(owner, name, method))
#define _PyDict_LoadGlobal(globals, builtins, name) \
    _PyDict_LoadGlobal(globals, SWEGRADE_HIDES_BUILTIN(name) ? (globals) : (builtins), name)

/* A specialised instruction would not ask again, and None is nothing to specialise for. */
#define _Py_Specialize_LoadAttr(owner, at, name) _Py_Specialize_LoadAttr(SWEGRADE_DIFFERS(owner, name) ? Py_None : owner, at, name)
#define _Py_Specialize_LoadMethod(owner, at, name) \
    _Py_Specialize_LoadMethod(SWEGRADE_DIFFERS(owner, name) ? Py_None : owner, at, name)
#define _Py_Specialize_LoadGlobal(globals, builtins, at, name) \
    _Py_Specialize_LoadGlobal(SWEGRADE_HIDES_BUILTIN(name) ? Py_None : globals, builtins, at, name)
