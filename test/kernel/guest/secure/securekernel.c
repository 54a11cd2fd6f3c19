// A stand-in for the Secure Kernel. It runs with interrupts off, in page tables of its own.

#include "../../nt/loader.h"
#include "../vtl.h"

#define STATUS_INVALID_SYSTEM_SERVICE 0xc000001c

#define IMAGE(name, base) \
  .DllBase = (void *)base, .FullDllName = STRING("\\SystemRoot\\system32\\" name), .BaseDllName = STRING(name)

extern MODULE SkKernelModule, SkCiModule;
LIST_ENTRY SkLoadedModuleList = LINKS(SkKernelModule.InLoadOrderLinks, SkCiModule.InLoadOrderLinks);
MODULE SkKernelModule = {LINKS(SkCiModule.InLoadOrderLinks, SkLoadedModuleList), IMAGE("securekernel.exe", __ImageBase)};
MODULE SkCiModule = {LINKS(SkLoadedModuleList, SkKernelModule.InLoadOrderLinks), IMAGE("skci.dll", SKCI_BASE)};

struct {
  LIST_ENTRY List;
  char OwnerTag[4];
  ULONG Size;
  void *KernBase, *Unused[5], *PsLoadedModuleList, *Rest[0x6a];
} KdDebuggerDataBlock = {ONLY(KdDebuggerDataBlock.List), "KDBG", 0x3a0, __ImageBase, {0}, &SkLoadedModuleList};

KIDTENTRY64 SkiIdt[32];
_Alignas(16) UCHAR SkiStacks[PROCESSORS][0x2000];
volatile ULONG64 SkCallCount, SkSystemCallCount;
char SkSecret[] = "only VTL1 sees this";

void SkiUnexpectedTrap(void) {
  for (;;) __asm__ volatile("hlt");
}

// Every return to the normal kernel passes here.
void SkpReturnToNormalMode(VTL_STATE *State) { SWITCH_LEVEL(State); }

ULONG64 SkCallNormalMode(SECURE_CALL *Call) {
  Call->Operation = NormalCall;
  SkpReturnToNormalMode(VTL_STATE_OF(Call->Context));
  Call->Operation = SecureService;
  return Call->Result;
}

ULONG64 SkAdd(ULONG64 Left, ULONG64 Right) {
  ULONG64 Sum = Left + Right;
  return Sum;
}

ULONG IumInvokeSecureService(SECURE_CALL *Call) {
  SkCallCount++;
  switch (Call->Service) {
  case 1:
    Call->Result = SkAdd(Call->Argument, SkCallCount);
    return 0;
  case 2:
    Call->Result = ((ULONG64(*)(ULONG64))SkciValidateImage)(Call->Argument);
    return 0;
  case 3:
    Call->Result = SkCallNormalMode(Call);
    return 0;
  default:
    return STATUS_INVALID_SYSTEM_SERVICE;
  }
}

// Where a trustlet's system call would arrive.
ULONG KiSystemCall64(ULONG Number) {
  SkSystemCallCount++;
  return 0;
}

void SkiDispatchLoop(VTL_STATE *State) {
  for (int Vector = 0; Vector < 32; Vector++) SetGate(&SkiIdt[Vector], SkiUnexpectedTrap);
  DESCRIPTOR Gates = {sizeof SkiIdt - 1, SkiIdt};
  __asm__ volatile("lidt %0" : : "m"(Gates));
  SkKernelModule.SizeOfImage = SizeOfImage(__ImageBase);
  SkCiModule.SizeOfImage = SizeOfImage((char *)SKCI_BASE);
  for (SECURE_CALL *Call = &State->Call;;) {
    SkpReturnToNormalMode(State);
    State->Status = Call->Operation == SecureService ? IumInvokeSecureService(Call) : KiSystemCall64(Call->Service);
  }
}

// It leaves the stack with no return address, which ends a walk.
void SkiSystemStartup(VTL_STATE *State) {
  __asm__ volatile("mov %0, %%rsp; jmp SkiDispatchLoop" : : "r"(SkiStacks[State->Call.Context + 1] - 0x28), "c"(State));
}
