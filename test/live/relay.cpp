// The second of three threads ends, and then another starts.
#include "patient.h"

IMPORT int __stdcall SetEvent(Handle event);

unsigned long __stdcall await(void *event) { return WaitForSingleObject(event, INFINITE); }

Handle start(Handle event) { return CreateThread(nullptr, 0, await, event, 0, nullptr); }

NOINLINE void ended() {}
NOINLINE void replaced() {}

int main(int, char **) {
    awaitDebuggerIfAsked();
    Handle soon = CreateEventW(nullptr, true, false, nullptr), never = CreateEventW(nullptr, true, false, nullptr);
    Handle brief = start(soon);
    start(never);
    Sleep(300);
    SetEvent(soon);
    WaitForSingleObject(brief, INFINITE);
    ended();
    start(never);
    Sleep(300);
    replaced();
    return 0;
}
