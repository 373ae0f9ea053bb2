/* What clang turns setjmp and longjmp into: a longjmp is an exception, which each function that called setjmp catches. */

struct jump {
    struct buffer *buffer;
    int value;
};

/* It lies in the caller's jmp_buf. */
struct buffer {
    void *invocation;
    unsigned label;
    struct jump jump;
};

enum { LONGJMP_TAG = 1 };

void __wasm_setjmp(struct buffer *buffer, unsigned label, void *invocation) {
    buffer->invocation = invocation;
    buffer->label = label;
}

/* Which of this invocation's calls of setjmp filled the buffer, or 0 if none did. */
unsigned __wasm_setjmp_test(struct buffer *buffer, void *invocation) {
    return buffer->invocation == invocation ? buffer->label : 0;
}

void __wasm_longjmp(struct buffer *buffer, int value) {
    buffer->jump = (struct jump){buffer, value ? value : 1};
    __builtin_wasm_throw(LONGJMP_TAG, &buffer->jump);
}
