/* Attributes in Python 3.9, which has no specialised instructions. Its own lookup is six calls deep, two of them through
   pointers, which are dear in wasm. These answer the usual cases from the types' cache, and leave the rest to it.
   Objects/typeobject.c includes this. */
#include "Objects/dict-common.h"

/* Neither a value nor its absence: finding out could run code. */
#define UNKNOWN ((PyObject *)1)
#define INLINE static inline __attribute__((always_inline))

INLINE PyObject *cached_in_class(PyTypeObject *type, PyObject *name) {
    struct method_cache_entry *entry = &method_cache[MCACHE_HASH_METHOD(type, name)];
    int is_current = type->tp_flags & Py_TPFLAGS_VALID_VERSION_TAG && entry->version == type->tp_version_tag;
    return is_current && entry->name == name ? entry->value : UNKNOWN;
}

/* `name` has been hashed, since it is in the types' cache. */
INLINE PyObject *own_value(PyObject *owner, PyObject *name) {
    Py_ssize_t offset = Py_TYPE(owner)->tp_dictoffset;
    if (offset <= 0) return offset ? UNKNOWN : NULL;
    PyDictObject *dict = *(PyDictObject **)((char *)owner + offset);
    if (!dict) return NULL;
    PyDictKeysObject *keys = dict->ma_keys;
    size_t size = keys->dk_size, hash = ((PyASCIIObject *)name)->hash;
    if (size > 0xffff) return UNKNOWN;
    PyDictKeyEntry *entries = (PyDictKeyEntry *)(keys->dk_indices + (size > 0xff ? 2 * size : size));
    for (size_t slot = hash, perturb = hash;; slot = slot * 5 + (perturb >>= 5) + 1) {
        slot &= size - 1;
        Py_ssize_t index = size > 0xff ? ((int16_t *)keys->dk_indices)[slot] : ((int8_t *)keys->dk_indices)[slot];
        if (index == DKIX_EMPTY) return NULL;
        if (index < 0) continue;
        if (entries[index].me_key == name) return dict->ma_values ? dict->ma_values[index] : entries[index].me_value;
        if (entries[index].me_hash == hash) return UNKNOWN;
    }
}

/* One of a class's `__slots__`. */
INLINE PyObject *slot_value(PyObject *owner, PyMemberDescrObject *slot) {
    if (slot->d_member->type != T_OBJECT_EX || slot->d_member->flags) return UNKNOWN;
    for (PyTypeObject *type = Py_TYPE(owner); type; type = type->tp_base)
        if (type == PyDescr_TYPE(slot)) return *(PyObject **)((char *)owner + slot->d_member->offset);
    return UNKNOWN;
}

INLINE PyObject *instance_value(PyObject *owner, PyObject *name, PyObject *inherited) {
    descrgetfunc get = inherited ? Py_TYPE(inherited)->tp_descr_get : NULL;
    if (get && Py_TYPE(inherited)->tp_descr_set)
        return Py_IS_TYPE(inherited, &PyMemberDescr_Type) ? slot_value(owner, (PyMemberDescrObject *)inherited) : UNKNOWN;
    PyObject *own = own_value(owner, name);
    return own ? own : get ? UNKNOWN : inherited;
}

INLINE PyObject *class_value(PyTypeObject *owner, PyObject *name) {
    PyObject *value = cached_in_class(owner, name);
    return value > UNKNOWN && (!Py_TYPE(value)->tp_descr_get || PyFunction_Check(value)) ? value : UNKNOWN;
}

/* Whether the class differs from `object` at most in what it does about a name that is not found. */
INLINE int looks_up_plainly(PyTypeObject *type) {
    if (type->tp_getattro == PyObject_GenericGetAttr || type == &PyModule_Type) return 1;
    PyObject *name = PyId___getattribute__.object;
    PyObject *hook = name && type->tp_getattro == slot_tp_getattr_hook ? cached_in_class(type, name) : NULL;
    return hook > UNKNOWN && Py_IS_TYPE(hook, &PyWrapperDescr_Type)
        && ((PyWrapperDescrObject *)hook)->d_wrapped == (void *)PyObject_GenericGetAttr;
}

/* As PyObject_GetAttr. */
PyObject *shortcut_attribute(PyObject *owner, PyObject *name) {
    PyTypeObject *type = Py_TYPE(owner);
    PyObject *inherited = cached_in_class(type, name), *value = UNKNOWN;
    if (inherited == UNKNOWN) return PyObject_GetAttr(owner, name);
    if (looks_up_plainly(type)) value = instance_value(owner, name, inherited);
    else if (!inherited && type->tp_getattro == (getattrofunc)type_getattro) value = class_value((PyTypeObject *)owner, name);
    if (value > UNKNOWN) return Py_INCREF(value), value;

    PyTypeObject *kind = inherited && type->tp_getattro == PyObject_GenericGetAttr ? Py_TYPE(inherited) : NULL;
    if (!kind || !kind->tp_descr_get || !kind->tp_descr_set) return PyObject_GetAttr(owner, name);
    Py_INCREF(inherited);
    value = kind->tp_descr_get(inherited, owner, (PyObject *)type);
    Py_DECREF(inherited);
    return value;
}

/* The function that `owner.name` would bind to `owner`, as a new reference, or else NULL. */
PyObject *shortcut_method(PyObject *owner, PyObject *name) {
    PyTypeObject *type = Py_TYPE(owner);
    PyObject *method = type->tp_getattro == PyObject_GenericGetAttr ? cached_in_class(type, name) : NULL;
    if (method <= UNKNOWN || !(Py_TYPE(method)->tp_flags & Py_TPFLAGS_METHOD_DESCRIPTOR) || own_value(owner, name)) return NULL;
    return Py_INCREF(method), method;
}
