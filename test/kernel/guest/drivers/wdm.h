#pragma once
#include "../../nt/io.h"

#define IMPORT __declspec(dllimport)

IMPORT ULONG DbgPrint(const char *Format, ...);
IMPORT void *ExAllocatePool2(ULONG64 Flags, ULONG64 Size, ULONG Tag);
IMPORT void *ExAllocatePoolWithTag(ULONG Type, ULONG64 Size, ULONG Tag);
IMPORT void ExFreePoolWithTag(void *Block, ULONG Tag);
