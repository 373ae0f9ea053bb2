/* What zig's copy of musl leaves to zig's own libraries, and what wasm has an instruction for. */
#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "libm.h"

size_t strlen(const char *text) { return (const char *)memchr(text, 0, PTRDIFF_MAX) - text; }

int strncmp(const char *left, const char *right, size_t length) {
    for (; length && *left && *left == *right; length--) left++, right++;
    return length ? (unsigned char)*left - (unsigned char)*right : 0;
}

int strncasecmp(const char *left, const char *right, size_t length) {
    for (; length && *left && tolower(*left) == tolower(*right); length--) left++, right++;
    return length ? tolower((unsigned char)*left) - tolower((unsigned char)*right) : 0;
}

int strcmp(const char *left, const char *right) { return strncmp(left, right, SIZE_MAX); }
int strcasecmp(const char *left, const char *right) { return strncasecmp(left, right, SIZE_MAX); }
int abs(int value) { return value < 0 ? -value : value; }

double fabs(double x) { return __builtin_fabs(x); }
double floor(double x) { return __builtin_floor(x); }
double ceil(double x) { return __builtin_ceil(x); }
double trunc(double x) { return __builtin_trunc(x); }
double rint(double x) { return __builtin_rint(x); }
double sqrt(double x) { return __builtin_sqrt(x); }
float fabsf(float x) { return __builtin_fabsf(x); }
long double fabsl(long double x) { return __builtin_fabs(x); }

/* The sine of x plus a number of quarter turns. */
static double turned_sine(double x, unsigned quarters) {
    if (!isfinite(x)) return x - x;
    double rest[2] = {x, 0};
    int reduced = fabs(x) > M_PI_4;
    if (reduced) quarters += __rem_pio2(x, rest);
    double value = quarters & 1 ? __cos(rest[0], rest[1]) : __sin(rest[0], rest[1], reduced);
    return quarters & 2 ? -value : value;
}

double sin(double x) { return fabs(x) < 0x1p-26 ? x : turned_sine(x, 0); }
double cos(double x) { return turned_sine(x, 1); }

double tan(double x) {
    if (!isfinite(x)) return x - x;
    if (fabs(x) < 0x1p-27) return x;
    double rest[2] = {x, 0};
    int quarters = fabs(x) > M_PI_4 ? __rem_pio2(x, rest) : 0;
    return __tan(rest[0], rest[1], quarters & 1);
}

/* The compiler calls this for 128-bit products. */
typedef union {
    unsigned __int128 whole;
    struct { uint64_t low, high; };
} wide;

unsigned __int128 __multi3(unsigned __int128 left, unsigned __int128 right) {
    wide a = {left}, b = {right}, product;
    uint64_t a0 = (uint32_t)a.low, a1 = a.low >> 32, b0 = (uint32_t)b.low, b1 = b.low >> 32;
    uint64_t middle = a1 * b0 + (a0 * b0 >> 32), carried = a0 * b1 + (uint32_t)middle;
    product.low = a.low * b.low;
    product.high = a1 * b1 + (middle >> 32) + (carried >> 32) + a.high * b.low + a.low * b.high;
    return product.whole;
}
