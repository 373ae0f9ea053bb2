/* What the sandbox offers beyond Linux. */
#pragma once

enum {
    SANDBOX_TICK = 1000,
    SANDBOX_TAKE_SIGNAL,
    SANDBOX_GAP,
    SANDBOX_BYTECODE,
    SANDBOX_WITNESS,
    SANDBOX_DESCRIBE_LIBRARY,
    SANDBOX_LOAD_LIBRARY,
    SANDBOX_FIND_SYMBOL,
    SANDBOX_SIGNATURE,
    SANDBOX_TRAMPOLINE,
    SANDBOX_ASK_TOOLS,
    SANDBOX_SETTLE,
};

#pragma GCC visibility push(hidden)

long __wasm_syscall(long n, long a, long b, long c, long d, long e, long f);

/* Tells the kernel that the run met something unsupported, such as ("call", "os.fork"). */
void sandbox_gap(const char *kind, const char *what);

/* Runs `function` in a new process, which exits with its result. Both return the process id, or -1 and set errno.
   The first gives the child a copy of memory. The second lends it ours, and waits until it calls execve or exits. */
int sandbox_fork_call(int (*function)(void *), void *argument);
int sandbox_vfork_call(int (*function)(void *), void *argument);

#pragma GCC visibility pop

/* Each thread is its own instance, so a wasm global is private to it. This one points to musl's struct pthread. */
extern unsigned long __attribute__((address_space(1))) __thread_pointer;

/* The one thread-local variable there is, in the field where musl would keep the others. */
#define SANDBOX_THREAD_LOCAL(type) (((type *)__thread_pointer)[1])
