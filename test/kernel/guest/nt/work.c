// What the two processors do at each tick of the clock. ../../README.md lists the requests.

#include "guest.h"

enum {
  Compute = 1, LoadDriver, UnloadDriver, Print, AllocatePool, UsePorts, Break, BugCheck, Fault, EnterUserMode,
  StartSecureCalls, StartSecureCallsOnBoth, Reset,
};

extern DEVICE_OBJECT *WidgetDevice;

volatile ULONG Request, RequestsDone, Ticks[PROCESSORS], Total, SecureProcessors;

ULONG Square(ULONG Value) {
  ULONG Product = Value * Value;
  return Product;
}

ULONG SumOfSquares(ULONG Count) {
  ULONG Sum = 0;
  for (ULONG Index = 1; Index <= Count; Index++) {
    Sum += Square(Index);
  }
  return Sum;
}

LONG IofCallDriver(DEVICE_OBJECT *Device, IRP *Irp) {
  UCHAR Function = Irp->Tail.Overlay.CurrentStackLocation->MajorFunction;
  return ((LONG(*)(DEVICE_OBJECT *, IRP *))Device->DriverObject->MajorFunction[Function])(Device, Irp);
}

static volatile UCHAR IdleProcessorJoins;

void KiRunApplication(KPRCB *Prcb) {
  ULONG64 Root = Prcb->KernelDirectoryTableBase;
  Prcb->KernelDirectoryTableBase = APP_ROOT;
  KiCallUserMode();
  WRITE_CR(3, Prcb->KernelDirectoryTableBase = Root);
}

void KiServeRequest(ULONG Number) {
  switch (Number) {
  case Compute:
    Total += SumOfSquares(3);
    break;
  case LoadDriver:
    MmLoadSystemImage();
    break;
  case UnloadDriver:
    MmUnloadSystemImage();
    break;
  case Print:
    DbgPrint("Hello from %s, after %x requests\n", "the guest", RequestsDone);
    break;
  case AllocatePool:
    IopStartHoarding();
    break;
  case UsePorts:
    WritePort(OutputPort, ReadPort(InputPort) + 1);
    break;
  case Break:
    DbgBreakPoint();
    break;
  case BugCheck:
    KeBugCheckEx(0xe2, 1, 2, 3, 4);
  case Fault:
    WRITE_CR(8, KiProcessorBlock[0]->DebuggerSavedIRQL = 2);
    IofCallDriver(WidgetDevice, &CrashIrp.Irp);
  case EnterUserMode:
    *(UCHAR *)USER_FLAG = 1;
    IdleProcessorJoins = 1;
    KiRunApplication(KiProcessorBlock[0]);
    break;
  case StartSecureCalls:
    SecureProcessors = 1;
    break;
  case StartSecureCallsOnBoth:
    SecureProcessors = 3;
    break;
  case Reset:
    WritePort(0xcf9, 6);
    for (;;) __asm__ volatile("cli; hlt");
  }
}

// A place to stop at.
void KiRequestDone(ULONG Number) {}

void KiTick(ULONG Processor) {
  Ticks[Processor]++;
  if (SecureProcessors >> Processor & 1) VslDoSecureWork(Processor);
}

ULONG KiTakeRequest(void) {
  ULONG Number = __atomic_exchange_n(&Request, 0, __ATOMIC_SEQ_CST);
  if (Number == 0 && (Number = ReadPort(RequestPort))) WritePort(RequestPort, 0);
  return Number;
}

void PoIdle(void) { HalProcessorIdle(); }

void KiWorkLoop(void) {
  for (;;) {
    PoIdle();
    KiTick(0);
    ULONG Number = KiTakeRequest();
    if (Number == 0) continue;
    KiServeRequest(Number);
    RequestsDone++;
    KiRequestDone(Number);
  }
}

void KiIdleLoop(void) {
  for (;;) {
    PoIdle();
    KiTick(1);
    // Tells `run` that the machine is up.
    if (Ticks[1] == 2) WritePort(0xe9, '\n');
    if (__atomic_exchange_n(&IdleProcessorJoins, 0, __ATOMIC_SEQ_CST)) KiRunApplication(KiProcessorBlock[1]);
  }
}
