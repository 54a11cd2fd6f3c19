//! The protocol server, for a worker thread.

use std::{io, time::Duration};

use wasm_bindgen::prelude::*;
use wdbg_model::{Cancelled, HostFile};
use wdbg_protocol::{Event, JsonRpc, Notification, Server, Transport};
use wdbg_symstore::{Batch, Fetched, Fetcher};

use crate::files::{self, Files, Handle, io_error};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(extends = Files)]
    pub type Host;

    #[wasm_bindgen(method)]
    fn resolve(this: &Host, path: &str) -> String;

    #[wasm_bindgen(method, catch)]
    fn create(this: &Host, path: &str, appends: bool) -> Result<u32, JsValue>;

    #[wasm_bindgen(method, catch)]
    fn append(this: &Host, handle: u32, bytes: &[u8]) -> Result<usize, JsValue>;

    #[wasm_bindgen(method)]
    fn variable(this: &Host, name: &str) -> Option<String>;

    #[wasm_bindgen(method)]
    fn cancelled(this: &Host) -> bool;

    #[wasm_bindgen(method)]
    fn notify(this: &Host, json: &str, lines: usize);

    /// Blocks until the user has answered, or the request is cancelled.
    #[wasm_bindgen(method)]
    fn confirm(this: &Host, question: &str) -> bool;

    /// Blocks until the downloader has answered, or the request is cancelled.
    #[wasm_bindgen(method)]
    fn fetch(this: &Host, batch: &str) -> Option<String>;
}

#[wasm_bindgen]
pub struct Engine(Server);

#[wasm_bindgen]
impl Engine {
    #[wasm_bindgen(constructor)]
    pub fn new(host: Host) -> Engine {
        Engine(Server::new(Box::new(host)))
    }

    /// Answers in JSON: one string crosses to another thread far faster than many objects do.
    pub fn handle(&mut self, request: JsValue) -> Result<String, JsValue> {
        Ok(serde_json::to_string(&self.0.handle(serde_wasm_bindgen::from_value(request)?)).unwrap_throw())
    }
}

impl wdbg_model::Host for Host {
    fn open(&self, path: &str) -> io::Result<HostFile> {
        files::open(self, path)
    }

    fn list(&self, folder: &str) -> Vec<String> {
        Files::list(self, folder)
    }

    fn variable(&self, name: &str) -> Option<String> {
        Host::variable(self, name)
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled()
    }

    fn progress(&self, message: &str) {
        let event = Event::Progress { message: message.to_owned() };
        Transport::notify(self, Notification { jsonrpc: JsonRpc::Version, event });
    }
}

impl Fetcher for Host {
    fn fetch(&self, mut batch: Batch) -> Result<Vec<Fetched>, Cancelled> {
        // The downloader serves every dump, so it cannot know what a relative path is relative to.
        batch.local_paths().for_each(|path| *path = self.resolve(path));
        let results = Host::fetch(self, &serde_json::to_string(&batch).unwrap_throw()).ok_or(Cancelled)?;
        Ok(serde_json::from_str(&results).unwrap_throw())
    }
}

impl Transport for Host {
    fn create(&self, path: &str, appends: bool) -> io::Result<Box<dyn io::Write>> {
        let number = Host::create(self, path, appends).map_err(io_error)?;
        Ok(Box::new(Writer(Handle { files: Files::clone(self), number })))
    }

    fn locate(&self, path: &str) -> Option<String> {
        Some(self.resolve(path))
    }

    fn now(&self) -> Duration {
        crate::now()
    }

    fn confirm(&self, question: &str) -> bool {
        Host::confirm(self, question)
    }

    fn notify(&self, notification: Notification) {
        let lines = if let Event::Output { lines } = &notification.event { lines.len() } else { 0 };
        Host::notify(self, &serde_json::to_string(&notification).unwrap_throw(), lines);
    }
}

struct Writer(Handle);

impl io::Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.files.unchecked_ref::<Host>().append(self.0.number, bytes).map_err(io_error)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
