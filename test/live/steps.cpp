// Calls to step through. Given an argument, it first prints its process id and waits for a debugger.
#include "support.h"

IMPORT int _flushall();
IMPORT char *_itoa(int value, char *text, int radix);
IMPORT int puts(const char *text);
IMPORT char *strstr(const char *text, const char *part);
IMPORT const char *__stdcall GetCommandLineA();
IMPORT unsigned long __stdcall GetCurrentProcessId();
IMPORT int __stdcall IsDebuggerPresent();

int total;

NOINLINE int leaf(int n) { // LEAF
    return n * 2;          // DOUBLE
}

NOINLINE int middle(int n) { // MIDDLE
    int a = leaf(n);         // FIRST
    int b = leaf(a);         // SECOND
    return a + b;            // SUM
}

NOINLINE int factorial(int n) {
    if (n < 2) return 1;
    int below = factorial(n - 1); // RECURSE
    return n * below;             // MULTIPLY
}

__forceinline int square(int n) {
    int product = n * n; // SQUARE
    return product;
}

template <class T> NOINLINE T same(T value) {
    return value; // SAME
}

NOINLINE double scale(double value, int times) { return value * times; }

NOINLINE void awaitDebugger() {
    char digits[12];
    puts(_itoa(GetCurrentProcessId(), digits, 10));
    _flushall();
    while (!IsDebuggerPresent()) Sleep(20);
    Sleep(300);
}

int main(int, char **) {
    if (strstr(GetCommandLineA(), " wait")) awaitDebugger();
    for (int i = 0; i < 5; i++) {
        total += middle(i); // LOOP
    }
    total += factorial(4);                        // FACTORIAL
    total += square(total);                       // INLINE
    total += strlen("outside");                   // IMPORTED
    for (int i = 0; i < 50000000; i++) total ^= i; // LONG
    total += same(1) + same('b');                 // AFTER
    return scale(total, 0);
}
