// Prints its process id, and then ticks until it is told to stop, printing what it sees of `guard`.
#include "support.h"

IMPORT int _write(int file, const void *bytes, unsigned count);
IMPORT char *_itoa(int number, char *text, int radix);
IMPORT char *strstr(const char *text, const char *part);
IMPORT char *__stdcall GetCommandLineA();
IMPORT unsigned long __stdcall GetCurrentProcessId();

volatile int guard = 7, ticks, stops;

void print(const char *label, int number) {
    char line[80], *end = line;
    while (*label) *end++ = *label++;
    end += strlen(_itoa(number, end, 10));
    *end++ = '\n';
    _write(1, line, end - line);
}

int twice(int value) {
    return value * 2; // TWICE
}

void tick(int number) {
    int doubled = twice(number); // CALL
    ticks = doubled / 2; // STORE
    print("guard ", guard); // PRINT
}

void crash(Order *order) {
    order->customer->visits++; // CRASH
}

void never() {}

int main(int, char **) {
    print("", GetCurrentProcessId());
    for (int line = 0; line < 5000 && strstr(GetCommandLineA(), " flood"); line++) print("a line of the flood ", line);
    for (int number = 1; !stops; number++) {
        tick(number);
        Order order = {number, nullptr};
        if (strstr(GetCommandLineA(), " crash")) crash(&order);
        Sleep(20);
    }
    return stops;
}
