//! `wdbg` as a child of itself, so that a crash or a hang costs one dump. The two write each other lines of JSON.

use std::{
    env,
    io::{self, BufRead, BufReader, Write},
    process::{self, Command, Stdio},
    sync::mpsc::{self, Sender},
    thread,
};

use serde::{Serialize, de::DeserializeOwned};

/// Ends its process when dropped.
pub struct Subprocess {
    process: process::Child,
    /// A thread writes these, so that a frozen child blocks nobody.
    input: Option<Sender<String>>,
}

impl Subprocess {
    /// Runs `wdbg WORD`. `receive` is called on a thread of its own, and dropped when the child's output ends.
    pub fn start<M: DeserializeOwned>(
        word: &str,
        receive: impl FnMut(M) + Send + 'static,
    ) -> io::Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        command.arg(word).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        // Ctrl+C would look like the fault of its dump.
        wdbg_live::spare_interrupts(&mut command);
        let mut process = command.spawn()?;
        let (mut stdin, stdout) = process.stdin.take().zip(process.stdout.take()).expect("two pipes");
        let (input, lines) = mpsc::channel::<String>();
        thread::spawn(move || lines.into_iter().try_for_each(|line| stdin.write_all(line.as_bytes())));
        thread::spawn(move || messages(BufReader::new(stdout)).for_each(receive));
        Ok(Subprocess { process, input: Some(input) })
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// If it has died, the end of its messages says so.
    pub fn send(&self, message: &impl Serialize) {
        if let Some(input) = &self.input {
            input.send(line_of(message)).ok();
        }
    }

    /// The child sees the same as if its parent had died.
    pub fn close_input(&mut self) {
        self.input = None;
    }

    pub fn kill(&mut self) {
        self.process.kill().ok();
    }

    /// Says how it ended.
    pub fn end(&mut self) -> String {
        self.kill();
        self.process.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

impl Drop for Subprocess {
    fn drop(&mut self) {
        self.end();
    }
}

/// They end when the parent is gone, however it ended.
pub fn from_parent<M: DeserializeOwned>() -> impl Iterator<Item = M> {
    messages(io::stdin().lock())
}

pub fn tell_parent(message: &impl Serialize) {
    // If nobody listens, the end of the input is about to end this process.
    io::stdout().write_all(line_of(message).as_bytes()).ok();
}

fn messages<M: DeserializeOwned>(pipe: impl BufRead) -> impl Iterator<Item = M> {
    pipe.lines().map_while(|line| serde_json::from_str(&line.ok()?).ok())
}

fn line_of(message: &impl Serialize) -> String {
    serde_json::to_string(message).expect("plain data") + "\n"
}
