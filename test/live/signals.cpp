// Does once each thing that the system tells a debugger about, or that a debugger could disturb.
#include "support.h"

IMPORT void __stdcall OutputDebugStringA(const char *text);
IMPORT void __stdcall OutputDebugStringW(const wchar_t *text);
IMPORT unsigned long __stdcall ResumeThread(Handle thread);

constexpr unsigned long CREATE_SUSPENDED = 4;

struct ThreadName {
    unsigned long type;
    const char *name;
    unsigned long id, flags;
};

extern const int constant = 5;
char longText[70001];
Handle event;
volatile int idlers;

// The flags that it restores must not have a debugger's trap flag.
__attribute__((naked)) void keepFlags() { __asm__("pushf; nop; popf; nop; ret"); }

// Far too many rounds to make one step at a time.
char filled[1 << 24];
__attribute__((naked)) void repeat() { __asm__("rep stosb; ret"); }

// Its name is also a hexadecimal number.
void add() {
    char *next = filled;
    Word count = sizeof filled;
    __asm__ volatile("call *%3" : "+D"(next), "+c"(count) : "a"(1), "r"(repeat) : "memory");
}

unsigned long __stdcall idle(void *) {
    idlers = idlers + 1;
    return WaitForSingleObject(event, INFINITE);
}

void awaitIdle(int count) {
    while (idlers < count)
        Sleep(5);
}

void greetOnce() {
    Handle plugin = LoadLibraryA("plugin.dll");
    ((void (*)())GetProcAddress(plugin, "greet"))();
    FreeLibrary(plugin);
}

void done() {}

int main(int, char **) {
    event = CreateEventW(nullptr, true, false, L"signals-event");
    ThreadName older = {0x1000, "named by exception"};
    Handle unstarted = CreateThread(nullptr, 0, idle, nullptr, CREATE_SUSPENDED, &older.id);
    RaiseException(0x406d1388, 0, sizeof older / sizeof(Word), (Word *)&older);
    ResumeThread(unstarted);
    awaitIdle(1);
    SetThreadDescription(CreateThread(nullptr, 0, idle, nullptr, 0, nullptr), L"described");
    awaitIdle(2);

    OutputDebugStringA("narrow text\n");
    OutputDebugStringW(L"wide caf\u00e9\n");
    memset(longText, 'x', sizeof longText - 2);
    longText[sizeof longText - 2] = '\n';
    OutputDebugStringA(longText);

    keepFlags();
    add();
    greetOnce();
    greetOnce();
    done();
    return *(const volatile int *)&constant;
}
