/* The guest's only way out: one import for system calls, and WASI for time, randomness and exit. */
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "sandbox.h"
#include "syscall.h"
#include "wasi.h"

__attribute__((import_module("swegrade"), import_name("syscall")))
int64_t kernel(long n, long a, long b, long c, long d, long e, long f);

static long read_clock(clockid_t clock, struct timespec *time) {
    switch (clock) {
    case CLOCK_REALTIME: case CLOCK_MONOTONIC: case CLOCK_PROCESS_CPUTIME_ID: case CLOCK_THREAD_CPUTIME_ID: break;
    case CLOCK_REALTIME_COARSE: case CLOCK_TAI: clock = CLOCK_REALTIME; break;
    case CLOCK_MONOTONIC_RAW: case CLOCK_MONOTONIC_COARSE: case CLOCK_BOOTTIME: clock = CLOCK_MONOTONIC; break;
    default:
        if (clock >= 0) return -EINVAL;
        /* Linux encodes the clocks of other processes and threads as negative numbers. */
        clock = clock & 4 ? CLOCK_THREAD_CPUTIME_ID : CLOCK_PROCESS_CPUTIME_ID;
    }
    uint64_t nanoseconds;
    if (wasi_clock_time_get(clock, 1, &nanoseconds)) return -EINVAL;
    *time = (struct timespec){.tv_sec = nanoseconds / 1000000000, .tv_nsec = nanoseconds % 1000000000};
    return 0;
}

static void run_signal_handlers(void) {
    void (*handler)(int);
    for (int number; (number = (int)kernel(SANDBOX_TAKE_SIGNAL, (long)&handler, 0, 0, 0, 0, 0)) > 0;) handler(number);
}

long __wasm_syscall(long n, long a, long b, long c, long d, long e, long f) {
    switch (n) {
    case SYS_clock_gettime:
        return read_clock(a, (struct timespec *)b);
    case SYS_clock_getres: {
        struct timespec unused;
        if (b) *(struct timespec *)b = (struct timespec){.tv_nsec = 1};
        return read_clock(a, &unused);
    }
    case SYS_getrandom:
        return wasi_random_get((void *)a, b) ? -EFAULT : b;
    case SYS_exit_group:
        wasi_proc_exit(a & 0xff);
    case SYS_membarrier:
        return 0;
    case SYS_lseek: {
        long offset;
        return (int)kernel(n, a, b, c, (long)&offset, 0, 0) ?: offset;
    }
    }
    /* The result is the low half, and the high half says that a signal is due. */
    int64_t result = kernel(n, a, b, c, d, e, f);
    if (result >> 32) run_signal_handlers();
    return (int)result;
}

/* Threads cannot be cancelled, so a cancellation point is a plain call. */
long(__syscall_cp)(long n, long a, long b, long c, long d, long e, long f) {
    return __wasm_syscall(n, a, b, c, d, e, f);
}

void sandbox_gap(const char *kind, const char *what) {
    char text[256];
    size_t length = snprintf(text, sizeof text, "%s %s", kind, what);
    __syscall(SANDBOX_GAP, text, length < sizeof text ? length : sizeof text - 1);
}

/* malloc takes no lock, so the kernel is asked seldom, and never between reading and moving the break. */
void *sbrk(intptr_t increment) {
    static uintptr_t used, granted;
    if (!used) used = granted = ((unsigned)kernel(SYS_brk, 0, 0, 0, 0, 0, 0) + 15) & -16;
    while (increment < 0 || used + increment > granted) {
        uintptr_t wanted = (used + increment + 0xfffff) & -0x100000;
        if (increment < 0 || wanted < used || (unsigned)kernel(SYS_brk, wanted, 0, 0, 0, 0, 0) != wanted) {
            errno = ENOMEM;
            return (void *)-1;
        }
        granted = wanted;
    }
    used += increment;
    return (void *)(used - increment);
}
