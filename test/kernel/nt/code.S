// The kernel's routines, which only call one another, and the threads' stacks as those calls leave them.
// NAME_SITE is where a routine's call returns to. The driver's sites and frame sizes come from its build.

#if defined(_M_IX86)
#define C(name) _##name
#else
#define C(name) name
#endif

.macro begin name
  .text
  .balign 16
  .def \name; .scl 2; .type 32; .endef
  .globl \name
\name:
.endm

#if defined(_M_X64)

.macro routine name, site, callee=*%rax
  begin \name
  .seh_proc \name
  sub $0x38, %rsp
  .seh_stackalloc 0x38
  .seh_endprologue
  call \callee
\site:
  nop
  add $0x38, %rsp
  ret
  .seh_endproc
.endm

.macro frame return
  .fill 0x38
  .quad \return
.endm

.macro driver_frame size, return
  .fill \size
  .quad \return
.endm

.macro switch_frame
  .fill 0x38
  .quad KiSwapContext_SITE
  frame KiSwapThread_SITE
.endm

#if !defined(GUEST)
  begin KiPageFault
  .seh_proc KiPageFault
  .seh_pushframe @code
  push %rbp
  .seh_pushreg %rbp
  sub $0x158, %rsp
  .seh_stackalloc 0x158
  lea 0x80(%rsp), %rbp
  .seh_setframe %rbp, 0x80
  .seh_endprologue
  mov %rax, -0x50(%rbp)
  mov %rcx, -0x48(%rbp)
  call KiBugCheckDispatch
KiPageFault_SITE:
  int3
  .seh_endproc
#endif

// The frame of KiBugCheckDispatch, the KTRAP_FRAME, and the frame of the function that faulted.
.macro trap
  frame KiPageFault_SITE
  .globl CrashTrapFrame
CrashTrapFrame:
  .fill 0x38
  .quad BAD_ADDRESS // Rcx
  .org CrashTrapFrame + 0xd0
  .quad BAD_ADDRESS // FaultAddress
  .org CrashTrapFrame + 0x168
  .quad WidgetReadStatus_SITE, 0x10, 0x10246, 2f, 0x18
  .quad 0
2:
  driver_frame WidgetReadStatus_FRAME, WidgetDeviceControl_SITE
.endm

#elif defined(_M_ARM64)

.macro routine name, site, callee
  begin \name
  .seh_proc \name
  stp x29, x30, [sp, #-0x40]!
  .seh_save_fplr_x 0x40
  mov x29, sp
  .seh_set_fp
  .seh_endprologue
  .ifb \callee
  blr x8
  .else
  bl \callee
  .endif
\site:
  nop
  .seh_startepilogue
  ldp x29, x30, [sp], #0x40
  .seh_save_fplr_x 0x40
  .seh_endepilogue
  ret
  .seh_endproc
.endm

.macro frame return
1:
  .quad 1f, \return
  .fill 0x30
.endm

.macro driver_frame size, return
  .fill \size - 16
  .quad \return, 0
.endm

.macro switch_frame
  .quad 0, 0, 1f, KiSwapContext_SITE
  frame KiSwapThread_SITE
.endm

  begin KiPageFault
  .seh_proc KiPageFault
  sub sp, sp, #0x150
  .seh_trap_frame
  .seh_endprologue
  stp x30, x29, [sp, #0x138]
  bl KiBugCheckDispatch
KiPageFault_SITE:
  brk #0xf000
  .seh_endproc

.macro trap
  frame KiPageFault_SITE
  .globl CrashTrapFrame
CrashTrapFrame:
  .quad 0, BAD_ADDRESS // FaultAddress
  .org CrashTrapFrame + 0x90
  .long 0x60000144, 0x96000007 // Spsr, Esr
  .quad 2f // Sp
  .org CrashTrapFrame + 0xe0
  .quad BAD_ADDRESS // X8
  .org CrashTrapFrame + 0x138
  .quad WidgetDeviceControl_SITE, 1f, WidgetReadStatus_SITE // Lr, Fp, Pc
2:
  .fill WidgetReadStatus_FRAME
.endm

#else

.macro routine name, site, callee=*%eax
  begin \name
  push %ebp
  mov %esp, %ebp
  sub $0x18, %esp
  call \callee
\site:
  nop
  leave
  ret
.endm

.macro frame return
  .fill 0x18
1:
  .long 1f, \return
.endm

.macro driver_frame size, return
  .fill \size - 4
1:
  .long 1f, \return
.endm

.macro switch_frame
  .long -1, 0, KiSwapContext_SITE
  .long 1f, 0, 0, 0, KiSwapThread_SITE
.endm

  // As Windows' does, it saves ebp last and makes no frame of it.
  begin _KiSwapContext
  .cv_fpo_proc _KiSwapContext 0
  .irp register, ebx, esi, edi, ebp
  push %\register
  .cv_fpo_pushreg %\register
  .endr
  .cv_fpo_endprologue
  call _SwapContext
KiSwapContext_SITE:
  .irp register, ebp, edi, esi, ebx
  pop %\register
  .endr
  ret
  .cv_fpo_endproc

  .section .debug$S, "dr"
  .long 4
  .cv_fpo_data _KiSwapContext
  .cv_stringtable

  begin _KiPageFault
  push %ebp
  mov %esp, %ebp
  call _KiBugCheckDispatch
KiPageFault_SITE:
  int3

// A KTRAP_FRAME starts with copies of ebp and eip, which keep the chain of frames whole.
.macro trap
  frame KiPageFault_SITE
  .globl _CrashTrapFrame
_CrashTrapFrame:
1:
  .long 1f, WidgetReadStatus_SITE, 0xbadb0d00
  .org _CrashTrapFrame + 0x30
  .long 0x23, 0x23, 0, BAD_ADDRESS // SegEs, SegDs, Edx, Ecx
  .org _CrashTrapFrame + 0x60
  .long 1f, 0, WidgetReadStatus_SITE, 8, 0x10246 // Ebp, ErrCode, Eip, SegCs, EFlags
  driver_frame WidgetReadStatus_FRAME, WidgetDeviceControl_SITE
.endm

#endif

#define CALLS(name, callee) routine C(name), name##_SITE, C(callee)
#define CALLS_POINTER(name) routine C(name), name##_SITE

// The guest has working ones.
#if !defined(GUEST)
CALLS_POINTER(KeBugCheck2)
CALLS(KeBugCheckEx, KeBugCheck2)
CALLS(KiBugCheckDispatch, KeBugCheckEx)
CALLS_POINTER(IofCallDriver)
CALLS(IopSynchronousServiceTail, IofCallDriver)
CALLS(NtDeviceIoControlFile, IopSynchronousServiceTail)
#endif
CALLS_POINTER(KiSystemServiceCopyEnd)
#if !defined(GUEST)
CALLS_POINTER(PoIdle)
CALLS(KiIdleLoop, PoIdle)
#endif
CALLS_POINTER(SwapContext)
#if !defined(_M_IX86)
CALLS(KiSwapContext, SwapContext)
#endif
CALLS(KiSwapThread, KiSwapContext)
CALLS(KiCommitThreadWait, KiSwapThread)
CALLS(KeWaitForSingleObject, KiCommitThreadWait)
CALLS(KeWaitForMultipleObjects, KiCommitThreadWait)
CALLS(NtWaitForMultipleObjects, KeWaitForMultipleObjects)
CALLS(KeRemoveQueue, KiCommitThreadWait)
CALLS(ExpWorkerThread, KeRemoveQueue)
CALLS_POINTER(PspSystemThreadStartup)
CALLS(KiStartSystemThread, PspSystemThreadStartup)

.macro stack thread
  .data
  .balign 4096
  .globl \thread\()Limit, \thread\()Top, \thread\()Base
\thread\()Limit:
  .fill 0x800
\thread\()Top:
.endm

.macro end_stack thread
  frame 0
1:
  .fill 0x40
\thread\()Base:
  .fill 16
.endm

.macro waits_in routine
  switch_frame
  frame KiCommitThreadWait_SITE
  frame \routine
.endm

#if !defined(GUEST)
stack C(CrashThread)
  frame KiBugCheckDispatch_SITE
  trap
  driver_frame WidgetDeviceControl_FRAME, IofCallDriver_SITE
  frame IopSynchronousServiceTail_SITE
  frame NtDeviceIoControlFile_SITE
  frame KiSystemServiceCopyEnd_SITE
end_stack C(CrashThread)

stack C(IdleThread1)
end_stack C(IdleThread1)
#endif

stack C(WorkerThread)
  waits_in KeRemoveQueue_SITE
  frame ExpWorkerThread_SITE
  frame PspSystemThreadStartup_SITE
  frame KiStartSystemThread_SITE
end_stack C(WorkerThread)

stack C(PollThread)
  waits_in KeWaitForSingleObject_SITE
  frame WidgetPoll_SITE
  driver_frame WidgetPoll_FRAME, PspSystemThreadStartup_SITE
  frame KiStartSystemThread_SITE
end_stack C(PollThread)

stack C(ServiceThread)
  waits_in KeWaitForMultipleObjects_SITE
  frame NtWaitForMultipleObjects_SITE
  frame KiSystemServiceCopyEnd_SITE
end_stack C(ServiceThread)
