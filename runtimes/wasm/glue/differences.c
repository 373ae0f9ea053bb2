/* See differences.h. Every process reads the table, so it makes no Python objects. */
#include "differences.h"

#include <sys/stat.h>

#include "project.h"
#include "pycore_pyhash.h"

enum { MEMOS = 4096 };

unsigned short swegrade_buckets[DIFFERENCE_BUCKETS];
/* The first is not used, so that 0 can end a chain. */
static Difference *differences;

#define BUCKET(hash) swegrade_buckets[(hash) & (DIFFERENCE_BUCKETS - 1)]

static char *read_text(const char *path) {
    struct stat status;
    FILE *file = fopen(path, "re");
    char *text = file && !fstat(fileno(file), &status) ? calloc(1, status.st_size + 1) : NULL;
    if (text && fread(text, 1, status.st_size, file) != status.st_size) text = NULL;
    if (!text) PyErr_SetFromErrnoWithFilename(PyExc_OSError, path);
    if (file) fclose(file);
    return text;
}

int read_differences(const char *path) {
    if (differences) return 0;
    char *text = read_text(path), *line;
    if (!text) return -1;
    size_t count = 2;
    for (const char *end = text; (end = strchr(end, '\n')); end++) count++;
    if (count > USHRT_MAX || !(differences = calloc(count, sizeof *differences))) return PyErr_NoMemory(), -1;
    for (count = 1; (line = strsep(&text, "\n"));) {
        const char *kind = strsep(&line, " "), *owner = strsep(&line, " "), *name = strsep(&line, " ");
        if (!name || *kind == '#') continue;
        Py_hash_t hash = _Py_HashBytes(name, strlen(name));
        differences[count] = (Difference){*kind, BUCKET(hash), hash, owner, name, line ? line : ""};
        BUCKET(hash) = count++;
    }
    /* A string that has not been hashed yet could be any name. */
    if (!BUCKET(-1)) BUCKET(-1) = count;
    return 0;
}

const Difference *next_difference(const Difference *previous, Py_hash_t hash) {
    int place = previous ? previous->next : BUCKET(hash);
    while (place && differences[place].hash != hash) place = differences[place].next;
    return place ? &differences[place] : NULL;
}

/* The owner's name is `first`, or if there is a `second` the two with a dot between them. */
static const Difference *find(const char *first, const char *second, Py_hash_t hash) {
    for (const Difference *each = NULL; (each = next_difference(each, hash));) {
        if (each->kind == ADDED_KEYWORD || each->kind == REMOVED_KEYWORD || !starts_with(each->owner, first)) continue;
        const char *rest = each->owner + strlen(first);
        if (second ? *rest == '.' && !strcmp(rest + 1, second) : !*rest) return each;
    }
    return NULL;
}

const Difference *difference_of_module(const char *name, Py_ssize_t length) {
    return differences ? find("import", NULL, _Py_HashBytes(name, length)) : NULL;
}

static PyObject *dict_of(PyTypeObject *type) {
#if PY_MINOR_VERSION >= 12
    /* The interpreter keeps those of the built-in types, and so this reference is not the last. */
    PyObject *dict = PyType_GetDict(type);
    Py_XDECREF(dict);
    return dict;
#else
    return type->tp_dict;
#endif
}

static const Difference *listed_for(PyTypeObject *type, Py_hash_t hash) {
    if (!(type->tp_flags & Py_TPFLAGS_HEAPTYPE))
        return strchr(type->tp_name, '.') ? find(type->tp_name, NULL, hash) : find("builtins", type->tp_name, hash);
    const char *module = ascii(witness_item(type->tp_dict, "__module__"));
    return find(*module ? module : "builtins", ascii(((PyHeapTypeObject *)type)->ht_qualname), hash);
}

/* A line speaks for its class and that class's bases. Any other class that has the name serves, as it would officially. */
static const Difference *search_classes(PyTypeObject *type, PyObject *name, Py_hash_t hash) {
    const Difference *found = NULL;
    PyTypeObject *spoken_for = NULL;
    for (Py_ssize_t i = 0; type->tp_mro && i < PyTuple_GET_SIZE(type->tp_mro); i++) {
        PyTypeObject *base = (PyTypeObject *)PyTuple_GET_ITEM(type->tp_mro, i);
        if (spoken_for && PyType_IsSubtype(spoken_for, base)) continue;
        const Difference *listed = listed_for(base, hash);
        if (!listed && PyDict_GetItem(dict_of(base), name)) return NULL;
        if (listed && listed->kind != ADDED) return listed->kind == KEPT ? NULL : listed;
        if (listed) found = listed, spoken_for = base;
    }
    return found;
}

const Difference *difference_of_attribute(PyObject *owner, PyObject *name) {
    Py_hash_t hash = PyUnicode_Type.tp_hash(name);
    if (!next_difference(NULL, hash)) return NULL;
    if (PyModule_Check(owner)) {
        PyObject *names = PyModule_GetDict(owner);
        const Difference *listed = find(ascii(witness_item(names, "__name__")), NULL, hash);
        /* A project may have a module of its own under a standard name. */
        PyObject *file = listed ? PyDict_GetItemString(names, "__file__") : NULL;
        return file && side_of_file(file) != LIBRARY ? NULL : listed;
    }

    static struct { unsigned version; Py_hash_t hash; const Difference *difference; } memos[MEMOS];
    PyTypeObject *type = PyType_Check(owner) ? (PyTypeObject *)owner : Py_TYPE(owner);
    if (!type->tp_mro && PyType_Ready(type) < 0) return PyErr_Clear(), NULL;
    int has_version = PY_MINOR_VERSION >= 13 || type->tp_flags & Py_TPFLAGS_VALID_VERSION_TAG;
    unsigned version = has_version ? type->tp_version_tag : 0, place = (version ^ (size_t)hash) % MEMOS;
    if (!version || memos[place].version != version || memos[place].hash != hash)
        memos[place].version = version, memos[place].hash = hash, memos[place].difference = search_classes(type, name, hash);
    return memos[place].difference;
}
