#pragma once

#include "support.h"

IMPORT int _flushall();
IMPORT char *_itoa(int value, char *text, int radix);
IMPORT int puts(const char *text);
IMPORT char *strstr(const char *text, const char *part);
IMPORT const char *__stdcall GetCommandLineA();
IMPORT unsigned long __stdcall GetCurrentProcessId();

inline int mayGoOn;

// The thread with which a debugger attaches must be gone, or its end would fall at no certain place.
inline bool isOnlyThread() {
    using Query = long(__stdcall *)(Handle thread, int what, void *answer, unsigned long size, void *used);
    constexpr int AM_I_LAST_THREAD = 12;
    int isLast = 0;
    auto query = reinterpret_cast<Query>(GetProcAddress(LoadLibraryA("ntdll.dll"), "NtQueryInformationThread"));
    query(GetCurrentThread(), AM_I_LAST_THREAD, &isLast, sizeof isLast, nullptr);
    return isLast;
}

// With the argument "wait", prints the process id and waits for a debugger to set `mayGoOn`.
NOINLINE inline void awaitDebuggerIfAsked() {
    if (!strstr(GetCommandLineA(), " wait")) return;
    char digits[12];
    puts(_itoa(GetCurrentProcessId(), digits, 10));
    _flushall();
    while (!opaque(mayGoOn) || !isOnlyThread()) Sleep(20);
}
