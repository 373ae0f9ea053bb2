/* Python 3.9's quick way into a function is only for one with no defaults and no closure. This serves those too.
   Objects/call.c includes it. */

static inline int takes_plainly(PyCodeObject *code, Py_ssize_t given, PyObject *defaults) {
    enum { USUAL = CO_OPTIMIZED | CO_NEWLOCALS, HARMLESS = PyCF_MASK | CO_NESTED | CO_NOFREE };
    return !(code->co_unsettled & LATE_BODY) && (code->co_flags & ~HARMLESS) == USUAL && !code->co_kwonlyargcount
        && !PyTuple_GET_SIZE(code->co_cellvars) && given <= code->co_argcount
        && given + (defaults ? PyTuple_GET_SIZE(defaults) : 0) >= code->co_argcount;
}

static inline PyObject *call_plainly(PyThreadState *thread, PyFunctionObject *function, PyObject *const *arguments, Py_ssize_t given) {
    /* Making the frame may start a collection, whose finalizers could change the function. */
    PyCodeObject *code = (PyCodeObject *)function->func_code;
    PyObject *defaults = given < code->co_argcount ? function->func_defaults : NULL;
    Py_XINCREF(defaults);
    PyFrameObject *frame = _PyFrame_New_NoTrack(thread, code, function->func_globals, NULL);
    for (Py_ssize_t i = 0; frame && i < code->co_argcount; i++) {
        PyObject *value = i < given ? arguments[i] : PyTuple_GET_ITEM(defaults, i + PyTuple_GET_SIZE(defaults) - code->co_argcount);
        frame->f_localsplus[i] = (Py_INCREF(value), value);
    }
    for (Py_ssize_t i = 0; frame && i < PyTuple_GET_SIZE(code->co_freevars); i++) {
        PyObject *cell = PyTuple_GET_ITEM(function->func_closure, i);
        frame->f_localsplus[code->co_nlocals + i] = (Py_INCREF(cell), cell);
    }
    Py_XDECREF(defaults);
    if (!frame) return NULL;

    PyObject *result = _PyEval_EvalFrame(thread, frame, 0);
    /* A frame that is freed now counts against the recursion limit, and one that lives on may be part of a cycle. */
    int lives_on = Py_REFCNT(frame) > 1;
    thread->recursion_depth += !lives_on;
    Py_DECREF(frame);
    thread->recursion_depth -= !lives_on;
    if (lives_on) _PyObject_GC_TRACK(frame);
    return result;
}
