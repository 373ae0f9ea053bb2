#include <complex.h>
#include <fenv.h>
#include <math.h>
#include <stdint.h>

#define FLAGS(name, type, expression)                                          \
    int name(double left, double right) {                                      \
        feclearexcept(FE_ALL_EXCEPT);                                          \
        volatile type a = left, b = right, result = expression;                \
        return fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT);                      \
    }

FLAGS(sum, double, a + b)
FLAGS(product, double, a * b)
FLAGS(quotient, double, a / b)
FLAGS(single_product, float, a * b)
FLAGS(root, double, sqrt(a))
FLAGS(logarithm, double, log(a))
FLAGS(exponential, float, expf(a))
FLAGS(exponential_less_one, double, expm1(a))
FLAGS(power, double, pow(a, b))
FLAGS(cast, double, (long)a)

#define CAST(name, from, to) long name(double value) { volatile from given = value; return (to)given; }
CAST(to_int, double, int)
CAST(to_long, double, long)
CAST(single_to_long, float, long)
CAST(to_unsigned, double, unsigned)
CAST(to_unsigned_long, double, unsigned long)

double complex_part(double a, double b) { return cimag(csqrt((a + b * I) * (a + b * I) / (b + a * I) * (b + a * I))); }
long wide_remainder(long a, long b, long c) { return (__int128)a * b % c; }
