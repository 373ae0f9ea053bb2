/* A small libffi. The kernel makes a trampoline for each type of function; see src/backend/wasm/trampoline.rs.

   ctypes is often told a type that is nearly right, or none. On x86-64 that works, since integers and floating point
   numbers go in two rows of registers. So a call here fills two such rows, and the function's true type draws on them. */
#define _GNU_SOURCE
#include "Python.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <syslog.h>

#include "ffi.h"
#include "sandbox.h"

enum { MOST_PARAMETERS = 128, SIGNATURE_BYTES = MOST_PARAMETERS + 3 };

/* Weak, since older versions of ctypes define them too. */
#define TYPE(name, c_type, code) \
    __attribute__((weak)) ffi_type ffi_type_##name = {sizeof(c_type), _Alignof(c_type), FFI_TYPE_##code};
TYPE(void, char, VOID)
TYPE(uint8, uint8_t, UINT8)
TYPE(sint8, int8_t, SINT8)
TYPE(uint16, uint16_t, UINT16)
TYPE(sint16, int16_t, SINT16)
TYPE(uint32, uint32_t, UINT32)
TYPE(sint32, int32_t, SINT32)
TYPE(uint64, uint64_t, UINT64)
TYPE(sint64, int64_t, SINT64)
TYPE(float, float, FLOAT)
TYPE(double, double, DOUBLE)
TYPE(longdouble, long double, LONGDOUBLE)
TYPE(pointer, void *, POINTER)

/* A variadic function takes the rest of its arguments in a buffer, and nothing in its wasm type says so. */
static const struct variadic {
    void *function;
    int fixed;
    /* It reads each as a long, whatever was passed. */
    int reads_longs;
} VARIADIC[] = {
    {printf, 1}, {fprintf, 2}, {dprintf, 2}, {sprintf, 2}, {snprintf, 3}, {asprintf, 2}, {sscanf, 2}, {fscanf, 2},
    {wprintf, 1}, {swprintf, 3}, {syslog, 2}, {open, 2}, {openat, 3}, {execl, 2}, {execlp, 2},
    {fcntl, 2, 1}, {ioctl, 2, 1}, {prctl, 1, 1}, {syscall, 1, 1},
    {PyOS_snprintf, 3}, {PyBytes_FromFormat, 1}, {PyUnicode_FromFormat, 1}, {PyErr_Format, 2}, {Py_BuildValue, 1},
    {PyTuple_Pack, 1}, {PyObject_CallFunction, 2}, {PyObject_CallMethod, 3}, {PyObject_CallFunctionObjArgs, 1},
    {PySys_WriteStdout, 1}, {PySys_WriteStderr, 1}, {PySys_FormatStdout, 1}, {PySys_FormatStderr, 1},
    {NULL, INT_MAX},
};

/* A structure that holds just one number travels as that number. Any other travels as a pointer to a copy. */
static ffi_type *unwrapped(ffi_type *type) {
    while (type->type == FFI_TYPE_STRUCT && type->elements && type->elements[0] && !type->elements[1]
           && type->elements[0]->size == type->size)
        type = type->elements[0];
    return type;
}

static int is_structure(ffi_type *type) { return unwrapped(type)->type == FFI_TYPE_STRUCT; }

static char letter_of(ffi_type *type) {
    switch (unwrapped(type)->type) {
    case FFI_TYPE_FLOAT: return 'f';
    case FFI_TYPE_DOUBLE: case FFI_TYPE_LONGDOUBLE: return 'd';
    default: return type->size == 8 || is_structure(type) ? 'l' : 'i';
    }
}

static int is_floating(char letter) { return letter == 'f' || letter == 'd'; }

static uint64_t bits_of(ffi_type *type, void *value) {
    uint64_t bits = 0;
    switch (unwrapped(type)->type) {
    case FFI_TYPE_SINT8: return *(int8_t *)value;
    case FFI_TYPE_SINT16: return *(int16_t *)value;
    case FFI_TYPE_SINT32: return *(int32_t *)value;
    default: return memcpy(&bits, value, type->size), bits;
    }
}

ffi_status ffi_prep_cif(ffi_cif *cif, ffi_abi abi, unsigned count, ffi_type *result, ffi_type **arguments) {
    *cif = (ffi_cif){count, arguments, result};
    return abi == FFI_DEFAULT_ABI ? FFI_OK : FFI_BAD_ABI;
}

typedef uint64_t caller(void (*function)(void), uint64_t *arguments);

static caller *caller_of(const char *signature) {
    static struct known { struct known *next; caller *call; char signature[SIGNATURE_BYTES]; } *first;
    struct known *known = first;
    while (known && strcmp(known->signature, signature)) known = known->next;
    if (known) return known->call;
    long slot = __wasm_syscall(SANDBOX_TRAMPOLINE, (long)signature, 0, 0, 0, 0, 0);
    if (slot < 0 || !(known = malloc(sizeof *known))) abort();
    *known = (struct known){first, (caller *)slot};
    strcpy(known->signature, signature);
    return (first = known)->call;
}

void ffi_call(ffi_cif *cif, void (*function)(void), void *result, void **arguments) {
    char signature[SIGNATURE_BYTES];
    if (__wasm_syscall(SANDBOX_SIGNATURE, (long)function, (long)signature, sizeof signature, 0, 0, 0) < 0) __builtin_trap();
    const struct variadic *variadic = VARIADIC;
    while (variadic->function && variadic->function != function) variadic++;

    uint64_t rows[2][cif->nargs + 2], rest[cif->nargs + 8], words[MOST_PARAMETERS];
    unsigned filled[2] = {0}, drawn[2] = {0}, rest_bytes = 0;
    memset(rest, 0, sizeof rest);
    if (is_structure(cif->rtype)) rows[0][filled[0]++] = (uint64_t)result;
    for (int i = 0; i < cif->nargs; i++) {
        ffi_type *type = cif->arg_types[i];
        uint64_t bits = is_structure(type) ? (uint64_t)memcpy(alloca(type->size), arguments[i], type->size)
                                           : bits_of(type, arguments[i]);
        char letter = letter_of(type);
        if (i < variadic->fixed) {
            rows[is_floating(letter)][filled[is_floating(letter)]++] = bits;
        } else {
            unsigned size = variadic->reads_longs || letter == 'l' || letter == 'd' ? 8 : 4;
            rest_bytes = (rest_bytes + size - 1) & -size;
            memcpy((char *)rest + rest_bytes, &bits, size);
            rest_bytes += size;
        }
    }
    if (variadic->function) rows[0][filled[0]++] = (uint64_t)rest;

    const char *letter = signature;
    for (; *letter != ':'; letter++) {
        int row = is_floating(*letter);
        words[letter - signature] = drawn[row] < filled[row] ? rows[row][drawn[row]++] : 0;
    }
    uint64_t bits = caller_of(signature)(function, words);
    if (is_floating(letter[1]) != is_floating(letter_of(cif->rtype))) bits = 0;
    if (cif->rtype->type != FFI_TYPE_VOID && !is_structure(cif->rtype)) memcpy(result, &bits, cif->rtype->size);
}

/* The trampoline knows the first two fields. A slot is never given back, so one that is free waits for its type. */
struct ffi_callback {
    uint64_t (*receive)(struct ffi_callback *);
    uint64_t words[MOST_PARAMETERS];
    ffi_cif *cif;
    ffi_handler *handler;
    void *user_data, *code;
    struct ffi_callback *next_free;
    char signature[SIGNATURE_BYTES];
};

static struct ffi_callback *free_callbacks;

static uint64_t receive(struct ffi_callback *callback) {
    ffi_cif *cif = callback->cif;
    /* Copied at once, since the handler may let another call in. */
    uint64_t words[MOST_PARAMETERS], result = 0;
    memcpy(words, callback->words, sizeof words);
    int first = is_structure(cif->rtype);
    void *arguments[MOST_PARAMETERS];
    for (int i = 0; i < cif->nargs; i++)
        arguments[i] = is_structure(cif->arg_types[i]) ? (void *)words[first + i] : &words[first + i];
    callback->handler(cif, first ? (void *)words[0] : &result, arguments, callback->user_data);
    return first || cif->rtype->type == FFI_TYPE_VOID ? 0 : bits_of(cif->rtype, &result);
}

void *ffi_closure_alloc(size_t size, void **code) {
    ffi_closure *closure = calloc(1, size);
    if (closure) closure->code = code;
    return closure;
}

ffi_status ffi_prep_closure_loc(ffi_closure *closure, ffi_cif *cif, ffi_handler *handler, void *user_data, void *code) {
    char signature[SIGNATURE_BYTES], *end = signature;
    if (cif->nargs >= MOST_PARAMETERS) return sandbox_gap("call", "back with so many arguments"), FFI_BAD_TYPEDEF;
    if (is_structure(cif->rtype)) *end++ = 'l';
    for (int i = 0; i < cif->nargs; i++) *end++ = letter_of(cif->arg_types[i]);
    *end++ = ':';
    if (cif->rtype->type != FFI_TYPE_VOID && !is_structure(cif->rtype)) *end++ = letter_of(cif->rtype);
    *end = 0;

    struct ffi_callback **place = &free_callbacks, *callback;
    while (*place && strcmp((*place)->signature, signature)) place = &(*place)->next_free;
    if ((callback = *place)) {
        *place = callback->next_free;
    } else {
        if (!(callback = calloc(1, sizeof *callback))) return FFI_BAD_TYPEDEF;
        long slot = __wasm_syscall(SANDBOX_TRAMPOLINE, (long)signature, (long)callback, 0, 0, 0, 0);
        if (slot < 0) return free(callback), FFI_BAD_TYPEDEF;
        callback->receive = receive, callback->code = (void *)slot;
        strcpy(callback->signature, signature);
    }
    callback->cif = cif, callback->handler = handler, callback->user_data = user_data;
    closure->callback = callback, *closure->code = callback->code;
    return FFI_OK;
}

void ffi_closure_free(void *pointer) {
    ffi_closure *closure = pointer;
    if (closure->callback) closure->callback->next_free = free_callbacks, free_callbacks = closure->callback;
    free(closure);
}
