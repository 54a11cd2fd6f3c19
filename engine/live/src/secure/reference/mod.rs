//! The reference providers, over QEMU's GDB stub. QEMU has no trust levels, so one address space stands in for VTL1.
//!
//! A stub takes one connection. The control provider has it and answers both protocols, and the memory provider only
//! relays its own to that.

mod control;
mod machine;
mod memory;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::{fs, thread};

use self::{control::Controller, machine::Machine};
pub use super::physical::number;
use super::{messages, physical, provider::LINE_LIMIT, refuse};

pub struct Settings<'a> {
    pub stub: &'a str,
    /// Code that VTL1 runs whenever it is entered. The CR3 that it runs under is VTL1's.
    pub entry: u64,
    /// A file by which the memory provider finds the control provider.
    pub link: &'a Path,
    pub vm_id: String,
    pub vp: u32,
}

enum Call {
    Control(String),
    Memory(memory::Request, TcpStream),
    End,
}

pub fn serve_control(settings: Settings) -> io::Result<()> {
    let machine = Machine::reach(settings.stub, settings.entry, settings.vp)?;
    let mut controller = Controller::new(machine, settings.vm_id, settings.vp);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    fs::write(settings.link, listener.local_addr()?.port().to_string())?;
    let (sender, calls) = mpsc::channel();
    let other = sender.clone();
    thread::spawn(move || pass_on_memory_calls(listener, &other));
    thread::spawn(move || {
        while let Some(line) = next_line(&mut io::stdin().lock()) {
            sender.send(Call::Control(line)).ok();
        }
        sender.send(Call::End)
    });
    print(&[messages::READY_LINE.as_bytes(), b"\n", &messages::line_of(&controller.head())].concat())?;
    for call in calls {
        match call {
            Call::Control(line) => {
                print(&messages::line_of(&controller.answer(serde_json::from_str(&line)?)))?
            }
            // If the memory provider has died, the debugger still has its traps to take out.
            Call::Memory(request, mut relay) => {
                drop(relay.write_all(&request.answer(&mut controller.machine)))
            }
            Call::End => break,
        }
    }
    Ok(())
}

pub fn serve_memory(link: &Path) -> io::Result<()> {
    let Some(port) = fs::read_to_string(link).ok().and_then(|it| it.parse::<u16>().ok()) else {
        return refuse("No control provider has written the link. Give both providers the same --link.");
    };
    fs::remove_file(link)?;
    let mut replies = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    replies.set_nodelay(true)?;
    let mut requests = replies.try_clone()?;
    thread::spawn(move || {
        io::copy(&mut io::stdin(), &mut requests).ok();
        requests.shutdown(Shutdown::Both)
    });
    let mut bytes = [0; 16 << 10];
    while let count @ 1.. = replies.read(&mut bytes)? {
        print(&bytes[..count])?;
    }
    Ok(())
}

fn pass_on_memory_calls(listener: TcpListener, calls: &Sender<Call>) -> io::Result<()> {
    let (mut relay, _) = listener.accept()?;
    drop(listener);
    relay.set_nodelay(true)?;
    writeln!(relay, "{}", physical::READY_LINE)?;
    let mut reader = BufReader::new(relay.try_clone()?);
    while let Some(line) = next_line(&mut reader) {
        calls.send(Call::Memory(memory::Request::read(&line, &mut reader)?, relay.try_clone()?)).ok();
    }
    Ok(())
}

fn next_line(reader: &mut impl BufRead) -> Option<String> {
    let mut line = String::new();
    reader.take(LINE_LIMIT as u64).read_line(&mut line).ok()?;
    line.ends_with('\n').then_some(line)
}

fn print(bytes: &[u8]) -> io::Result<()> {
    io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
}
