/* memory.copy and memory.fill call out of compiled code, which pays only for long runs.
   This is the one file compiled with those instructions. */
#include <stddef.h>
#include <stdint.h>
#include <wasm_simd128.h>

enum { LONG_RUN = 256 };

typedef uint32_t __attribute__((aligned(1), may_alias)) four;
typedef uint64_t __attribute__((aligned(1), may_alias)) eight;

/* Moves from one to two times the size of `type`, as two pieces that may overlap. */
#define MOVE_ENDS(type)                                                             \
    do {                                                                            \
        type first = *(type *)from, last = *(type *)(from + length - sizeof(type)); \
        *(type *)to = first;                                                        \
        *(type *)(to + length - sizeof(type)) = last;                               \
    } while (0)

void *memmove(void *target, const void *source, size_t length) {
    char *to = target;
    const char *from = source;
    if (length <= 16) {
        if (length >= 8) {
            MOVE_ENDS(eight);
        } else if (length >= 4) {
            MOVE_ENDS(four);
        } else if (length) {
            char first = from[0], middle = from[length / 2], last = from[length - 1];
            to[0] = first, to[length / 2] = middle, to[length - 1] = last;
        }
    } else if (length > LONG_RUN) {
        __builtin_memmove(to, from, length);
    } else if ((uintptr_t)to - (uintptr_t)from >= length) {
        v128_t last = wasm_v128_load(from + length - 16);
        for (size_t at = 0; at < length - 16; at += 16) wasm_v128_store(to + at, wasm_v128_load(from + at));
        wasm_v128_store(to + length - 16, last);
    } else {
        v128_t first = wasm_v128_load(from);
        for (size_t end = length; end > 16; end -= 16) wasm_v128_store(to + end - 16, wasm_v128_load(from + end - 16));
        wasm_v128_store(to, first);
    }
    return target;
}

void *memcpy(void *, const void *, size_t) __attribute__((alias("memmove")));

void *memset(void *target, int byte, size_t length) {
    char *to = target;
    uint64_t pattern = (uint8_t)byte * 0x0101010101010101ull;
    if (length > LONG_RUN) {
        __builtin_memset(to, byte, length);
    } else if (length >= 16) {
        for (size_t at = 0; at < length - 16; at += 16) wasm_v128_store(to + at, wasm_i8x16_splat(byte));
        wasm_v128_store(to + length - 16, wasm_i8x16_splat(byte));
    } else if (length >= 8) {
        *(eight *)to = *(eight *)(to + length - 8) = pattern;
    } else if (length >= 4) {
        *(four *)to = *(four *)(to + length - 4) = pattern;
    } else if (length) {
        to[0] = to[length / 2] = to[length - 1] = byte;
    }
    return target;
}

int memcmp(const void *first, const void *second, size_t length) {
    const unsigned char *left = first, *right = second;
    for (; length >= 8 && *(eight *)left == *(eight *)right; length -= 8) left += 8, right += 8;
    for (; length; length--, left++, right++)
        if (*left != *right) return *left - *right;
    return 0;
}
