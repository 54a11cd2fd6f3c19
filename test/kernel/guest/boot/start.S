// From multiboot's entry, or a start-up interrupt, to the kernel's. It also holds what the loader copies.

#include "../layout.h"

.macro blob name
  .globl \name
\name:
.endm

  .text
  .code32
  .long 0x1badb002, 0, -0x1badb002

  .globl _start
_start:
  mov $Stack, %esp
  call Load
  xor %ebx, %ebx

// ebx is the processor's number.
EnterLongMode:
  lgdt GdtPointer
  mov $0x620, %eax
  mov %eax, %cr4
  mov BootRoot, %eax
  mov %eax, %cr3
  mov $0xc0000080, %ecx
  rdmsr
  or $0x901, %eax
  wrmsr
  mov $0x80010033, %eax
  mov %eax, %cr0
  ljmp $0x10, $1f
  .code64
1:
  mov %ebx, %ecx
  mov SecureEntry, %rdx
  jmp *KernelEntry

  .code32
SecondStart:
  mov $0x18, %eax
  mov %eax, %ds
  mov $1, %ebx
  jmp EnterLongMode

  .code16
blob RealModeStart
  lgdtl %cs:GdtPointer - RealModeStart
  mov $0x11, %eax
  mov %eax, %cr0
  ljmpl $8, $SecondStart
GdtPointer:
  .word 31
  .long Gdt
blob RealModeEnd

// Stands in for the hypervisor: exchanges the running trust level with the one in the VTL_STATE at rcx.
  .code64
blob HypercallStart
  .irp register, rbx, rbp, rsi, rdi, r12, r13, r14, r15
  push %\register
  .endr
  mov %rcx, %r8
  mov 24(%r8), %r9w
  mov 26(%r8), %r10
  sidt 24(%r8)
  mov $0xc0000101, %ecx
  rdmsr
  xchg %eax, 16(%r8)
  xchg %edx, 20(%r8)
  wrmsr
  mov %cr3, %rax
  xchg %rax, (%r8)
  mov %rax, %cr3
  xchg %rsp, 8(%r8)
  push %r10
  push %r9w
  lidt (%rsp)
  add $10, %rsp
  .irp register, r15, r14, r13, r12, rdi, rsi, rbp, rbx
  pop %\register
  .endr
  mov %r8, %rcx
  ret
blob HypercallEnd

blob UserStart
  pause
  cmpb $0, USER_FLAG
  jne UserStart
  syscall
blob UserEnd

  .data
  .balign 8
Gdt:
  .quad 0, 0x00cf9b000000ffff, 0x00209b0000000000, 0x00cf93000000ffff

.macro image name, file
  .balign 16
blob \name
  .incbin "\file"
.endm

image KernelFile, ntoskrnl.exe
image WidgetFile, widget.sys
image HoardFile, hoard.sys
image SprocketFile, sprocket.sys
image SecureKernelFile, securekernel.exe
image SkciFile, skci.dll

  .bss
  .skip 0x2000
Stack:
