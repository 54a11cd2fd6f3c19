// The processors. A debugger knows contexts and special registers by heart, so they have Windows' offsets.
#pragma once
#include "ps.h"

#if defined(_M_X64)
typedef struct _CONTEXT {
  _Alignas(16) ULONG64 Home[6];
  ULONG ContextFlags, MxCsr;
  USHORT SegCs, SegDs, SegEs, SegFs, SegGs, SegSs;
  ULONG EFlags;
  ULONG64 Dr[6], Rax, Rcx, Rdx, Rbx, Rsp, Rbp, Rsi, Rdi, R8, R9, R10, R11, R12, R13, R14, R15, Rip;
  UCHAR Rest[0x3d0];
} CONTEXT;

typedef struct _KSPECIAL_REGISTERS {
  ULONG64 Cr0, Cr2, Cr3, Cr4, KernelDr[6];
  USHORT GdtPad[3], GdtLimit;
  void *GdtBase;
  ULONG64 Rest[18];
} KSPECIAL_REGISTERS;

typedef struct _KSWITCH_FRAME {
  ULONG64 P1Home, P2Home, P3Home, P4Home, P5Home;
  UCHAR ApcBypass;
  ULONG64 Rbp, Return;
} KSWITCH_FRAME;
#elif defined(_M_ARM64)
typedef struct _CONTEXT {
  _Alignas(16) ULONG ContextFlags;
  ULONG Cpsr;
  ULONG64 X[29], Fp, Lr, Sp, Pc;
  UCHAR Rest[0x280];
} CONTEXT;

typedef struct _KSPECIAL_REGISTERS {
  ULONG64 Rest[20];
} KSPECIAL_REGISTERS;

typedef struct _KARM64_ARCH_STATE {
  ULONG64 Midr_El1, Sctlr_El1, Actlr_El1, Cpacr_El1, Tcr_El1, Ttbr0_El1, Ttbr1_El1, Rest[61];
} KARM64_ARCH_STATE;

typedef struct _KSWITCH_FRAME {
  UCHAR ApcBypass;
  ULONG64 Tpidr, Fp, Return;
} KSWITCH_FRAME;
#else
typedef struct _CONTEXT {
  ULONG ContextFlags, Dr[6], FloatSave[28], SegGs, SegFs, SegEs, SegDs, Edi, Esi, Ebx, Edx, Ecx, Eax;
  ULONG Ebp, Eip, SegCs, EFlags, Esp, SegSs;
  UCHAR ExtendedRegisters[512];
} CONTEXT;

typedef struct _KSPECIAL_REGISTERS {
  ULONG Cr0, Cr2, Cr3, Cr4, KernelDr[6];
  USHORT GdtPad, GdtLimit;
  void *GdtBase;
  ULONG Rest[9];
} KSPECIAL_REGISTERS;

typedef struct _KSWITCHFRAME {
  ULONG ExceptionList, ApcBypassDisable, RetAddr;
} KSWITCH_FRAME;
#endif

typedef struct _KPROCESSOR_STATE {
#if defined(_M_IX86)
  CONTEXT ContextFrame;
#endif
  KSPECIAL_REGISTERS SpecialRegisters;
#if defined(_M_ARM64)
  KARM64_ARCH_STATE ArchState;
#endif
#if !defined(_M_IX86)
  CONTEXT ContextFrame;
#endif
} KPROCESSOR_STATE;

typedef struct _KPRCB {
  ULONG MxCsr;
  KTHREAD *CurrentThread, *NextThread, *IdleThread;
  ULONG Number;
  UCHAR CpuType, CpuID, CpuStepping, CpuModel;
  ULONG MHz;
  ULONG_PTR GroupSetMember;
  KPROCESSOR_STATE ProcessorState;
  UCHAR DpcRoutineActive, DebuggerSavedIRQL;
  ULONG InterruptCount, KernelTime, UserTime, DpcTime, InterruptTime;
  UCHAR VendorString[13];
  CONTEXT *Context;
#if defined(GUEST)
  ULONG64 KernelDirectoryTableBase;
#endif
} KPRCB;

typedef struct _NT_TIB {
  void *ExceptionList, *StackBase, *StackLimit, *SubSystemTib;
  union {
    void *FiberData;
    ULONG Version;
  };
  void *ArbitraryUserPointer, *Self;
} NT_TIB;

#if defined(_M_IX86)
typedef struct _KPCR {
  NT_TIB NtTib;
  struct _KPCR *SelfPcr;
  KPRCB *Prcb;
  UCHAR Irql;
  ULONG IRR, IrrActive, IDR;
  void *KdVersionBlock, *IDT, *GDT, *TSS;
  USHORT MajorVersion, MinorVersion;
  UCHAR Rest[0xd8];
  KPRCB PrcbData;
} KPCR;
#define PCR_SELF SelfPcr
#define PCR_CURRENT_PRCB Prcb
#define PCR_PRCB PrcbData
#else
typedef struct _KPCR {
  union {
    NT_TIB NtTib;
    struct {
      void *GdtBase, *TssBase, *UserRsp;
      struct _KPCR *Self;
      KPRCB *CurrentPrcb;
    };
  };
  void *IdtBase;
  UCHAR Irql;
  USHORT MajorVersion, MinorVersion;
  KPRCB Prcb;
} KPCR;
#define PCR_SELF Self
#define PCR_CURRENT_PRCB CurrentPrcb
#define PCR_PRCB Prcb
#endif

extern KPRCB *KiProcessorBlock[];
extern ULONG_PTR KiBugCheckData[5];
extern ULONG KeMaximumIncrement;
