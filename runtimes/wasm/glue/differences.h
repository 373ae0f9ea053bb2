/* The table of what the official Python has and this one has not, or the reverse. tools/stand_in/ writes it. */
#pragma once
#include "Python.h"

enum Kind {
    /* In this Python only. */
    ADDED = '+',
    /* In the official one only. */
    REMOVED = '-',
    /* In both, though a base class differs. */
    KEPT = '=',
    /* In both, with another value or behaviour. */
    CHANGED = '~',
    ADDED_KEYWORD = '(',
    REMOVED_KEYWORD = ')',
};

/* A line of the table. `owner` is a module, a class, "import" if `name` is a module, or for a keyword its function. */
typedef struct {
    char kind;
    unsigned short next;
    Py_hash_t hash;
    const char *owner, *name, *detail;
} Difference;

/* Gives -1 and raises if there is no such table. */
int read_differences(const char *path);

/* Each gives NULL if nothing differs. */
const Difference *next_difference(const Difference *previous, Py_hash_t hash);
const Difference *difference_of_module(const char *name, Py_ssize_t length);
const Difference *difference_of_attribute(PyObject *owner, PyObject *name);
