/* The WASI calls that the guest imports. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define WASI(name) __attribute__((import_module("wasi_snapshot_preview1"), import_name(#name))) wasi_##name

int WASI(args_sizes_get)(size_t *count, size_t *bytes);
int WASI(args_get)(char **pointers, char *text);
int WASI(environ_sizes_get)(size_t *count, size_t *bytes);
int WASI(environ_get)(char **pointers, char *text);
int WASI(clock_time_get)(int clock, uint64_t precision, uint64_t *nanoseconds);
int WASI(random_get)(void *buffer, size_t length);
_Noreturn void WASI(proc_exit)(int status);
