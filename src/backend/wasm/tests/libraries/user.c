extern int counter;
int count(void);
__attribute__((weak)) int absent(void);

int count_twice(void) { return absent ? absent() : count() + counter; }
