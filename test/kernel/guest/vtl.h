// What passes between the trust levels.
#pragma once
#include "cpu.h"

enum { SecureService = 2, NormalCall, SecureSystemCall };

typedef struct _SECURE_CALL {
  UCHAR Operation, Reserved;
  USHORT Service;
  ULONG Context;
  ULONG64 Argument, Result, Rest[10];
} SECURE_CALL;

// The first four fields are those of the level that is not running. See boot/start.S.
typedef struct {
  ULONG64 Root, Stack, GsBase;
  DESCRIPTOR Idt;
  ULONG Status;
  SECURE_CALL Call;
} VTL_STATE;

#define VTL_STATE_OF(processor) ((VTL_STATE *)VTL_STATES + (processor))
#define SWITCH_LEVEL(state) ((void (*)(VTL_STATE *))HYPERCALL_PAGE)(state)
