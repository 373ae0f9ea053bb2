/* Floating point's flags, which wasm lacks. src/backend/wasm/adapt/floats.rs adds the calls to the last two functions.
   FE_INEXACT is set only with an overflow or an underflow. */
#include <fenv.h>
#include <limits.h>
#include <math.h>

#include "sandbox.h"

/* A wasm global, and so private to each thread. */
static int __attribute__((address_space(1))) flags;

int feclearexcept(int mask) { return flags &= ~mask, 0; }
int feraiseexcept(int mask) { return flags |= mask & FE_ALL_EXCEPT, 0; }
int fetestexcept(int mask) { return flags & mask; }
int fegetenv(fenv_t *state) { return *state = flags, 0; }
int fesetenv(const fenv_t *state) { return flags = state == FE_DFL_ENV ? 0 : *state, 0; }
int fegetround(void) { return FE_TONEAREST; }

int __fesetround(int mode) {
    if (mode != FE_TONEAREST) sandbox_gap("call", "fesetround");
    return mode == FE_TONEAREST ? 0 : -1;
}

/* `result` is not a normal number. With one operand, `right` is 1. */
void __float_event(int is_quotient, double left, double right, double result) {
    int is_finite = __builtin_isfinite(left) && __builtin_isfinite(right);
    if (result != result) {
        if (left == left && right == right) flags |= FE_INVALID;
    } else if (is_finite && __builtin_isinf(result)) {
        flags |= is_quotient && right == 0 ? FE_DIVBYZERO : FE_OVERFLOW | FE_INEXACT;
    } else if (is_finite && left != 0 && right != 0) {
        /* A tiny result has underflowed if it lost bits, which doing it again on a larger scale shows. */
        const double scale = 0x1p600;
        int scales_left = is_quotient || __builtin_fabs(left) < __builtin_fabs(right);
        double again = is_quotient ? left * scale / right : scales_left ? left * scale * right : left * (right * scale);
        if (result == 0 || again != result * scale) flags |= FE_UNDERFLOW | FE_INEXACT;
    }
}

enum Target { INT, UNSIGNED, LONG, UNSIGNED_LONG };

/* What compilers for x86-64 make of a cast whose value does not fit. They have only signed instructions to use. */
long __float_cast(enum Target target, double value) {
    long top_bit = 0;
    if (target == UNSIGNED_LONG && value >= 0x1p63) value -= 0x1p63, top_bit = LONG_MIN;
    int fits = target == INT ? value > -0x1p31 - 1 && value < 0x1p31 : value >= -0x1p63 && value < 0x1p63;
    if (!fits) flags |= FE_INVALID;
    return (fits ? (long)value : target == INT ? INT_MIN : LONG_MIN) ^ top_bit;
}
