// What the kernel does for drivers: loads them, prints for them and gives them memory.

#include "guest.h"

enum { LoadSymbols = 3, UnloadSymbols };

typedef struct _KD_SYMBOLS_INFO {
  void *BaseOfDll;
  ULONG_PTR ProcessId;
  ULONG CheckSum, SizeOfImage;
} KD_SYMBOLS_INFO;

void DebugPrint(ANSI_STRING *Text, ULONG Component, ULONG Level);
void DebugService2(ANSI_STRING *Name, KD_SYMBOLS_INFO *Information, ULONG Service);

#define PATH(name) "\\SystemRoot\\System32\\drivers\\" name
#define DRIVER(name, base) \
  {.DllBase = (void *)base, .FullDllName = STRING(PATH(name)), .BaseDllName = STRING(name), .LoadCount = 1, \
   .TimeDateStamp = TIMESTAMP}

MODULE HoardModule = DRIVER("hoard.sys", HOARD_BASE), SprocketModule = DRIVER("sprocket.sys", SPROCKET_BASE);
ANSI_STRING SprocketPath = {sizeof PATH("sprocket.sys") - 1, sizeof PATH("sprocket.sys"), PATH("sprocket.sys")};
DRIVER_OBJECT HoardDriver, SprocketDriver;

// It knows %s and %x.
ULONG DbgPrint(const char *Format, ...) {
  char Buffer[128], *End = Buffer;
  __builtin_va_list Arguments;
  __builtin_va_start(Arguments, Format);
  for (; *Format; Format++) {
    if (*Format != '%') {
      *End++ = *Format;
    } else if (*++Format == 's') {
      for (char *Text = __builtin_va_arg(Arguments, char *); *Text;) *End++ = *Text++;
    } else {
      ULONG Value = __builtin_va_arg(Arguments, ULONG);
      for (int Shift = 28; Shift >= 0; Shift -= 4)
        if (Value >> Shift || Shift == 0) *End++ = "0123456789abcdef"[Value >> Shift & 15];
    }
  }
  DebugPrint(&(ANSI_STRING){End - Buffer, sizeof Buffer, Buffer}, 101, 3);
  return 0;
}

void DbgLoadImageSymbols(ANSI_STRING *Name, void *Base, ULONG_PTR ProcessId) {
  DebugService2(Name, &(KD_SYMBOLS_INFO){Base, ProcessId, 0, SizeOfImage(Base)}, LoadSymbols);
}

void DbgUnLoadImageSymbols(ANSI_STRING *Name, void *Base, ULONG_PTR ProcessId) {
  DebugService2(Name, &(KD_SYMBOLS_INFO){Base, ProcessId, 0, 0}, UnloadSymbols);
}

void MiInsertModule(MODULE *Module) {
  char *Base = Module->DllBase;
  Module->SizeOfImage = SizeOfImage(Base);
  Module->EntryPoint = Base + *(ULONG *)(Base + *(ULONG *)(Base + 0x3c) + 0x28);
  Module->InLoadOrderLinks.Flink = &PsLoadedModuleList;
  Module->InLoadOrderLinks.Blink = PsLoadedModuleList.Blink;
  PsLoadedModuleList.Blink = PsLoadedModuleList.Blink->Flink = &Module->InLoadOrderLinks;
}

void IopStartDriver(MODULE *Module, DRIVER_OBJECT *Driver) {
  ((LONG(*)(DRIVER_OBJECT *, UNICODE_STRING *))Module->EntryPoint)(Driver, &Module->BaseDllName);
}

void MiLoadBootDrivers(void) {
  KernelModule.SizeOfImage = SizeOfImage(__ImageBase);
  MiInsertModule(&HoardModule);
  IopStartDriver(&HoardModule, &HoardDriver);
}

void IopStartHoarding(void) { ((void (*)(void))HoardDriver.DriverStartIo)(); }

// The boot loader has laid the driver out, in pages that are not valid.
void MiToggleSprocket(void) {
  ULONG64 *Entry = (ULONG64 *)PTE_BASE + (SPROCKET_BASE >> 12 & 0xfffffffff);
  for (; *Entry; Entry++) *Entry ^= 1;
  WRITE_CR(3, READ_CR(3));
}

void MmLoadSystemImage(void) {
  if (SprocketDriver.DriverUnload) return;
  MiToggleSprocket();
  MiInsertModule(&SprocketModule);
  DbgLoadImageSymbols(&SprocketPath, SprocketModule.DllBase, -1);
  IopStartDriver(&SprocketModule, &SprocketDriver);
}

void MmUnloadSystemImage(void) {
  if (!SprocketDriver.DriverUnload) return;
  ((void (*)(DRIVER_OBJECT *))SprocketDriver.DriverUnload)(&SprocketDriver);
  SprocketDriver.DriverUnload = 0;
  DbgUnLoadImageSymbols(&SprocketPath, SprocketModule.DllBase, -1);
  LIST_ENTRY *Links = &SprocketModule.InLoadOrderLinks;
  Links->Blink->Flink = Links->Flink;
  Links->Flink->Blink = Links->Blink;
  MiToggleSprocket();

  struct _UNLOADED_DRIVERS *Record = &MmUnloadedDrivers[MmLastUnloadedDriver];
  MmLastUnloadedDriver = (MmLastUnloadedDriver + 1) % 50;
  Copy(&Record->Name, &SprocketModule.BaseDllName, sizeof Record->Name);
  Record->StartAddress = SPROCKET_BASE;
  Record->EndAddress = SPROCKET_BASE + SprocketModule.SizeOfImage;
}

_Alignas(16) UCHAR ExPool[0x4000];
ULONG ExPoolUsed;

// Blocks follow one another, each after 16 bytes that hold its tag, and start again when the pool is full.
void *ExpAllocate(ULONG64 Size, ULONG Tag) {
  ULONG64 Whole = 16 + (Size + 15 & -16);
  if (Whole > sizeof ExPool) return 0;
  if (ExPoolUsed + Whole > sizeof ExPool) ExPoolUsed = 0;
  ULONG *Header = (ULONG *)&ExPool[ExPoolUsed];
  ExPoolUsed += Whole;
  Header[1] = Tag;
  return Header + 4;
}

EXPORT void *ExAllocatePool2(ULONG64 Flags, ULONG64 Size, ULONG Tag) { return ExpAllocate(Size, Tag); }

EXPORT void *ExAllocatePoolWithTag(ULONG Type, ULONG64 Size, ULONG Tag) { return ExpAllocate(Size, Tag); }

EXPORT void ExFreePoolWithTag(void *Block, ULONG Tag) { ((ULONG *)Block)[-3] = 0; }
