/* Late switching: a project's module may be loaded as it was before a patch. Each code object asks the kernel, the first
   time that anything could tell, whether the patch changes it. src/backend/wasm/kernel/late.rs is the other side. */
#pragma once

/* The parts of a code object, as bits of its `co_unsettled`. */
enum { LATE_BODY = 1, LATE_LINES = 2 };
/* A traceback's line, until someone reads it. */
enum { LATE_UNKNOWN_LINE = INT_MIN };

/* Marks all code of a module that the kernel calls `file`. */
void late_mark(PyObject *module, unsigned file);
void late_settle(PyCodeObject *code, int parts);
#define LATE_SETTLE(code, parts) \
    (__builtin_expect(((PyCodeObject *)(code))->co_unsettled & (parts), 0) ? late_settle((PyCodeObject *)(code), parts) : (void)0)

/* Python is about to read the member at this offset of a code object or a traceback. */
void late_read(PyObject *object, Py_ssize_t offset);
