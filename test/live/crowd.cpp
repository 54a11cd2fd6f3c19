// Eight threads call `tick` at once, 25 times each. With --endless, it prints its id and they go on until the input ends.
// It ends with code 0 only if every call was made once, and whole.
#include "support.h"

IMPORT int _flushall();
IMPORT char *__stdcall GetCommandLineA();
IMPORT unsigned long __stdcall GetCurrentProcessId();
IMPORT int __stdcall SetEvent(Handle event);
IMPORT int getchar();
IMPORT char *_ultoa(unsigned long value, char *into, int radix);
IMPORT int puts(const char *text);
IMPORT char *strstr(const char *text, const char *part);

constexpr int THREADS = 8;
int rounds = 25;
volatile bool isEndless;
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

void work(int worker, int round) {
    tick();
    calls[worker] = round + 1;
}

unsigned long __stdcall run(void *worker) {
    WaitForSingleObject(start, INFINITE);
    for (int round = 0; round < rounds || isEndless; round++) {
        work((int)(Word)worker, round);
        // An endless crowd leaves some of the machine to other tests.
        if (round % 1024 == 1023)
            Sleep(1);
    }
    return 0;
}

void gathered() {}
void finished() {}

int main(int, char **) {
    isEndless = strstr(GetCommandLineA(), "--endless");
    start = CreateEventW(nullptr, true, false, nullptr);
    Handle threads[THREADS];
    for (Word worker = 0; worker < THREADS; worker++)
        threads[worker] = CreateThread(nullptr, 0, run, (void *)worker, 0, nullptr);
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
