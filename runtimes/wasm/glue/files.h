/* Asking about a file without its size, which would tie the run to it. */
#pragma once
#include "Python.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* The S_IFMT bits, or 0. */
static inline int type_at(const char *path) {
    enum { TYPE_ONLY = 1, PLACE_OF_MODE = 14 };
    uint16_t status[128];
    return __wasm_syscall(SYS_statx, AT_FDCWD, (long)path, 0, TYPE_ONLY, (long)status, 0) ? 0 : status[PLACE_OF_MODE] & S_IFMT;
}
