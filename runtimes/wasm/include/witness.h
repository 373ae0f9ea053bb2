/* The witness: the interpreter tells the kernel what the tests' own code did. Python code can call none of this.
   Nothing here counts ticks or allocates on account of being watched, so a run prints the same either way.
   src/backend/wasm/kernel/witness/ is the other side. */
#pragma once

/* A code object's `co_stamp` says where it came from. It is 0 for code that was not compiled from a given file, and
   for any copy. The bits above these are the kernel's number for the file, or for the test. */
enum {
    STAMP_INSTALLED = 1,
    /* Test code or an assertion library. */
    STAMP_TESTING = 2,
    /* Replacing it is replacing an assertion. */
    STAMP_GUARDED = 4,
    /* Any function of its file may be a test, whatever its name. */
    STAMP_AMONG_TESTS = 8,
    STAMP_TEST = 16,
};

/* Each stamps `code`, if it is code and the kernel vouches for it. It is compiled from either `text` or `tree`. */
void witness_cached(PyObject *code, const char *path);
void witness_script(PyObject *code, PyObject *path);
void witness_compiled(PyObject *code, PyObject *path, const char *text, PyObject *tree, int optimize);
/* `code` has been given its patched body, whose inner functions have no stamps yet. */
void witness_switched(PyCodeObject *code);

#define WITNESS_IS_TEST(code) __builtin_expect((code)->co_stamp & STAMP_TEST, 0)
void witness_enter(void *frame);
void witness_leave(void *frame, int returned);
/* An exception reached the `with` statement whose handler is the instruction at this index, and `__exit__` replied. */
void witness_with_exception(PyCodeObject *code, int handler, PyObject *type, PyObject *reply);
/* A trace function moves a frame to another line. */
void witness_jump(void);
/* ctypes makes a value, or calls a function. */
void witness_foreign(void);

/* Whether `old`, an assertion under its own name, must stay although it is being replaced. */
int witness_keeps(PyObject *name, PyObject *old);
int witness_keeps_in_class(PyTypeObject *type, PyObject *name, PyObject *value);
#define WITNESS_KEEPS(name, old)                                                                             \
    (__builtin_expect((old) && (PyFunction_Check(old) || PyType_Check(old) || PyModule_CheckExact(old)), 0) \
     && witness_keeps(name, old))

/* `method` has said that the two are equal. Takes that True, and gives the comparison's result. */
PyObject *witness_equal(PyObject *method, PyObject *self, PyObject *other);

/* A hash of a syntax tree that pytest's rewriting of `assert` leaves as it is. It is 0 for a tree with a cycle. */
uint64_t witness_tree_hash(PyObject *tree);
/* The value under an ASCII key, found without making a string or running any code. */
PyObject *witness_item(PyObject *dict, const char *key);
/* From Python 3.11, the index of the exception handler that covers an instruction, or -1. */
int witness_handler_of(PyCodeObject *code, int index);
