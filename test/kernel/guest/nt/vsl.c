// The normal kernel's side of calls to the secure kernel.

#include "guest.h"

// Stand-ins for the hypervisor's handlers, which are passed at each switch.
void HvCallVtlCall(ULONG64 Processor, ULONG64 TargetLevel) {}
void HvCallVtlReturn(ULONG64 Processor, ULONG64 TargetLevel) {}

void HvlSwitchToVsmVtl1(ULONG Processor) {
  HvCallVtlCall(Processor, 1);
  __asm__ volatile("cli");
  SWITCH_LEVEL(VTL_STATE_OF(Processor));
  __asm__ volatile("sti");
  HvCallVtlReturn(Processor, 0);
}

// The first switch takes eight registers and a return address from the stack.
void VslInitialize(ULONG Processor, void *Entry) {
  VTL_STATE *State = VTL_STATE_OF(Processor);
  ULONG64 *Stack = (ULONG64 *)(VTL_STATES + PAGE) - 16 * (Processor + 1);
  Stack[8] = (ULONG64)Entry;
  State->Root = SECURE_ROOT;
  State->Stack = (ULONG64)Stack;
  State->Call.Context = Processor;
  SWITCH_LEVEL(State);
}

ULONG64 VslpDispatchIumSyscall(ULONG Processor) { return Ticks[Processor]; }

ULONG VslpEnterIumSecureMode(UCHAR Operation, USHORT Service, ULONG Processor, SECURE_CALL *Call) {
  VTL_STATE *State = VTL_STATE_OF(Processor);
  Call->Operation = Operation;
  Call->Service = Service;
  Call->Context = Processor;
  Copy(&State->Call, Call, sizeof *Call);
  HvlSwitchToVsmVtl1(Processor);
  while (State->Call.Operation == NormalCall) {
    State->Call.Result = VslpDispatchIumSyscall(Processor);
    HvlSwitchToVsmVtl1(Processor);
  }
  Copy(Call, &State->Call, sizeof *Call);
  return State->Status;
}

SECURE_CALL VslCalls[PROCESSORS];

void VslDoSecureWork(ULONG Processor) {
  SECURE_CALL *Call = &VslCalls[Processor];
  for (USHORT Service = 1; Service <= 3; Service++) {
    Call->Argument = 0x100 * Service;
    VslpEnterIumSecureMode(SecureService, Service, Processor, Call);
  }
  VslpEnterIumSecureMode(SecureSystemCall, 7, Processor, Call);
}
