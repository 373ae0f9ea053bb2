/* The interpreter's frames and instructions, alike for each version. */
#pragma once
#include "Python.h"
#include "frameobject.h"
#include "opcode.h"

#if PY_MINOR_VERSION == 9
typedef PyFrameObject Frame;
static inline Frame *running_frame(void) { return PyThreadState_Get()->frame; }
static inline Frame *caller_of(Frame *frame) { return frame->f_back; }
static inline PyCodeObject *code_of(Frame *frame) { return frame->f_code; }
static inline int line_of(Frame *frame) { return PyCode_Addr2Line(frame->f_code, frame->f_lasti); }
static inline int is_starting(Frame *frame) { return frame->f_lasti < 0; }

static inline PyObject *first_argument(Frame *frame) {
    PyCodeObject *code = frame->f_code;
    for (Py_ssize_t i = 0; code->co_cell2arg && i < PyTuple_GET_SIZE(code->co_cellvars); i++)
        if (code->co_cell2arg[i] == 0) return frame->f_localsplus[code->co_nlocals + i];
    return frame->f_localsplus[0];
}

static inline PyObject *names_of_locals(PyCodeObject *code) { return code->co_varnames; }
static inline _Py_CODEUNIT *instructions(PyCodeObject *code) { return (_Py_CODEUNIT *)PyBytes_AS_STRING(code->co_code); }
static inline int opcode_at(PyCodeObject *code, int index) { return _Py_OPCODE(instructions(code)[index]); }
static inline int size_of(int opcode) { return 1; }
static inline int begins_with_block(int opcode) { return opcode == SETUP_WITH; }
static inline int handler_of_block(PyCodeObject *code, int index, int argument) { return index + 1 + argument / 2; }
#else
#include "pycore_code.h"
#include "pycore_frame.h"

typedef _PyInterpreterFrame Frame;
static inline _Py_CODEUNIT *instructions(PyCodeObject *code) { return _PyCode_CODE(code); }

#if PY_MINOR_VERSION == 11
#include "pycore_opcode.h"

static inline Frame *running_frame(void) { return PyThreadState_Get()->cframe->current_frame; }
static inline Frame *caller_of(Frame *frame) { return frame->previous; }
static inline PyCodeObject *code_of(Frame *frame) { return frame->f_code; }
static inline int line_of(Frame *frame) { return _PyInterpreterFrame_GetLine(frame); }
static inline _Py_CODEUNIT last_instruction(Frame *frame) { return *frame->prev_instr; }
static inline int opcode_at(PyCodeObject *code, int index) { return _PyOpcode_Deopt[_Py_OPCODE(instructions(code)[index])]; }
#else
#include "pycore_opcode_metadata.h"

/* C code that calls Python leaves a frame with no code. */
static inline Frame *python_frame(Frame *frame) {
    while (frame && frame->owner == FRAME_OWNED_BY_CSTACK) frame = frame->previous;
    return frame;
}

static inline Frame *running_frame(void) { return python_frame(PyThreadState_Get()->current_frame); }
static inline Frame *caller_of(Frame *frame) { return python_frame(frame->previous); }
static inline PyCodeObject *code_of(Frame *frame) { return _PyFrame_GetCode(frame); }
static inline int line_of(Frame *frame) { return PyUnstable_InterpreterFrame_GetLine(frame); }
static inline _Py_CODEUNIT last_instruction(Frame *frame) { return frame->instr_ptr[-1]; }
static inline int opcode_at(PyCodeObject *code, int index) { return _Py_GetBaseOpcode(code, index); }
#endif

/* A generator's first frame only makes the generator. */
static inline int is_starting(Frame *frame) {
    if (!(code_of(frame)->co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR))) return 1;
    if (frame->owner != FRAME_OWNED_BY_GENERATOR) return 0;
    _Py_CODEUNIT last = last_instruction(frame);
    return _Py_OPCODE(last) == RETURN_GENERATOR;
}

static inline PyObject *first_argument(Frame *frame) { return frame->localsplus[0]; }
static inline PyObject *names_of_locals(PyCodeObject *code) { return code->co_localsplusnames; }
static inline int size_of(int opcode) { return 1 + _PyOpcode_Caches[opcode]; }
static inline int begins_with_block(int opcode) { return opcode == BEFORE_WITH; }
static inline int handler_of_block(PyCodeObject *code, int index, int argument) { return witness_handler_of(code, index + 1); }
#endif

/* The place in `co_names` of what an instruction looks up, or -1. */
static inline int name_looked_up(int opcode, int argument) {
    if (opcode == LOAD_GLOBAL) return argument >> (PY_MINOR_VERSION >= 11);
    if (opcode == LOAD_ATTR) return argument >> (PY_MINOR_VERSION >= 12);
    return opcode == LOAD_METHOD ? argument : -1;
}

/* A string's characters if they are ASCII, and otherwise none. It neither allocates nor runs code. */
static inline const char *ascii(PyObject *string) {
    return string && PyUnicode_Check(string) && PyUnicode_IS_COMPACT_ASCII(string) ? PyUnicode_DATA(string) : "";
}
