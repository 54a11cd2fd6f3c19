// A debugger extension, for DbgEng to load.
#define INITGUID
#include <windows.h>

#include <dbgeng.h>

#define CALL(object, method, ...) (object)->lpVtbl->method((object), ##__VA_ARGS__)
#define GET(type, name) type *name; CALL(client, QueryInterface, &IID_##type, (void **)&name)
#define PRINT(...) CALL(control, Output, DEBUG_OUTPUT_NORMAL, __VA_ARGS__)
#define COMMAND(name) __declspec(dllexport) HRESULT CALLBACK name(IDebugClient *client, const char *arguments)

__declspec(dllexport) HRESULT CALLBACK DebugExtensionInitialize(ULONG *version, ULONG *flags) {
    *version = DEBUG_EXTENSION_VERSION(1, 0);
    *flags = 0;
    return S_OK;
}

COMMAND(where) {
    GET(IDebugControl, control);
    GET(IDebugSystemObjects, system);
    ULONG thread, machine;
    CALL(system, GetCurrentThreadSystemId, &thread);
    CALL(control, GetEffectiveProcessorType, &machine);
    PRINT("thread %x, ", thread);
    PRINT("machine %x\n[%s]", machine, arguments);
    return S_OK;
}

// We have a command of this name too.
COMMAND(peb) {
    GET(IDebugControl, control);
    PRINT("The extension's own\n");
    return S_OK;
}

// Makes the engine seek symbols.
COMMAND(offset) {
    GET(IDebugControl, control);
    GET(IDebugSymbols, symbols);
    ULONG64 address = 0;
    CALL(symbols, GetOffsetByName, arguments, &address);
    PRINT("%I64x\n", address);
    return S_OK;
}

COMMAND(ask) {
    GET(IDebugControl, control);
    char answer[64] = "";
    CALL(control, Input, answer, sizeof answer, NULL);
    PRINT("The answer is [%s]\n", answer);
    return S_OK;
}

COMMAND(endless) {
    GET(IDebugControl, control);
    while (CALL(control, GetInterrupt) != S_OK) PRINT("More\n");
    return S_OK;
}

COMMAND(idle) {
    GET(IDebugControl, control);
    while (CALL(control, GetInterrupt) != S_OK) Sleep(10);
    return S_OK;
}
