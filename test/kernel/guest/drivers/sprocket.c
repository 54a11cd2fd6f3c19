// A driver that comes and goes.

#include "wdm.h"

void SprocketUnload(DRIVER_OBJECT *Driver) { DbgPrint("Sprocket is leaving\n"); }

LONG DriverEntry(DRIVER_OBJECT *Driver, UNICODE_STRING *RegistryPath) {
  Driver->DriverUnload = SprocketUnload;
  DbgPrint("Sprocket has started\n");
  return 0;
}
