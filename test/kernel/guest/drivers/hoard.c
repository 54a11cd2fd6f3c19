// A driver that allocates pool.

#include "wdm.h"

void *HoardBlocks[3];

void HoardAllocate(void) {
  HoardBlocks[0] = ExAllocatePool2(0x40, 0x30, '1drH');
  HoardBlocks[1] = ExAllocatePoolWithTag(1, 0x200, '2drH');
  HoardBlocks[2] = ExAllocatePool2(0x100, 0x100000, '3drH');
  ExFreePoolWithTag(HoardBlocks[0], '1drH');
}

LONG DriverEntry(DRIVER_OBJECT *Driver, UNICODE_STRING *RegistryPath) {
  Driver->DriverStartIo = HoardAllocate;
  return 0;
}
