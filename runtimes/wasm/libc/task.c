/* How processes and threads begin. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "fork_impl.h"
#include "pthread_impl.h"
#include "sandbox.h"
#include "wasi.h"

unsigned long __attribute__((address_space(1), visibility("hidden"))) __thread_pointer;

void __wasm_call_ctors(void);
/* What clang names main on wasm. */
int __main_argc_argv(int argc, char **argv);

volatile int __thread_list_lock;
static struct pthread main_thread;

/* There are no C thread-local variables, so a thread's block is only its descriptor. */
void *__copy_tls(unsigned char *block) { return (void *)(((uintptr_t)block + 15) & -16); }

static char **read_strings(int (*measure)(size_t *, size_t *), int (*read)(char **, char *), size_t *count) {
    size_t bytes;
    if (measure(count, &bytes)) a_crash();
    char **pointers = calloc(1, (*count + 1) * sizeof *pointers + bytes);
    if (!pointers || read(pointers, (char *)(pointers + *count + 1))) a_crash();
    return pointers;
}

static int measure_arguments(size_t *count, size_t *bytes) { return wasi_args_sizes_get(count, bytes); }
static int read_arguments(char **pointers, char *text) { return wasi_args_get(pointers, text); }
static int measure_environment(size_t *count, size_t *bytes) { return wasi_environ_sizes_get(count, bytes); }
static int read_environment(char **pointers, char *text) { return wasi_environ_get(pointers, text); }

__attribute__((noinline)) static void run_main(void) {
    static size_t no_auxiliary_values[2];
    libc.auxv = no_auxiliary_values;
    libc.page_size = 4096;
    libc.can_do_threads = 1;
    libc.tls_size = (sizeof(struct pthread) + 31) & -16;
    __default_stacksize = 4 << 20;
    __wasm_call_ctors();

    size_t count;
    __environ = read_strings(measure_environment, read_environment, &count);
    char **arguments = read_strings(measure_arguments, read_arguments, &count);
    exit(__main_argc_argv(count, arguments));
}

__attribute__((export_name("_start"))) void _start(void) {
    __thread_pointer = (uintptr_t)&main_thread;
    main_thread.self = main_thread.next = main_thread.prev = &main_thread;
    main_thread.detach_state = DT_JOINABLE;
    main_thread.locale = &libc.global_locale;
    main_thread.robust_list.head = &main_thread.robust_list.head;
    main_thread.tid = __syscall(SYS_set_tid_address, &__thread_list_lock);
    run_main();
}

_Noreturn void exit(int status) {
    void __funcs_on_exit(void), __stdio_exit(void);
    __funcs_on_exit();
    __stdio_exit();
    _Exit(status);
}

struct entry {
    int (*function)(void *);
    void *argument;
};

__attribute__((export_name("swegrade_task_entry"))) void task_entry(struct entry *entry, uintptr_t thread_pointer) {
    __thread_pointer = thread_pointer;
    int status = entry->function(entry->argument);
    for (;;) __syscall(SYS_exit, status);
}

int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...) {
    pid_t *parent_tid = 0, *child_tid = 0;
    uintptr_t thread_pointer = __get_tp();
    if (flags & CLONE_SETTLS) {
        va_list rest;
        va_start(rest, argument);
        parent_tid = va_arg(rest, pid_t *);
        thread_pointer = va_arg(rest, uintptr_t);
        child_tid = va_arg(rest, pid_t *);
        va_end(rest);
    }
    struct entry *entry = (void *)(((uintptr_t)stack & -16) - sizeof *entry);
    *entry = (struct entry){function, argument};
    return __syscall(SYS_clone, flags, entry, parent_tid, thread_pointer, child_tid, entry);
}

/* Neither call touches the stack in memory, which is what is being unmapped. */
void __unmapself(void *base, size_t size) {
    __syscall(SYS_munmap, base, size);
    for (;;) __syscall(SYS_exit, 0);
}

static int begin_copy(void *argument) {
    struct entry *entry = argument;
    pthread_t self = __pthread_self();
    self->tid = __syscall(SYS_set_tid_address, &__thread_list_lock);
    self->next = self->prev = self;
    __thread_list_lock = 0;
    libc.threads_minus_1 = 0;
    _Exit(entry->function(entry->argument));
}

/* The child's stack continues ours, past the room that __clone and signal handlers need. */
#define STACK_BELOW(local) ((char *)&(local) - 4096)

int sandbox_fork_call(int (*function)(void *), void *argument) {
    struct entry entry = {function, argument};
    return __syscall_ret(__clone(begin_copy, STACK_BELOW(entry), SIGCHLD, &entry));
}

static int begin_borrower(void *argument) {
    struct entry *entry = argument;
    _Exit(entry->function(entry->argument));
}

int sandbox_vfork_call(int (*function)(void *), void *argument) {
    struct entry entry = {function, argument};
    return __syscall_ret(__clone(begin_borrower, STACK_BELOW(entry), CLONE_VM | CLONE_VFORK | SIGCHLD, &entry));
}

/* wasm cannot copy a call stack, so no call can return twice. */
pid_t fork(void) {
    sandbox_gap("call", "os.fork");
    return __syscall_ret(-ENOSYS);
}
