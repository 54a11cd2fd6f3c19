// The processor, as both kernels use it.
#pragma once
#include "../nt/base.h"
#include "layout.h"

#define EXPORT __declspec(dllexport)
#define KERNEL_CODE 0x10

enum { Efer = 0xc0000080, Star, Lstar, FlagMask = 0xc0000084, GsBase = 0xc0000101, KernelGsBase };

typedef struct __attribute__((packed)) {
  USHORT Limit;
  void *Base;
} DESCRIPTOR;

typedef struct _KIDTENTRY64 {
  USHORT OffsetLow, Selector;
  USHORT IstIndex : 3, Reserved0 : 5, Type : 5, Dpl : 2, Present : 1;
  USHORT OffsetMiddle;
  ULONG OffsetHigh, Reserved1;
} KIDTENTRY64;

#define INLINE static inline __attribute__((always_inline, nodebug))
#define READ_CR(number) ({ ULONG64 Value; __asm__ volatile("mov %%cr" #number ", %0" : "=r"(Value)); Value; })
#define WRITE_CR(number, value) __asm__ volatile("mov %0, %%cr" #number : : "r"((ULONG64)(value)) : "memory")

INLINE void WriteMsr(ULONG Number, ULONG64 Value) {
  __asm__ volatile("wrmsr" : : "c"(Number), "a"((ULONG)Value), "d"((ULONG)(Value >> 32)));
}

INLINE UCHAR ReadPort(USHORT Port) {
  UCHAR Value;
  __asm__ volatile("inb %1, %0" : "=a"(Value) : "d"(Port));
  return Value;
}

INLINE void WritePort(USHORT Port, UCHAR Value) { __asm__ volatile("outb %0, %1" : : "a"(Value), "d"(Port)); }

INLINE void Copy(void *To, const void *From, ULONG64 Size) {
  __asm__ volatile("rep movsb" : "+D"(To), "+S"(From), "+c"(Size) : : "memory");
}

INLINE void SetGate(KIDTENTRY64 *Gate, void *Handler) {
  Gate->OffsetLow = (ULONG64)Handler;
  Gate->OffsetMiddle = (ULONG64)Handler >> 16;
  Gate->OffsetHigh = (ULONG64)Handler >> 32;
  Gate->Selector = KERNEL_CODE;
  Gate->Type = 0xe;
  Gate->Present = 1;
}

INLINE ULONG SizeOfImage(char *Base) { return *(ULONG *)(Base + *(ULONG *)(Base + 0x3c) + 0x50); }

extern char __ImageBase[];
