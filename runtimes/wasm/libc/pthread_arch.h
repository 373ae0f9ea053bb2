#include "sandbox.h"

static inline uintptr_t __get_tp(void) { return __thread_pointer; }
