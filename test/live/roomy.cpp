// A frame of several pages, so that main begins with a call to _chkstk. On x86 that returns with a lower stack.
#include "support.h"

int main(int count, char **) {
    volatile char room[10000];
    room[count] = 0;
    return room[count];
}
