/* What wasm has an instruction for, and what the compiler calls where it has none. */
#include <math.h>
#include <stdint.h>

#include "complex_impl.h"

#define INSTRUCTION(name)                                    \
    double name(double x) { return __builtin_##name(x); }    \
    float name##f(float x) { return __builtin_##name##f(x); }

INSTRUCTION(fabs)
INSTRUCTION(floor)
INSTRUCTION(ceil)
INSTRUCTION(trunc)
INSTRUCTION(rint)
INSTRUCTION(sqrt)

typedef unsigned __int128 wide;
typedef union {
    wide whole;
    struct { uint64_t low, high; };
} halves;

wide __multi3(wide left, wide right) {
    halves a = {left}, b = {right}, product;
    uint64_t a0 = (uint32_t)a.low, a1 = a.low >> 32, b0 = (uint32_t)b.low, b1 = b.low >> 32;
    uint64_t middle = a1 * b0 + (a0 * b0 >> 32), carried = a0 * b1 + (uint32_t)middle;
    product.low = a.low * b.low;
    product.high = a1 * b1 + (middle >> 32) + (carried >> 32) + a.high * b.low + a.low * b.high;
    return product.whole;
}

wide __ashlti3(wide value, int count) {
    halves v = {value};
    if (count >= 64) return (halves){.high = v.low << (count - 64)}.whole;
    return count ? (halves){.low = v.low << count, .high = v.high << count | v.low >> (64 - count)}.whole : value;
}

wide __lshrti3(wide value, int count) {
    halves v = {value};
    if (count >= 64) return v.high >> (count - 64);
    return count ? (halves){.low = v.low >> count | v.high << (64 - count), .high = v.high >> count}.whole : value;
}

wide __ashrti3(wide value, int count) { return (__int128)value < 0 ? ~__lshrti3(~value, count) : __lshrti3(value, count); }

wide __udivti3(wide dividend, wide divisor) {
    if (!((dividend | divisor) >> 64)) return (uint64_t)dividend / (uint64_t)divisor;
    wide rest = 0;
    for (int bit = 0; bit < 128; bit++) {
        int carries = rest >> 127;
        rest = rest << 1 | dividend >> 127, dividend <<= 1;
        if (carries || rest >= divisor) rest -= divisor, dividend |= 1;
    }
    return dividend;
}

static wide magnitude(__int128 value) { return value < 0 ? -(wide)value : value; }
wide __umodti3(wide dividend, wide divisor) { return dividend - __udivti3(dividend, divisor) * divisor; }

__int128 __divti3(__int128 dividend, __int128 divisor) {
    wide quotient = __udivti3(magnitude(dividend), magnitude(divisor));
    return (dividend < 0) != (divisor < 0) ? -quotient : quotient;
}

__int128 __modti3(__int128 dividend, __int128 divisor) { return dividend - __divti3(dividend, divisor) * divisor; }

/* Annex G of the C standard: where the plain formula gives no number at all, infinities count by their direction. */
static double direction(double part) { return copysign(isinf(part) ? 1 : 0, part); }
static double unless_nan(double part) { return isnan(part) ? copysign(0, part) : part; }

double complex __muldc3(double a, double b, double c, double d) {
    double real = a * c - b * d, imaginary = a * d + b * c;
    int left_is_infinite = isinf(a) || isinf(b), right_is_infinite = isinf(c) || isinf(d);
    int overflows = isinf(a * c) || isinf(b * d) || isinf(a * d) || isinf(b * c);
    if (!isnan(real) || !isnan(imaginary) || !(left_is_infinite || right_is_infinite || overflows))
        return CMPLX(real, imaginary);
    double (*left)(double) = left_is_infinite ? direction : unless_nan;
    double (*right)(double) = right_is_infinite ? direction : unless_nan;
    a = left(a), b = left(b), c = right(c), d = right(d);
    return CMPLX(INFINITY * (a * c - b * d), INFINITY * (a * d + b * c));
}

double complex __divdc3(double a, double b, double c, double d) {
    /* Smith's method, as gcc has it. */
    int is_tall = fabs(c) < fabs(d);
    double ratio = is_tall ? c / d : d / c, divisor = is_tall ? c * ratio + d : d * ratio + c;
    double real = (is_tall ? a * ratio + b : b * ratio + a) / divisor;
    double imaginary = (is_tall ? b * ratio - a : b - a * ratio) / divisor;
    if (!isnan(real) || !isnan(imaginary)) return CMPLX(real, imaginary);
    if (c == 0 && d == 0 && !(isnan(a) && isnan(b))) return CMPLX(copysign(INFINITY, c) * a, copysign(INFINITY, c) * b);
    double size = NAN;
    if ((isinf(a) || isinf(b)) && isfinite(c) && isfinite(d)) a = direction(a), b = direction(b), size = INFINITY;
    else if ((isinf(c) || isinf(d)) && isfinite(a) && isfinite(b)) c = direction(c), d = direction(d), size = 0;
    return CMPLX(size * (a * c + b * d), size * (b * c - a * d));
}

float complex __mulsc3(float a, float b, float c, float d) {
    float real = a * c - b * d, imaginary = a * d + b * c;
    return isnan(real) && isnan(imaginary) ? __muldc3(a, b, c, d) : CMPLXF(real, imaginary);
}

float complex __divsc3(float a, float b, float c, float d) { return __divdc3(a, b, c, d); }

#define POWER(name, type)                                                    \
    type name(type base, int exponent) {                                     \
        type power = exponent & 1 ? base : 1;                                \
        for (int rest = exponent / 2; rest; rest /= 2)                       \
            if (base *= base, rest & 1) power *= base;                       \
        return exponent < 0 ? 1 / power : power;                             \
    }

POWER(__powidf2, double)
POWER(__powisf2, float)
