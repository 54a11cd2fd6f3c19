//! The guest as the services of a [`Target`].

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use wdbg_model::*;

use super::guest::Guest;

struct Live(RefCell<Guest>);

pub fn target(guest: Guest) -> Target {
    let (kernel, memory, monitor) =
        (guest.kernel.clone(), guest.memory.clone(), guest.machine.monitor.clone());
    let live = Rc::new(Live(guest.into()));
    kernel.serve(Target {
        physical_memory: Some(memory.physical.clone()),
        paging: Some(memory),
        ports: Some(Rc::new(monitor)),
        model_specific_registers: Some(live.clone()),
        threads: Some(live.clone()),
        execution: Some(live),
        ..Target::new(Arch::X64, "Live kernel", "Live kernel: All of the machine's memory is available")
    })
}

impl Drop for Live {
    fn drop(&mut self) {
        _ = self.detach(false);
    }
}

impl Execution for Live {
    fn wait(&self, timeout: Duration) -> io::Result<Option<Event>> {
        self.0.borrow_mut().wait(timeout)
    }

    fn halt(&self) -> io::Result<Event> {
        self.0.borrow_mut().halt()
    }

    fn resume(&self, how: &Resume) -> io::Result<()> {
        self.0.borrow_mut().resume(how)
    }

    fn set_trap(&self, trap: Trap) -> io::Result<()> {
        self.0.borrow_mut().machine.traps.add(trap)
    }

    fn remove_trap(&self, trap: Trap) -> io::Result<()> {
        self.0.borrow_mut().machine.traps.remove(trap)
    }

    fn write_memory(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.borrow().memory.write(address, bytes)
    }

    fn set_registers(&self, processor: u32, registers: &Registers) -> io::Result<()> {
        self.0.borrow_mut().machine.set_registers(processor, registers)
    }

    fn detach(&self, passes_exception: bool) -> io::Result<()> {
        self.0.borrow_mut().detach(passes_exception)
    }

    fn kill(&self) -> io::Result<()> {
        Err(io::Error::other("The debugger does not switch a Windows machine off. Use qd to leave it."))
    }

    fn failure(&self) -> Option<io::Error> {
        let it = self.0.borrow();
        it.machine.client.failure().filter(|_| !it.is_gone)
    }

    fn reboot(&self, crashes: bool) -> io::Result<()> {
        self.0.borrow_mut().reboot(crashes)
    }
}

impl Threads for Live {
    fn threads(&self) -> Rc<[Thread]> {
        self.0.borrow().machine.processors().map(|id| Thread { id, ..Thread::default() }).collect()
    }

    fn registers(&self, index: usize) -> Registers {
        self.0.borrow().machine.registers(index as u32)
    }
}

impl ModelSpecificRegisters for Live {
    fn read(&self, processor: usize, number: u32) -> io::Result<u64> {
        self.0.borrow().machine.read_model_specific(processor as u32, number)
    }

    fn write(&self, processor: usize, number: u32, value: u64) -> io::Result<()> {
        self.0.borrow().machine.write_model_specific(processor as u32, number, value)
    }
}
