// One of each debug event, and then a crash.
#include "patient.h"

IMPORT void __stdcall OutputDebugStringA(const char *text);
IMPORT void *__stdcall AddVectoredExceptionHandler(unsigned long isFirst, long(__stdcall *handler)(void *));

constexpr unsigned long OWN_CODE = 0xe0001234;
int handled;

long __stdcall handle(void *pointers) {
    if (**static_cast<unsigned long **>(pointers) != OWN_CODE) return 0;
    handled++;
    return -1;
}

unsigned long __stdcall work(void *) { return 7; }

int main(int, char **) {
    awaitDebuggerIfAsked();
    OutputDebugStringA("one\ntwo\n");
    WaitForSingleObject(CreateThread(nullptr, 0, work, nullptr, 0, nullptr), INFINITE);
    for (int round = 0; round < 2; round++) {
        Handle plugin = LoadLibraryA("plugin.dll");
        reinterpret_cast<void (*)()>(GetProcAddress(plugin, "greet"))();
        FreeLibrary(plugin);
    }
    AddVectoredExceptionHandler(1, handle);
    RaiseException(OWN_CODE, 0, 0, nullptr);
    __debugbreak();
    *opaque<int *>(nullptr) = handled; // CRASH
    return 3;
}
