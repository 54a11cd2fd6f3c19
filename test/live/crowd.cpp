// Eight threads call `tick` at once, 25 times each. It ends with code 0 only if every call was made once, and whole.
//   --endless  It prints its id, and they go on until its input ends.
//   --in-turn  Only one is in `tick` at a time, and none starts or ends meanwhile. Under Wine, a thread that meets a
//              hardware breakpoint deadlocks if another's event stops the process at that moment.
#include "support.h"

IMPORT int _flushall();
IMPORT char *__stdcall GetCommandLineA();
IMPORT unsigned long __stdcall GetCurrentProcessId();
IMPORT int __stdcall SetEvent(Handle event);
IMPORT void __stdcall AcquireSRWLockExclusive(void **lock);
IMPORT void __stdcall ReleaseSRWLockExclusive(void **lock);
IMPORT int getchar();
IMPORT char *_ultoa(unsigned long value, char *into, int radix);
IMPORT int puts(const char *text);
IMPORT char *strstr(const char *text, const char *part);

constexpr int THREADS = 8;
int rounds = 25;
volatile bool isEndless, takesTurns;
int started, done;
void *turn;
Handle start;

extern "C" {
volatile int total;
int calls[THREADS];

// Its first instruction has one byte, and a thread that skipped or repeated it would crash.
__attribute__((naked)) void tick() {
#ifdef _WIN64
    __asm__("push %rbp; lock incl total(%rip); pop %rbp; ret");
#else
    __asm__("push %ebp; lock incl _total; pop %ebp; ret");
#endif
}
}

void awaitAll(int &count) {
    while (__atomic_load_n(&count, __ATOMIC_SEQ_CST) < THREADS)
        Sleep(5);
}

void work(int worker, int round) {
    if (takesTurns)
        AcquireSRWLockExclusive(&turn);
    tick();
    if (takesTurns)
        ReleaseSRWLockExclusive(&turn);
    calls[worker] = round + 1;
}

void rest() {
    __atomic_add_fetch(&done, 1, __ATOMIC_SEQ_CST);
    if (takesTurns)
        awaitAll(done);
}

unsigned long __stdcall run(void *worker) {
    __atomic_add_fetch(&started, 1, __ATOMIC_SEQ_CST);
    WaitForSingleObject(start, INFINITE);
    for (int round = 0; round < rounds || isEndless; round++) {
        work((int)(Word)worker, round);
        // An endless crowd leaves some of the machine to other tests.
        if (round % 1024 == 1023)
            Sleep(1);
    }
    rest();
    return 0;
}

void gathered() {}
void finished() {}

int main(int, char **) {
    isEndless = strstr(GetCommandLineA(), "--endless");
    takesTurns = strstr(GetCommandLineA(), "--in-turn");
    start = CreateEventW(nullptr, true, false, nullptr);
    Handle threads[THREADS];
    for (Word worker = 0; worker < THREADS; worker++)
        threads[worker] = CreateThread(nullptr, 0, run, (void *)worker, 0, nullptr);
    awaitAll(started);
    gathered();
    SetEvent(start);
    if (isEndless) {
        char id[16];
        puts(_ultoa(GetCurrentProcessId(), id, 10));
        _flushall();
        while (getchar() >= 0) {}
        isEndless = false;
    }
    int sum = 0;
    for (int worker = 0; worker < THREADS; worker++) {
        WaitForSingleObject(threads[worker], INFINITE);
        sum += calls[worker];
    }
    finished();
    return sum == total ? 0 : 1;
}
