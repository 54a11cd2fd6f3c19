//! The KD client on a scripted kernel, for what only a real kernel or a bad network would do.

mod habits;
mod kernel;
mod network;
mod user;

use std::io;
use std::net::TcpListener;
use std::thread;
use std::time::{Duration, Instant};

use wdbg_live::kd::{self, serial::Serial};
use wdbg_model::{Event, EventKind, KernelConnection, Notices, Resume, Target};

use self::kernel::{HANG, Kernel};
use self::user::User;

impl User {
    fn connect(&self, connection: String) -> io::Result<Target> {
        kd::connect(&KernelConnection(connection), self, Notices::default())
    }
}

/// The debugger's part starts after the first stop.
fn play(kernel: impl FnOnce(&mut Kernel) + Send + 'static, debugger: impl FnOnce(&Target)) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connection = format!("com:ipport={},port=127.0.0.1", listener.local_addr().unwrap().port());
    let machine = thread::spawn(move || {
        let stream = listener.accept().unwrap().0;
        stream.set_nodelay(true).unwrap();
        kernel(&mut Kernel::new(Serial::new(Box::new(stream))));
    });
    let target = User::default().connect(connection).unwrap();
    assert!(matches!(wait(&target).kind, EventKind::Ready(_)));
    debugger(&target);
    drop(target);
    machine.join().unwrap();
}

fn wait(target: &Target) -> Event {
    let start = Instant::now();
    loop {
        assert!(start.elapsed() < HANG, "the kernel never stopped");
        if let Some(event) = target.execution().unwrap().wait(Duration::from_millis(20)).unwrap() {
            return event;
        }
    }
}

fn resume(target: &Target, how: Resume) -> Event {
    target.execution().unwrap().resume(&how).unwrap();
    wait(target)
}

fn go(target: &Target) -> EventKind {
    resume(target, Resume::default()).kind
}
