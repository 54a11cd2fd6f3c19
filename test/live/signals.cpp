// Does once each thing that the system tells a debugger about, or that a debugger could disturb.
#include "support.h"

IMPORT void __stdcall OutputDebugStringA(const char *text);
IMPORT void __stdcall OutputDebugStringW(const wchar_t *text);

struct ThreadName {
    unsigned long type;
    const char *name;
    unsigned long id, flags;
};

extern const int constant = 5;
char longText[70001];
Handle event;

// The flags that it restores must not have a debugger's trap flag.
__attribute__((naked)) void keepFlags() { __asm__("pushf; nop; popf; nop; ret"); }

unsigned long __stdcall idle(void *) { return WaitForSingleObject(event, INFINITE); }

void greetOnce() {
    Handle plugin = LoadLibraryA("plugin.dll");
    ((void (*)())GetProcAddress(plugin, "greet"))();
    FreeLibrary(plugin);
}

void done() {}

int main(int, char **) {
    event = CreateEventW(nullptr, true, false, L"signals-event");
    ThreadName older = {0x1000, "named by exception"};
    CreateThread(nullptr, 0, idle, nullptr, 0, &older.id);
    SetThreadDescription(CreateThread(nullptr, 0, idle, nullptr, 0, nullptr), L"described");
    // A thread is not the debugger's until it has started.
    Sleep(300);
    RaiseException(0x406d1388, 0, sizeof older / sizeof(Word), (Word *)&older);

    OutputDebugStringA("narrow text\n");
    OutputDebugStringW(L"wide caf\u00e9\n");
    memset(longText, 'x', sizeof longText - 2);
    longText[sizeof longText - 2] = '\n';
    OutputDebugStringA(longText);

    keepFlags();
    greetOnce();
    greetOnce();
    done();
    return *(const volatile int *)&constant;
}
