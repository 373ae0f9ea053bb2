/* As much of libffi's interface as ctypes uses. */
#pragma once
#include <stddef.h>

enum {
    FFI_TYPE_VOID, FFI_TYPE_INT, FFI_TYPE_FLOAT, FFI_TYPE_DOUBLE, FFI_TYPE_LONGDOUBLE, FFI_TYPE_UINT8, FFI_TYPE_SINT8,
    FFI_TYPE_UINT16, FFI_TYPE_SINT16, FFI_TYPE_UINT32, FFI_TYPE_SINT32, FFI_TYPE_UINT64, FFI_TYPE_SINT64,
    FFI_TYPE_STRUCT, FFI_TYPE_POINTER,
};

typedef unsigned long ffi_arg;
typedef enum { FFI_OK, FFI_BAD_TYPEDEF, FFI_BAD_ABI } ffi_status;
typedef enum { FFI_DEFAULT_ABI = 2 } ffi_abi;

typedef struct _ffi_type {
    size_t size;
    unsigned short alignment, type;
    struct _ffi_type **elements;
} ffi_type;

typedef struct {
    unsigned nargs;
    ffi_type **arg_types, *rtype;
} ffi_cif;

typedef void ffi_handler(ffi_cif *cif, void *result, void **arguments, void *user_data);

typedef struct {
    /* Where ffi_closure_alloc was to put the function's address, which is known only once its type is. */
    void **code;
    struct ffi_callback *callback;
} ffi_closure;

extern ffi_type ffi_type_void, ffi_type_uint8, ffi_type_sint8, ffi_type_uint16, ffi_type_sint16, ffi_type_uint32,
    ffi_type_sint32, ffi_type_uint64, ffi_type_sint64, ffi_type_float, ffi_type_double, ffi_type_longdouble,
    ffi_type_pointer;

#define ffi_type_uchar ffi_type_uint8
#define ffi_type_schar ffi_type_sint8
#define ffi_type_ushort ffi_type_uint16
#define ffi_type_sshort ffi_type_sint16
#define ffi_type_uint ffi_type_uint32
#define ffi_type_sint ffi_type_sint32
#define ffi_type_ulong ffi_type_uint64
#define ffi_type_slong ffi_type_sint64

ffi_status ffi_prep_cif(ffi_cif *cif, ffi_abi abi, unsigned count, ffi_type *result, ffi_type **arguments);
void ffi_call(ffi_cif *cif, void (*function)(void), void *result, void **arguments);

void *ffi_closure_alloc(size_t size, void **code);
ffi_status ffi_prep_closure_loc(ffi_closure *closure, ffi_cif *cif, ffi_handler *handler, void *user_data, void *code);
void ffi_closure_free(void *closure);

#define ffi_prep_closure(closure, cif, handler, user_data) ffi_prep_closure_loc(closure, cif, handler, user_data, NULL)
