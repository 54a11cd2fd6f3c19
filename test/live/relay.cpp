// The second of three threads ends, and then another starts.
#include "patient.h"

IMPORT int __stdcall SetEvent(Handle event);

volatile bool hasStarted;

unsigned long __stdcall await(void *event) {
    hasStarted = true;
    return WaitForSingleObject(event, INFINITE);
}

// A debugger hears of a thread when it first runs, so only waiting for that fixes their order.
Handle start(Handle event) {
    hasStarted = false;
    Handle thread = CreateThread(nullptr, 0, await, event, 0, nullptr);
    while (!hasStarted) Sleep(5);
    return thread;
}

NOINLINE void ended() {}
NOINLINE void replaced() {}

int main(int, char **) {
    awaitDebuggerIfAsked();
    Handle soon = CreateEventW(nullptr, true, false, nullptr), never = CreateEventW(nullptr, true, false, nullptr);
    Handle brief = start(soon);
    start(never);
    SetEvent(soon);
    WaitForSingleObject(brief, INFINITE);
    ended();
    start(never);
    replaced();
    return 0;
}
