// Calls to step through.
#include "patient.h"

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

int main(int, char **) {
    awaitDebuggerIfAsked(); // AWAIT
    for (int i = 0; i < 20; i++) {
        total += middle(i); // LOOP
    }
    total += factorial(4);                        // FACTORIAL
    total += square(total);                       // INLINE
    total += strlen("outside");                   // IMPORTED
    for (int i = 0; i < 50000000; i++) total ^= i; // LONG
    total += same(1) + same('b');                 // AFTER
    return scale(total, 0);
}
