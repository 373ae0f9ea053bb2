/* What our edits to CPython call. Python.h includes this for the interpreter's own files. */
#pragma once
#include "late.h"
#include "sandbox.h"
#include "stand_in.h"
#include "witness.h"

enum { TICKS_PER_REPORT = 10000 };

extern int swegrade_ticks_left;
void swegrade_report_ticks(void);
#define SWEGRADE_TICK() (__builtin_expect(--swegrade_ticks_left == 0, 0) ? swegrade_report_ticks() : (void)0)

/* Work inside C is counted in steps of a nanosecond or two: a digit, or a character scanned. */
enum { STEPS_PER_TICK = 128, STEPS_PER_PATTERN_OPCODE = 4, STEPS_PER_ITEM = 8, STEPS_PER_DIVISION = 2 };
extern int swegrade_steps_left;
void swegrade_count_steps(void);
#define SWEGRADE_STEPS(count) \
    (__builtin_expect((swegrade_steps_left -= (count)) < 0, 0) ? swegrade_count_steps() : (void)0)

#if PY_MINOR_VERSION < 12
#define SWEGRADE_DIGITS(number) Py_ABS(Py_SIZE(number))
#else
#define SWEGRADE_DIGITS(number) _PyLong_DigitCount(number)
#endif

/* The kernel's payload for a source file, or None. */
PyObject *swegrade_bytecode(const char *path);
/* The code of a module that stock CPython freezes into the executable. */
PyObject *swegrade_frozen_code(const char *path);
void swegrade_rename_code(PyObject *code, PyObject *filename);
