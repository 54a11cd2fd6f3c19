// A stand-in for TTD.exe. It prints its arguments, one a line, and copies the file that TRACE names to the one after -out.
#include <windows.h>

#include <stdio.h>

int main(int count, char **arguments) {
    const char *trace = getenv("TRACE"), *out = NULL;
    for (int i = 1; i < count; i++) {
        puts(arguments[i]);
        if (!out && !strcmp(arguments[i], "-out")) out = arguments[i + 1];
    }
    if (trace && out && CopyFileA(trace, out, TRUE)) return 0;
    puts("Error: Nothing was recorded.");
    return 1;
}
