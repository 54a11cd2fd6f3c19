/* Microsoft's engine, attached to a process: reference.exe DBGENG.DLL PID SYMBOLS COMMAND...
 * It prints what cdb would. Under Wine that engine can attach, though it cannot launch. */
#define COBJMACROS
#define INITGUID
#include <windows.h>

#include <dbgeng.h>
#include <stdio.h>

static HRESULT WINAPI give_self(IDebugOutputCallbacks *self, REFIID wanted, void **given) {
    int is_plain = IsEqualIID(wanted, &IID_IDebugOutputCallbacks);
    *given = is_plain ? self : NULL;
    return is_plain ? S_OK : E_NOINTERFACE;
}

static ULONG WINAPI count(IDebugOutputCallbacks *self) { return 1; }

static HRESULT WINAPI show(IDebugOutputCallbacks *self, ULONG kind, PCSTR text) { return printf("%s", text) < 0; }

static void wait_for_prompt(IDebugControl *control) {
    ULONG status;
    do {
        if (FAILED(control->lpVtbl->WaitForEvent(control, 0, INFINITE))) return;
        control->lpVtbl->OutputCurrentState(control, DEBUG_OUTCTL_ALL_CLIENTS, DEBUG_CURRENT_DEFAULT);
        control->lpVtbl->GetExecutionStatus(control, &status);
    } while (status != DEBUG_STATUS_BREAK);
}

int main(int argc, char **argv) {
    IDebugOutputCallbacksVtbl table = {give_self, count, count, show};
    IDebugOutputCallbacks printer = {&table};
    IDebugClient *client;
    IDebugControl *control;
    HMODULE engine = LoadLibraryExA(argv[1], NULL, LOAD_WITH_ALTERED_SEARCH_PATH);
    SetEnvironmentVariableA("_NT_SYMBOL_PATH", argv[3]);
    ((HRESULT(WINAPI *)(REFIID, void *))GetProcAddress(engine, "DebugCreate"))(&IID_IDebugClient, &client);
    client->lpVtbl->QueryInterface(client, &IID_IDebugControl, (void **)&control);
    client->lpVtbl->SetOutputCallbacks(client, &printer);
    control->lpVtbl->AddEngineOptions(control, DEBUG_ENGOPT_INITIAL_BREAK);
    if (FAILED(client->lpVtbl->AttachProcess(client, 0, atoi(argv[2]), DEBUG_ATTACH_DEFAULT))) return 1;
    wait_for_prompt(control);
    for (int index = 4; index < argc; index++) {
        ULONG status;
        control->lpVtbl->OutputPrompt(control, DEBUG_OUTCTL_THIS_CLIENT, " %s\n", argv[index]);
        control->lpVtbl->Execute(control, DEBUG_OUTCTL_THIS_CLIENT, argv[index], DEBUG_EXECUTE_NOT_LOGGED);
        control->lpVtbl->GetExecutionStatus(control, &status);
        if (status != DEBUG_STATUS_BREAK) wait_for_prompt(control);
    }
    return 0;
}
