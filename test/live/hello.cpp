// Prints a line, and ends with code 7.
#include "support.h"

IMPORT int puts(const char *text);

int add(int left, int right) {
    int sum = left + right;
    return sum; // SUM
}

int main(int, char **) {
    puts("Hello");
    return add(3, 4);
}
