/* Each thread is its own instance, so a wasm global is private to it. task.c defines this one. */
__asm__(".globaltype __thread_pointer, i32");

static inline uintptr_t __get_tp(void) {
    uintptr_t pointer;
    __asm__("global.get __thread_pointer\n local.set %0" : "=r"(pointer));
    return pointer;
}
