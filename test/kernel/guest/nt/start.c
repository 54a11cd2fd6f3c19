// Turns the crashed machine of ../../nt into one that has just started, and handles its traps.

#include "guest.h"

#pragma section("KVASDATA", read, write)
#define SHADOWED __declspec(allocate("KVASDATA"))

_Static_assert(offsetof(KPCR, Prcb.KernelDirectoryTableBase) == KERNEL_ROOT_FIELD, "");

enum { ClockVector = 0xd1 };

extern char KiUserSharedData[], KiSystemCall64Shadow[], KiUnexpectedInterruptShadow[], KiNmiInterruptShadow[];
extern char KiBreakpointTrapShadow[], KiGeneralProtectionFaultShadow[], KiPageFaultShadow[];
extern char KiDebugServiceTrapShadow[], KiClockInterruptShadow[];
extern UCHAR ObHeaderCookie, *TypeIndicesToEncode[];
extern KPCR KiPcr0, KiPcr1;

SHADOWED KIDTENTRY64 KiIdt[256];
SHADOWED ULONG KiTss[PROCESSORS][26];
SHADOWED ULONG64 KiBootGdt[PROCESSORS][10] = {
    [0 ... 1] = {0, 0, 0x00209b0000000000, 0x00cf93000000ffff, 0x00cffb000000ffff, 0x00cff3000000ffff,
                 0x0020fb0000000000}};

EXPORT ULONG NtBuildNumber = 0xf0000000 | 19041;
volatile ULONG KiStartedProcessors;

void KiInitializeSystem(void) {
  Copy((void *)SHARED_DATA, KiUserSharedData, 0x32c);
  for (UCHAR **Index = TypeIndicesToEncode; *Index; Index++)
    **Index ^= ObHeaderCookie ^ ((ULONG_PTR)*Index - 0x18) >> 8;
  for (int Index = 0; Index < 5; Index++) KiBugCheckData[Index] = 0;
  MiLoadBootDrivers();

  for (int Vector = 0; Vector < 256; Vector++) SetGate(&KiIdt[Vector], KiUnexpectedInterruptShadow);
  SetGate(&KiIdt[2], KiNmiInterruptShadow);
  SetGate(&KiIdt[3], KiBreakpointTrapShadow);
  SetGate(&KiIdt[0xd], KiGeneralProtectionFaultShadow);
  SetGate(&KiIdt[0xe], KiPageFaultShadow);
  SetGate(&KiIdt[0x2d], KiDebugServiceTrapShadow);
  SetGate(&KiIdt[ClockVector], KiClockInterruptShadow);
  // Masks the two legacy interrupt controllers.
  WritePort(0x21, 0xff);
  WritePort(0xa1, 0xff);
}

void KiInitializeProcessor(KPCR *Pcr, ULONG Number) {
  ULONG64 *Gdt = KiBootGdt[Number], Tss = (ULONG64)KiTss[Number];
  Gdt[8] = 0x890000000067 | (Tss & 0xffffff) << 16 | (Tss >> 24 & 0xff) << 56;
  Gdt[9] = Tss >> 32;
  Pcr->GdtBase = Gdt;
  Pcr->TssBase = KiTss[Number];
  Pcr->IdtBase = KiIdt;
  Pcr->Prcb.DebuggerSavedIRQL = 0;
  Pcr->Prcb.KernelDirectoryTableBase = Pcr->Prcb.CurrentThread->Process->DirectoryTableBase;
  WRITE_CR(3, Pcr->Prcb.KernelDirectoryTableBase);

  DESCRIPTOR Segments = {sizeof KiBootGdt[0] - 1, Gdt}, Gates = {sizeof KiIdt - 1, KiIdt};
  __asm__ volatile("lgdt %0; ltr %w1; mov %2, %%ss; mov %3, %%ds; mov %3, %%es; mov %3, %%fs; mov %3, %%gs"
                   : : "m"(Segments), "r"(0x40), "r"(0x18), "r"(0x2b));
  WriteMsr(GsBase, (ULONG64)Pcr);
  WriteMsr(KernelGsBase, (ULONG64)Pcr->Prcb.CurrentThread->Teb);
  WriteMsr(Star, 0x0023001000000000);
  WriteMsr(Lstar, (ULONG64)KiSystemCall64Shadow);
  WriteMsr(FlagMask, 0x4700);
  __asm__ volatile("lidt %0" : : "m"(Gates));
}

// Ticks every 10 ms. Processor 0 also takes the machine's NMI.
void HalpStartClock(ULONG Number) {
  APIC(0xf0) = 0x1ff;
  APIC(0x360) = Number == 0 ? 0x400 : 0x10000;
  APIC(0x3e0) = 0xb;
  APIC(0x320) = 0x20000 | ClockVector;
  APIC(0x380) = 10000000;
}

void KiInitializeKernel(ULONG Number, void *SecureEntry) {
  while (KiStartedProcessors != Number) __asm__ volatile("pause");
  if (Number == 0) KiInitializeSystem();
  KiInitializeProcessor(Number == 0 ? &KiPcr0 : &KiPcr1, Number);
  VslInitialize(Number, SecureEntry);
  HalpStartClock(Number);
  KiStartedProcessors++;
  if (Number == 0) KiWorkLoop();
  KiIdleLoop();
}

void KeClockInterruptNotify(KTRAP_FRAME *Frame) { APIC(0xb0) = 0; }

// No debugger is enabled, as far as this kernel knows.
void KdpStub(KTRAP_FRAME *Frame) { Frame->Rip++; }

void KeBugCheck2(ULONG Code, ULONG_PTR First, ULONG_PTR Second, ULONG_PTR Third, ULONG_PTR Fourth) {
  KiBugCheckData[0] = Code;
  KiBugCheckData[1] = First;
  KiBugCheckData[2] = Second;
  KiBugCheckData[3] = Third;
  KiBugCheckData[4] = Fourth;
  // Like a blue screen, it only waits. The clock goes on, so that a step ends.
  for (;;) HalProcessorIdle();
}

void KeBugCheckEx(ULONG Code, ULONG_PTR First, ULONG_PTR Second, ULONG_PTR Third, ULONG_PTR Fourth) {
  KeBugCheck2(Code, First, Second, Third, Fourth);
}

void KiBugCheckDispatch(KTRAP_FRAME *Frame) {
  Frame->FaultAddress = READ_CR(2);
  KeBugCheckEx(0xd1, Frame->FaultAddress, READ_CR(8), Frame->ErrorCode >> 1 & 1, Frame->Rip);
}

void KiDispatchBreakpoint(KTRAP_FRAME *Frame) { KeBugCheckEx(0x1e, 0xffffffff80000003, Frame->Rip - 1, 0, 0); }

void KiProcessNmi(KTRAP_FRAME *Frame) { KeBugCheckEx(0x80, 0x4f4454, 0, 0, 0); }

void KiFatalTrap(KTRAP_FRAME *Frame) { KeBugCheckEx(0x7f, 0, Frame->Rip, 0, 0); }
