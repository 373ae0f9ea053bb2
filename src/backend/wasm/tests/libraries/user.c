extern int counter;
int count(void);
__attribute__((weak)) int absent(void);

/* These differ from their definitions in ways that x86-64 forgives. */
int store_sum(long *sum, long a, int b, long c, int d, long e, long extra);
double halve(long number, long extra);

long call_loosely(void) {
    long direct, indirect;
    store_sum(&direct, 1, 20, 300, 4000, 50000, 9);
    double (*volatile pointer)(long *, long, int, long, int, long, long) = (void *)store_sum;
    pointer(&indirect, 1, 20, 300, 4000, 50000, 9);
    return direct + indirect + (long)halve(2000000, 9);
}

int count_twice(void) { return absent ? absent() : count() + counter; }
