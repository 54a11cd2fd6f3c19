// Prints its id, and counts until `limit`, which nothing but a debugger lowers. It then ends with code 5.
#include "support.h"

IMPORT int _flushall();
IMPORT unsigned long __stdcall GetCurrentProcessId();
IMPORT char *_ultoa(unsigned long value, char *into, int radix);
IMPORT int puts(const char *text);

int count;
int limit = 1 << 30;

int advance(int from, int by) {
    int next = from + by; // ADVANCE
    return next;          // RETURN
}

int main(int, char **) {
    char id[16];
    puts(_ultoa(GetCurrentProcessId(), id, 10));
    _flushall();
    Customer customer = {"Ada", 3, 36};
    while (count < limit) {
        count = advance(count, 1); // COUNT
        Sleep(20);                 // SLEEP
    }
    return customer.visits + 2;
}
