/* Threads switch only inside system calls, so plain accesses are atomic. */
#define a_cas a_cas
static inline int a_cas(volatile int *place, int expected, int value) {
    int old = *place;
    if (old == expected) *place = value;
    return old;
}

#define a_barrier() __asm__ __volatile__("" ::: "memory")
#define a_crash __builtin_trap
