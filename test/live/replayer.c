// A stand-in for a dbgeng.dll that can replay. It loads a real one, engine.dll, and has that open a dump as if it were
// a trace: the TTD objects are made-up ones in the real data model, and running moves only the position.
// What it is asked goes to standard error. The positions are 10:0 to 10:9, and a breakpoint is always met at 10:5.
#define INITGUID
#include <windows.h>

#include <dbgeng.h>
#include <stdio.h>

// MinGW's header lacks the later interfaces, so their methods are called by their places.
#define METHOD(object, place) ((HRESULT (*)())(*(void ***)(object))[place])
#define CALL(object, place, ...) METHOD(object, place)(object, ##__VA_ARGS__)
enum { QUERY_INTERFACE = 0 };
enum { SET_INTERRUPT = 4, SET_EXECUTION_STATUS = 50, WAIT_FOR_EVENT = 93, EXECUTE_WIDE = 133 };
enum { GET_EVENT_CALLBACKS_WIDE = 79, ON_BREAKPOINT = 4, ON_EXCEPTION = 5 };
enum { GET_DATA_MODEL = 3, ACQUIRE_NAMED_MODEL = 22, GET_CURRENT_CONTEXT = 4, EVALUATE_EXTENDED = 4, SET_KEY = 24 };
enum { REVERSE_GO = 11, REVERSE_STEP_INTO = 14 };
DEFINE_GUID(CONTROL4, 0x94e60ce9, 0x9b41, 0x4b19, 0x9f, 0xc0, 0x6d, 0x9e, 0xb3, 0x52, 0x72, 0xb3);
DEFINE_GUID(MODEL_ACCESS, 0xf2bce54e, 0x4835, 0x4f8a, 0x83, 0x6e, 0x79, 0x81, 0xe2, 0x99, 0x04, 0xd1);
DEFINE_GUID(EVALUATOR, 0x0fef9a21, 0x577e, 0x4997, 0xac, 0x7b, 0x1c, 0x48, 0x83, 0x24, 0x1d, 0x99);

#define AT(steps) L"new { Sequence = 0x10, Steps = " steps L" }"
#define RANGE L"new { MinPosition = " AT("0") L", MaxPosition = " AT("9") L" }"
#define OCCASION L"ThreadId = 0x18c, UniqueThreadId = 2, TimeStart = " AT("2") L", TimeEnd = " AT("4")
#define THREAD L"new { UniqueId = 2, Id = 0x18c, Lifetime = " RANGE L", ActiveTime = " RANGE L" }"
#define ONE L"@$curprocess.Modules.Take(1)"
// More than are fetched at once.
#define TWICE(items) items L".Concat(" items L")"
#define SIXTEEN_TIMES(items) TWICE(TWICE(TWICE(TWICE(items))))
#define MANY SIXTEEN_TIMES(SIXTEEN_TIMES(L"@$curprocess.Modules"))

static const wchar_t OF_SESSION[] =
    L"new { Calls = (name => " MANY L".Select(m => new { " OCCASION L", Function = name, FunctionAddress = 0x1220, "
    L"ReturnAddress = 0x1234, ReturnValue = -1, Parameters = new { count = 7, ratio = 2.5 }, SystemTimeStart = \"Friday\" })), "
    L"Memory = ((start, end, uses) => " ONE L".Select(m => new { " OCCASION L", AccessType = uses, IP = 0x1234, "
    L"Address = start, Size = end - start, Value = 5, OverwrittenValue = 4 })) }";
static const wchar_t OF_PROCESS[] =
    L"new { Lifetime = " RANGE L", Threads = " ONE L".Select(m => " THREAD L"), Events = @$curprocess.Modules.Select(m => new { "
    L"Type = m.Name.Contains(\".exe\") ? \"ModuleLoaded\" : m.Name.Contains(\"ntdll\") ? \"ThreadCreated\" : \"Exception\", "
    L"Position = " AT("1") L", Thread = " THREAD L", "
    L"Module = new { Name = m.Name, Address = m.BaseAddress, Size = m.Size, Checksum = 1, Timestamp = 2 }, "
    L"Exception = new { Type = \"Hardware\", ProgramCounter = 0x1234, Code = 0xc0000005, Flags = 0, RecordAddress = 0 } }) }";

static void *client;
static IDebugControl *control;
static HRESULT (*real_wait)(), (*real_execute)(), (*real_interrupt)();
static ULONG status;
static unsigned steps;
static volatile LONG is_interrupted;

static void add_ttd(const wchar_t *model_name, const wchar_t *expression) {
    void *access, *manager, *host, *evaluator, *context, *model, *object;
    CALL(client, QUERY_INTERFACE, &MODEL_ACCESS, &access);
    CALL(access, GET_DATA_MODEL, &manager, &host);
    CALL(host, QUERY_INTERFACE, &EVALUATOR, &evaluator);
    CALL(host, GET_CURRENT_CONTEXT, &context);
    if (CALL(evaluator, EVALUATE_EXTENDED, context, expression, NULL, &object, NULL)) abort();
    CALL(manager, ACQUIRE_NAMED_MODEL, model_name, &model);
    CALL(model, SET_KEY, L"TTD", object, NULL);
}

static void move_to(unsigned new_steps) {
    wchar_t expression[100];
    swprintf(expression, ARRAYSIZE(expression), L"new { Position = " AT("%u") L" }", steps = new_steps);
    add_ttd(L"Debugger.Models.Thread", expression);
}

// As the real one does, it reports a breakpoint exception when it has no other reason to stop.
static void break_in(void *events, const char *text) {
    control->lpVtbl->Output(control, DEBUG_OUTPUT_NORMAL, text);
    CALL(events, ON_EXCEPTION, &(EXCEPTION_RECORD64){.ExceptionCode = EXCEPTION_BREAKPOINT}, 1);
}

static HRESULT wait(void *self, ULONG flags, ULONG timeout) {
    if (!status) {
        HRESULT result = real_wait(self, flags, timeout);
        if (result) return result;
        add_ttd(L"Debugger.Models.Session", OF_SESSION);
        add_ttd(L"Debugger.Models.Process", OF_PROCESS);
        move_to(0);
        return S_OK;
    }
    void *events;
    IDebugBreakpoint *breakpoint;
    BOOL is_backwards = status >= REVERSE_GO;
    unsigned end = is_backwards ? 0 : 9;
    CALL(client, GET_EVENT_CALLBACKS_WIDE, &events);
    if ((status == DEBUG_STATUS_STEP_INTO || status == REVERSE_STEP_INTO) && steps != end) {
        move_to(is_backwards ? steps - 1 : steps + 1);
    } else if ((is_backwards ? steps > 5 : steps < 5) && !control->lpVtbl->GetBreakpointByIndex(control, 0, &breakpoint)) {
        DEBUG_BREAKPOINT_PARAMETERS it;
        breakpoint->lpVtbl->GetParameters(breakpoint, &it);
        fprintf(stderr, "breakpoint %I64x type %lu size %lu access %lu enabled %d\n", it.Offset, it.BreakType, it.DataSize,
                it.DataAccessType, !!(it.Flags & DEBUG_BREAKPOINT_ENABLED));
        move_to(5);
        CALL(events, ON_BREAKPOINT, breakpoint);
    } else if (status == DEBUG_STATUS_GO && steps == 7) {
        // From here it runs until it is interrupted.
        for (is_interrupted = 0; !is_interrupted;) Sleep(10);
        move_to(8);
        break_in(events, "");
    } else {
        move_to(end);
        break_in(events, is_backwards ? "TTD: Start of trace reached.\n" : "TTD: End of trace reached.\n");
    }
    status = 0;
    return S_OK;
}

static HRESULT set_status(void *self, ULONG wanted) {
    fprintf(stderr, "status %lu\n", status = wanted);
    return S_OK;
}

static HRESULT interrupt(void *self, ULONG flags) {
    is_interrupted = 1;
    return real_interrupt(self, flags);
}

static HRESULT execute(void *self, ULONG output, const wchar_t *command, ULONG flags) {
    unsigned wanted = 3;
    fprintf(stderr, "%ls\n", command);
    if (!wcsncmp(command, L"!index", 6))
        return control->lpVtbl->Output(control, DEBUG_OUTPUT_NORMAL, "Indexed 1/2 keyframes\rIndexed 2/2 keyframes\n");
    if (wcsncmp(command, L"!tt ", 4) && wcsncmp(command, L"!ttdext.tt ", 11)) return real_execute(self, output, command, flags);
    swscanf(wcschr(command, ' '), L" 10:%x", &wanted);
    move_to(wcscmp(command, L"!tt 0") ? wanted : 0);
    return S_OK;
}

static void *replace(void *object, int place, void *function) {
    void **slot = &(*(void ***)object)[place];
    DWORD protection;
    VirtualProtect(slot, sizeof *slot, PAGE_EXECUTE_READWRITE, &protection);
    return InterlockedExchangePointer(slot, function);
}

__declspec(dllexport) HRESULT WINAPI DebugCreate(REFIID id, void **made) {
    HRESULT result = ((HRESULT (*)())GetProcAddress(LoadLibraryA("engine.dll"), "DebugCreate"))(id, made);
    client = *made;
    CALL(client, QUERY_INTERFACE, &CONTROL4, &control);
    if (real_wait) return result;
    real_wait = replace(control, WAIT_FOR_EVENT, wait);
    real_execute = replace(control, EXECUTE_WIDE, execute);
    real_interrupt = replace(control, SET_INTERRUPT, interrupt);
    replace(control, SET_EXECUTION_STATUS, set_status);
    return result;
}
