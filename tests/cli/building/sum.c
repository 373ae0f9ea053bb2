#include <math.h>

#include "sign.h"

/* The number goes by way of a builtin whose call clang gets wrong. */
void store_sum(long *sum, long a, long b, long c, long d) {
    int exponent;
    double fraction = __builtin_frexp(a + b + c SIGN d, &exponent);
    *sum = ldexp(fraction, exponent);
}
