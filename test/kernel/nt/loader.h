// The lists of drivers.
#pragma once
#include "base.h"

typedef struct _KLDR_DATA_TABLE_ENTRY {
  LIST_ENTRY InLoadOrderLinks;
  void *ExceptionTable;
  ULONG ExceptionTableSize;
  void *GpValue, *NonPagedDebugInfo, *DllBase, *EntryPoint;
  ULONG SizeOfImage;
  UNICODE_STRING FullDllName, BaseDllName;
  ULONG Flags;
  USHORT LoadCount, SignatureLevel;
  void *SectionPointer;
  ULONG CheckSum, CoverageSectionSize;
  void *CoverageSection, *LoadedImports, *Spare;
  ULONG SizeOfImageNotRounded, TimeDateStamp;
} MODULE;

struct _UNLOADED_DRIVERS {
  UNICODE_STRING Name;
  ULONG_PTR StartAddress, EndAddress;
  LARGE_INTEGER CurrentTime;
};

extern LIST_ENTRY PsLoadedModuleList;
extern MODULE KernelModule, WidgetModule;
extern struct _UNLOADED_DRIVERS *MmUnloadedDrivers;
extern ULONG MmLastUnloadedDriver;
