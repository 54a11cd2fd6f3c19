// What a debugger reads without symbols, and so finds at Windows' own offsets.

#include "ke.h"
#include "loader.h"

extern char __ImageBase[];
extern void *ObpRootDirectoryObject, *ObpTypeObjectType;

LIST_ENTRY PsLoadedModuleList = LINKS(KernelModule.InLoadOrderLinks, WidgetModule.InLoadOrderLinks);

// The writer fills in the kernel's size.
MODULE KernelModule = {LINKS(WidgetModule.InLoadOrderLinks, PsLoadedModuleList), .DllBase = __ImageBase,
                       .FullDllName = STRING("\\SystemRoot\\system32\\ntoskrnl.exe"),
                       .BaseDllName = STRING("ntoskrnl.exe"), .LoadCount = 1, .TimeDateStamp = TIMESTAMP};
MODULE WidgetModule = {LINKS(PsLoadedModuleList, KernelModule.InLoadOrderLinks), .DllBase = (void *)DRIVER_BASE,
                       .SizeOfImage = DRIVER_SIZE,
                       .FullDllName = STRING("\\SystemRoot\\System32\\drivers\\widget.sys"),
                       .BaseDllName = STRING("widget.sys"), .LoadCount = 1, .TimeDateStamp = TIMESTAMP};

struct _UNLOADED_DRIVERS MiUnloadedDrivers[50] = {
    {STRING("gadget.sys"), DRIVER_BASE + 0x100000, DRIVER_BASE + 0x108000, {CRASH_TIME - 60 * SECONDS}},
    {STRING("gizmo.sys"), DRIVER_BASE + 0x200000, DRIVER_BASE + 0x20c000, {CRASH_TIME - 30 * SECONDS}},
}, *MmUnloadedDrivers = MiUnloadedDrivers;
ULONG MmLastUnloadedDriver = 2;

char NtBuildLab[] = "19041.1.test.240301-1200";
ULONG CmNtCSDVersion;
ULONG_PTR MmSystemRangeStart = sizeof(void *) == 8 ? 0xffff800000000000 : 0x80000000;
ULONG_PTR MmUserProbeAddress = sizeof(void *) == 8 ? 0x7fffffff0000 : 0x7fff0000;

// An address in 64 bits, with its sign extended.
typedef struct {
  void *Address;
#if defined(_M_IX86)
  LONG Sign;
#endif
} WIDE;

#if defined(_M_IX86)
#define AT(address) {address, -1}
#else
#define AT(address) {address}
#endif

// The gap from one offset to another.
#define GAP(from, to) UCHAR Gap##from[to - from]

struct _KDDEBUGGER_DATA64 {
  WIDE Flink, Blink;
  char OwnerTag[4];
  ULONG Size;
  WIDE KernBase;
  GAP(0x20, 0x36);
  USHORT PaeEnabled;
  GAP(0x38, 0x48);
  WIDE PsLoadedModuleList, PsActiveProcessHead;
  GAP(0x58, 0x78);
  WIDE KeTimeIncrement, KeBugCheckCallbackListHead, KiBugcheckData, IopErrorLogListHead;
  WIDE ObpRootDirectoryObject, ObpTypeObjectType;
  GAP(0xa8, 0x138);
  ULONG64 MmPageSize;
  GAP(0x140, 0x1d0);
  WIDE MmSystemRangeStart, MmUserProbeAddress;
  GAP(0x1e0, 0x208);
  WIDE NtBuildLab, KiNormalSystemCall, KiProcessorBlock, MmUnloadedDrivers, MmLastUnloadedDriver;
  GAP(0x230, 0x268);
  WIDE CmNtCSDVersion;
  GAP(0x270, 0x298);
  USHORT OffsetKThreadNextProcessor, OffsetKThreadTeb, OffsetKThreadKernelStack, OffsetKThreadInitialStack;
  USHORT OffsetKThreadApcProcess, OffsetKThreadState, OffsetKThreadBStore, OffsetKThreadBStoreLimit;
  USHORT SizeEProcess, OffsetEprocessPeb, OffsetEprocessParentCID, OffsetEprocessDirectoryTableBase;
  USHORT SizePrcb, OffsetPrcbDpcRoutine, OffsetPrcbCurrentThread, OffsetPrcbMhz, OffsetPrcbCpuType;
  USHORT OffsetPrcbVendorString, OffsetPrcbProcStateContext, OffsetPrcbNumber, SizeEThread;
  GAP(0x2c2, 0x2e0);
  USHORT SizePcr, OffsetPcrSelfPcr, OffsetPcrCurrentPrcb, OffsetPcrContainedPrcb;
  GAP(0x2e8, 0x2f2);
  USHORT OffsetPrcbProcStateSpecialReg, GdtR0Code, GdtR0Data, GdtR0Pcr, GdtR3Code, GdtR3Data, GdtR3Teb;
  GAP(0x300, 0x338);
  USHORT OffsetPrcbContext, OffsetPrcbMaxBreakpoints, OffsetPrcbMaxWatchpoints;
  ULONG OffsetKThreadStackLimit, OffsetKThreadStackBase, OffsetKThreadQueueListEntry, OffsetEThreadIrpList;
  USHORT OffsetPrcbIdleThread, OffsetPrcbNormalDpcState, OffsetPrcbDpcStack, OffsetPrcbIsrStack;
  USHORT SizeKDPC_STACK_FRAME, OffsetKPriQueueThreadListHead, OffsetKThreadWaitReason, Padding;
  ULONG64 PteBase;
  GAP(0x368, 0x380);
} KdDebuggerDataBlock;
_Static_assert(sizeof KdDebuggerDataBlock == 0x380, "");

LIST_ENTRY KdpDebuggerDataListHead = {(void *)&KdDebuggerDataBlock, (void *)&KdDebuggerDataBlock};

struct _KDDEBUGGER_DATA64 KdDebuggerDataBlock = {
    AT(&KdpDebuggerDataListHead), AT(&KdpDebuggerDataListHead), "KDBG", 0x380, AT(__ImageBase),
    .PsLoadedModuleList = AT(&PsLoadedModuleList),
    .PsActiveProcessHead = AT(&PsActiveProcessHead),
    .KeTimeIncrement = AT(&KeMaximumIncrement),
    .KiBugcheckData = AT(KiBugCheckData),
    .ObpRootDirectoryObject = AT(&ObpRootDirectoryObject),
    .ObpTypeObjectType = AT(&ObpTypeObjectType),
    .MmPageSize = 0x1000,
    .MmSystemRangeStart = AT(&MmSystemRangeStart),
    .MmUserProbeAddress = AT(&MmUserProbeAddress),
    .NtBuildLab = AT(NtBuildLab),
    .KiProcessorBlock = AT(KiProcessorBlock),
    .MmUnloadedDrivers = AT(&MmUnloadedDrivers),
    .MmLastUnloadedDriver = AT(&MmLastUnloadedDriver),
    .CmNtCSDVersion = AT(&CmNtCSDVersion),
    .OffsetKThreadNextProcessor = offsetof(KTHREAD, NextProcessor),
    .OffsetKThreadTeb = offsetof(KTHREAD, Teb),
    .OffsetKThreadKernelStack = offsetof(KTHREAD, KernelStack),
    .OffsetKThreadInitialStack = offsetof(KTHREAD, InitialStack),
    .OffsetKThreadApcProcess = offsetof(KTHREAD, ApcState.Process),
    .OffsetKThreadState = offsetof(KTHREAD, State),
    .SizeEProcess = sizeof(EPROCESS),
    .OffsetEprocessPeb = offsetof(EPROCESS, Peb),
    .OffsetEprocessParentCID = offsetof(EPROCESS, InheritedFromUniqueProcessId),
    .OffsetEprocessDirectoryTableBase = offsetof(EPROCESS, Pcb.DirectoryTableBase),
    .SizePrcb = sizeof(KPRCB),
    .OffsetPrcbDpcRoutine = offsetof(KPRCB, DpcRoutineActive),
    .OffsetPrcbCurrentThread = offsetof(KPRCB, CurrentThread),
    .OffsetPrcbMhz = offsetof(KPRCB, MHz),
    .OffsetPrcbCpuType = offsetof(KPRCB, CpuType),
    .OffsetPrcbVendorString = offsetof(KPRCB, VendorString),
    .OffsetPrcbProcStateContext = offsetof(KPRCB, ProcessorState.ContextFrame),
    .OffsetPrcbNumber = offsetof(KPRCB, Number),
    .SizeEThread = sizeof(ETHREAD),
    .SizePcr = sizeof(KPCR),
    .OffsetPcrSelfPcr = offsetof(KPCR, PCR_SELF),
    .OffsetPcrCurrentPrcb = offsetof(KPCR, PCR_CURRENT_PRCB),
    .OffsetPcrContainedPrcb = offsetof(KPCR, PCR_PRCB),
    .OffsetPrcbProcStateSpecialReg = offsetof(KPRCB, ProcessorState.SpecialRegisters),
#if defined(_M_IX86)
    .GdtR0Code = 8, .GdtR0Data = 0x10, .GdtR0Pcr = 0x30, .GdtR3Code = 0x1b, .GdtR3Data = 0x23, .GdtR3Teb = 0x3b,
#elif defined(_M_X64)
    .GdtR0Code = 0x10, .GdtR0Data = 0x18, .GdtR3Code = 0x33, .GdtR3Data = 0x2b,
#endif
    .OffsetPrcbContext = offsetof(KPRCB, Context),
    .OffsetKThreadStackLimit = offsetof(KTHREAD, StackLimit),
    .OffsetKThreadStackBase = offsetof(KTHREAD, StackBase),
    .OffsetEThreadIrpList = offsetof(ETHREAD, IrpList),
    .OffsetPrcbIdleThread = offsetof(KPRCB, IdleThread),
    .OffsetKThreadWaitReason = offsetof(KTHREAD, WaitReason),
#if defined(GUEST)
    .PteBase = PTE_BASE,
#endif
};
