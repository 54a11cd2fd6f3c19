// The ways into and out of the kernel.

#include "../layout.h"

.macro begin name, section=.text
  .section \section, "xr"
  .balign 16
  .def \name; .scl 2; .type 32; .endef
  .globl \name
\name:
.endm

// rcx is the processor's number, and rdx the secure kernel's entry point.
begin KiSystemStartup
  .seh_proc KiSystemStartup
  .seh_stackalloc 0x28
  .seh_endprologue
  lea CrashThreadBase - 0x30(%rip), %rsp
  jrcxz 1f
  lea IdleThread1Base - 0x30(%rip), %rsp
1:
  call KiInitializeKernel
  int3
  .seh_endproc

.macro machine_frame has_code
  .if \has_code
  .seh_pushframe @code
  .else
  .seh_pushframe
  .endif
.endm

// The gate leads to NAMEShadow, which user mode's page tables map too. `handler` gets the KTRAP_FRAME.
.macro trap name, handler, has_code=0
begin \name\()Shadow, KVASCODE
  .seh_proc \name\()Shadow
  machine_frame \has_code
  .seh_endprologue
  testb $1, 8 + 8 * \has_code(%rsp)
  jz \name
  swapgs
  mov %gs:KERNEL_ROOT_FIELD, %rsp
  mov %rsp, %cr3
  jmp KiUserTrap
  .seh_endproc

begin \name
  .seh_proc \name
  machine_frame \has_code
  .ifeq \has_code
  sub $8, %rsp
  .seh_stackalloc 8
  .endif
  push %rbp
  .seh_pushreg %rbp
  sub $0x158, %rsp
  .seh_stackalloc 0x158
  lea 0x80(%rsp), %rbp
  .seh_setframe %rbp, 0x80
  .seh_endprologue
  .set slot, -0x50
  .irp register, rax, rcx, rdx, r8, r9, r10, r11
  mov %\register, slot(%rbp)
  .set slot, slot + 8
  .endr
  mov %rsp, %rcx
  call \handler
  .set slot, -0x50
  .irp register, rax, rcx, rdx, r8, r9, r10, r11
  mov slot(%rbp), %\register
  .set slot, slot + 8
  .endr
  mov 0xd8(%rbp), %rbp
  add $0x168, %rsp
  iretq
  .seh_endproc
.endm

trap KiUnexpectedInterrupt, KiFatalTrap
trap KiNmiInterrupt, KiProcessNmi
trap KiBreakpointTrap, KiDispatchBreakpoint
trap KiGeneralProtectionFault, KiFatalTrap, 1
trap KiPageFault, KiBugCheckDispatch, 1
trap KiDebugServiceTrap, KdpStub
trap KiClockInterrupt, KeClockInterruptNotify

// User mode runs with interrupts off, and makes no faults.
begin KiUserTrap
  hlt
  jmp KiUserTrap

// Runs app.exe until it makes a system call. It leaves the stack pointer alone.
begin KiCallUserMode
  cli
  mov $USER_CODE, %ecx
  mov $2, %r11d
  mov $SHADOW_ROOT, %eax
  jmp KiKernelSysretExit

begin KiKernelSysretExit, KVASCODE
  mov %rax, %cr3
  swapgs
  sysretq

begin KiSystemCall64Shadow, KVASCODE
  swapgs
  mov %gs:KERNEL_ROOT_FIELD, %rax
  mov %rax, %cr3
  jmp KiSystemCall64

begin KiSystemCall64
  sti
  ret

begin HalProcessorIdle
  sti
  hlt
  ret

begin DbgBreakPoint
  int3
  ret

// The debugger's services. Whoever handles one skips the breakpoint instruction.
begin DebugPrint
  mov %r8d, %r9d
  mov %edx, %r8d
  mov (%rcx), %dx
  mov 8(%rcx), %rcx
  mov $1, %eax
  int $0x2d
  int3
  ret

begin DebugService2
  mov %r8d, %eax
  int $0x2d
  int3
  ret

.macro stack thread
  .data
  .balign PAGE
  .globl \thread\()Limit, \thread\()Top, \thread\()Base
\thread\()Limit:
  .fill 0x3000
\thread\()Top:
\thread\()Base:
  .fill 16
.endm

stack CrashThread
stack IdleThread1

// The saved contexts of a crashed machine point to it.
  .globl CrashTrapFrame
CrashTrapFrame:
