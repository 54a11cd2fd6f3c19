// Prints its arguments, its folder and two variables, each on a line.
#include "support.h"

IMPORT int _configure_wide_argv(int mode);
IMPORT wchar_t ***__p___wargv();
IMPORT wchar_t *_wgetcwd(wchar_t *into, int size);
IMPORT unsigned long __stdcall GetEnvironmentVariableW(const wchar_t *name, wchar_t *into, unsigned long size);
IMPORT int __stdcall WideCharToMultiByte(unsigned page, unsigned long flags, const wchar_t *text, int length, char *into,
                                         int size, const char *, int *);
IMPORT char *strcat(char *text, const char *more);
IMPORT int puts(const char *text);

constexpr unsigned UTF8 = 65001;
char line[1024];
wchar_t wide[256];

void show(const char *label, const wchar_t *text) {
    line[0] = 0;
    WideCharToMultiByte(UTF8, 0, text, -1, line + strlen(strcat(line, label)), 900, nullptr, nullptr);
    puts(strcat(line, ">"));
}

int main(int, char **) {
    _configure_wide_argv(1);
    for (wchar_t **argument = *__p___wargv() + 1; *argument; argument++)
        show("argument <", *argument);
    show("folder <", _wgetcwd(wide, 256));
    show("FIRST <", GetEnvironmentVariableW(L"FIRST", wide, 256) ? wide : L"unset");
    show("SECOND <", GetEnvironmentVariableW(L"SECOND", wide, 256) ? wide : L"unset");
    return 0;
}
