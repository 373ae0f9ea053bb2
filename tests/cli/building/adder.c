#include "Python.h"

/* This is not quite its type, which x86-64 forgives. */
int store_sum(long *sum, long a, long b, long c, long d, long unused);

static PyObject *add(PyObject *module, PyObject *arguments) {
    long a, b, sum;
    if (!PyArg_ParseTuple(arguments, "ll", &a, &b)) return NULL;
    store_sum(&sum, 0, 0, a, b, 0);
    return PyLong_FromLong(sum);
}

PyMODINIT_FUNC PyInit_adder(void) {
    static PyMethodDef methods[] = {{"add", add, METH_VARARGS}, {NULL}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "adder", NULL, -1, methods};
    return PyModule_Create(&definition);
}
