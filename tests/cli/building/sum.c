#include "sign.h"

void store_sum(long *sum, long a, long b, long c, long d) { *sum = a + b + c SIGN d; }
