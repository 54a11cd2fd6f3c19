// The secure kernel's second module.

#include "../cpu.h"

EXPORT ULONG64 SkciValidateImage(ULONG64 Hash) { return ~Hash; }
