#include "Python.h"

#include <setjmp.h>

static jmp_buf place;
int counter = 40;
const char *words[] = {"relocated"};

int count(void) { return ++counter; }
int knows_strlen(size_t (*function)(const char *)) { return function == strlen; }

void store_sum(long *sum, int a, int b, long c, int d, long e) { *sum = a + b + c + d + e; }
double halve(int number) { return number / 2.0; }

__attribute__((noinline)) static void leave(int value) { longjmp(place, value); }

int jump(int value) {
    int landed = setjmp(place);
    if (!landed) leave(value);
    return landed;
}

int dive(int depth) {
    volatile char room[1000] = {depth};
    return dive(depth + 1) + room[0];
}

__attribute__((noinline)) int spin(int turns) {
    volatile int done = 0;
    while (done < turns) done++;
    return done;
}

void spin_for_ever(void) {
    for (;;) spin(1000);
}

/* It has a parameter too few, as many in the wild have. */
static PyObject *answer(PyObject *module) { return PyLong_FromLong(counter); }

PyMODINIT_FUNC PyInit_plain(void) {
    static PyMethodDef methods[] = {{"answer", (PyCFunction)answer, METH_NOARGS}, {NULL}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "plain", NULL, -1, methods};
    return PyModule_Create(&definition);
}
