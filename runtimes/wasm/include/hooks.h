/* What our edits to CPython call. */
#pragma once
#include "Python.h"
#include "witness.h"

enum { TICKS_PER_REPORT = 10000, NEWER_NAME_SLOTS = 8192 };

extern int swegrade_ticks_left;
void swegrade_report_ticks(void);
#define SWEGRADE_TICK() (__builtin_expect(--swegrade_ticks_left == 0, 0) ? swegrade_report_ticks() : (void)0)

/* Work inside C is counted in steps of a nanosecond or two: a digit, or a character scanned. */
enum { STEPS_PER_TICK = 128, STEPS_PER_PATTERN_OPCODE = 4, STEPS_PER_ITEM = 8, STEPS_PER_DIVISION = 2 };
extern int swegrade_steps_left;
void swegrade_count_steps(void);
#define SWEGRADE_STEPS(count) \
    (__builtin_expect((swegrade_steps_left -= (count)) < 0, 0) ? swegrade_count_steps() : (void)0)

/* The kernel's payload for a source file, or None. */
PyObject *swegrade_bytecode(const char *path);
/* The code of a module that stock CPython freezes into the executable. */
PyObject *swegrade_frozen_code(const char *path);
void swegrade_rename_code(PyObject *code, PyObject *filename);

/* Records a gap if the exception being raised comes of the guest's word size or memory. */
void swegrade_note_exception(PyObject *type, PyObject *value);

extern int swegrade_official_minor;
/* Whether the running code is the task's own, and its official Python is older than 3.`minor`. */
int swegrade_lacks(int minor);

/* Whether the official Python lacks this attribute of `owner`, or this module if `owner` is NULL. */
extern char swegrade_newer_name_slots[NEWER_NAME_SLOTS];
int swegrade_hides(PyObject *owner, PyObject *name);
#define SWEGRADE_HIDES(owner, name)                                                                           \
    (__builtin_expect(swegrade_newer_name_slots[((PyASCIIObject *)(name))->hash & (NEWER_NAME_SLOTS - 1)], 0) \
     && swegrade_hides(owner, name))
PyObject *swegrade_no_attribute(PyObject *owner, PyObject *name);

extern PyMethodDef swegrade_stand_in_methods[];
