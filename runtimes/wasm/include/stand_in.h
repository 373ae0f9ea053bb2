/* Standing in for the task's official Python. docs/how-it-works/standing-in.md has the design.

   "The project's code" is all but the standard library and the installed packages, which see the true version. */
#pragma once

extern int swegrade_official_minor;
/* Runs before the interpreter starts. */
void swegrade_read_official_minor(void);

/* Whether the running code is the project's, and its official Python is older than 3.`minor`. */
int swegrade_lacks(int minor);
/* Likewise for all code outside the standard library, which may be calling through the module `re`. */
int swegrade_pattern_lacks(int minor);
/* The version whose syntax a file must keep to. */
int swegrade_syntax_of(PyObject *filename);

/* The table of differences, by the hashes of their names. Most names have an empty bucket. */
enum { DIFFERENCE_BUCKETS = 16384 };
extern unsigned short swegrade_buckets[DIFFERENCE_BUCKETS];
#define SWEGRADE_MAY_DIFFER(name) \
    __builtin_expect(swegrade_buckets[((PyASCIIObject *)(name))->hash & (DIFFERENCE_BUCKETS - 1)], 0)

/* Each of these concerns only the project's code. */
int swegrade_attribute_differs(PyObject *owner, PyObject *name);
#define SWEGRADE_DIFFERS(owner, name) (SWEGRADE_MAY_DIFFER(name) && swegrade_attribute_differs(owner, name))
/* An attribute that differs, as the official Python has it. */
PyObject *swegrade_attribute(PyObject *owner, PyObject *name);

int swegrade_hides_attribute(PyObject *owner, PyObject *name);
#define SWEGRADE_HIDES(owner, name) (SWEGRADE_MAY_DIFFER(name) && swegrade_hides_attribute(owner, name))
int swegrade_hides_builtin(PyObject *name);
#define SWEGRADE_HIDES_BUILTIN(name) (SWEGRADE_MAY_DIFFER(name) && swegrade_hides_builtin(name))

/* These give -1 and raise what the official Python would. `keywords` is a tuple of names or a dict. */
int swegrade_check_import(PyObject *name);
int swegrade_check_keywords(PyObject *callable, PyObject *keywords);

/* `type[...]`, if that differs: gives 1 and the result, which is NULL for an exception. */
int swegrade_subscript(PyObject *type, PyObject **result);
/* `left | right`, if that differs. */
int swegrade_union(PyObject *left, PyObject *right, int in_place, PyObject **result);
/* Takes a list of names from dir(), and gives it back without those that are hidden. */
PyObject *swegrade_visible_names(PyObject *owner, PyObject *names);

/* The limit on the digits of an integer's text, which came in point releases that are later than our 3.9. */
extern int swegrade_most_digits;

extern PyMethodDef swegrade_stand_in_methods[];
