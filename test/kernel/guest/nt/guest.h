#pragma once
#include "../../nt/io.h"
#include "../../nt/ke.h"
#include "../../nt/loader.h"
#include "../vtl.h"

typedef struct _KTRAP_FRAME {
  ULONG64 Home[6], Rax, Rcx, Rdx, R8, R9, R10, R11, Unused[13], FaultAddress, Rest[16];
  ULONG64 Rbp, ErrorCode, Rip, SegCs, EFlags, Rsp, SegSs;
} KTRAP_FRAME;
_Static_assert(offsetof(KTRAP_FRAME, Rip) == 0x168, "");

typedef struct _STRING {
  USHORT Length, MaximumLength;
  char *Buffer;
} ANSI_STRING;

#define APIC(offset) (*(volatile ULONG *)(LOCAL_APIC + (offset)))

// Registers of the DMA controller that nothing else uses, and which keep what is written.
enum { RequestPort = 0x81, InputPort, OutputPort };

extern volatile ULONG Ticks[PROCESSORS];

EXPORT ULONG DbgPrint(const char *Format, ...);
EXPORT void DbgLoadImageSymbols(ANSI_STRING *Name, void *Base, ULONG_PTR ProcessId);
void DbgUnLoadImageSymbols(ANSI_STRING *Name, void *Base, ULONG_PTR ProcessId);
EXPORT void KeBugCheckEx(ULONG Code, ULONG_PTR First, ULONG_PTR Second, ULONG_PTR Third, ULONG_PTR Fourth);
void DbgBreakPoint(void), HalProcessorIdle(void), KiCallUserMode(void), KiIdleLoop(void), KiWorkLoop(void);
void MiLoadBootDrivers(void), MmLoadSystemImage(void), MmUnloadSystemImage(void), IopStartHoarding(void);
void VslInitialize(ULONG Processor, void *Entry), VslDoSecureWork(ULONG Processor);
