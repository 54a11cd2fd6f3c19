#pragma once

#include "support.h"

IMPORT int _flushall();
IMPORT char *_itoa(int value, char *text, int radix);
IMPORT int puts(const char *text);
IMPORT char *strstr(const char *text, const char *part);
IMPORT const char *__stdcall GetCommandLineA();
IMPORT unsigned long __stdcall GetCurrentProcessId();

inline int mayGoOn;

// With the argument "wait", prints the process id and waits for a debugger to set `mayGoOn`.
NOINLINE inline void awaitDebuggerIfAsked() {
    if (!strstr(GetCommandLineA(), " wait")) return;
    char digits[12];
    puts(_itoa(GetCurrentProcessId(), digits, 10));
    _flushall();
    while (!opaque(mayGoOn)) Sleep(20);
}
