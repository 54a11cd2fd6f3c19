// Addresses that the boot loader and both kernels agree on. Those of the images come from `run`.
#pragma once

#define PAGE 0x1000
#define PROCESSORS 2

#define SHARED_DATA 0xfffff78000000000
#define USER_SHARED_DATA 0x7ffe0000
#define LOCAL_APIC 0xfffff7ffffe00000
// Mapped at both trust levels: the code that switches between them, and then a VTL_STATE for each processor.
#define HYPERCALL_PAGE 0xfffff80000100000
#define VTL_STATES (HYPERCALL_PAGE + PAGE)

// app.exe's code. It spins until its flag is cleared.
#define USER_CODE 0x401000
#define USER_FLAG (USER_PAGE + 0xe00)
#define USER_TEXT (USER_PAGE + 0xf00)
