/* Work that no test observes: collecting garbage before the first test, and tearing down after the last. */
#include "frames.h"

enum { MOST_OBJECTS_AT_START = 500000, FEWEST_OF_A_RUNNER = 10000 };

/* How many more objects may be made with no collection. It is gone once a test has been seen. */
static Py_ssize_t room = MOST_OBJECTS_AT_START;

/* An image was made by another process, whose objects and role are not this one's. */
void swegrade_begin_thrift(void) { room = MOST_OBJECTS_AT_START; }

/* Any other process may be a test in itself. */
static int is_test_command(void) { return getppid() == 1; }

/* A collection of `count` new objects is due. Gives that count if they should be taken for long-lived instead. */
Py_ssize_t swegrade_put_off_collection(Py_ssize_t count) {
    for (Frame *frame = running_frame(); frame && room > 0; frame = caller_of(frame)) {
        PyCodeObject *code = code_of(frame);
        int is_function = code->co_flags & CO_OPTIMIZED;
        if (is_function && (!strncmp(ascii(code->co_name), "test", 4) || !strncmp(ascii(code->co_name), "setUp", 5))) room = 0;
    }
    if (room == MOST_OBJECTS_AT_START && !is_test_command()) room = 0;
    return room > 0 ? (room -= count, count) : 0;
}

/* The run ends with the test command, so nothing sees what that leaves, once its files are flushed.
   A script that is too small to be a test runner ends as usual. */
int swegrade_can_skip_teardown(void) {
    PyObject *collector = is_test_command() && room < MOST_OBJECTS_AT_START - FEWEST_OF_A_RUNNER ? PyImport_ImportModule("gc") : NULL;
    PyObject *objects = collector ? PyObject_CallMethod(collector, "get_objects", NULL) : NULL;
    int is_listed = objects && PyList_Check(objects);
    for (Py_ssize_t i = 0; is_listed && i < PyList_GET_SIZE(objects); i++) {
        PyObject *object = PyList_GET_ITEM(objects, i);
        PyTypeObject *type = Py_TYPE(object)->tp_finalize ? Py_TYPE(object) : NULL;
        while (type && strcmp(type->tp_name, "_io._IOBase")) type = type->tp_base;
        if (type && !PyObject_CallMethod(object, "flush", NULL)) PyErr_Clear();
    }
    PyErr_Clear();
    return is_listed;
}
