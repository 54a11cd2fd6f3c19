//! The downloader, for the extension host. Batches and their results are JSON that it only passes on.

use std::{io, time::Duration};

use wasm_bindgen::prelude::*;
use wdbg_model::HostFile;
use wdbg_symstore::download::{self, Event, Task, Writer};

use crate::{
    files::{self, Files, Handle, io_error},
    to_js,
};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(extends = Files)]
    #[derive(Clone)]
    pub type Machine;

    #[wasm_bindgen(method)]
    fn start(this: &Machine, id: u32, task: JsValue);

    #[wasm_bindgen(method)]
    fn abort(this: &Machine, id: u32);

    #[wasm_bindgen(method, catch)]
    fn create(this: &Machine, path: &str) -> Result<u32, JsValue>;

    #[wasm_bindgen(method, catch)]
    fn size(this: &Machine, handle: u32) -> Result<f64, JsValue>;

    #[wasm_bindgen(method, catch)]
    fn write(this: &Machine, handle: u32, offset: f64, bytes: &[u8]) -> Result<(), JsValue>;

    #[wasm_bindgen(method, catch)]
    fn sync(this: &Machine, handle: u32) -> Result<(), JsValue>;

    #[wasm_bindgen(method, catch)]
    fn rename(this: &Machine, from: &str, to: &str) -> Result<(), JsValue>;

    #[wasm_bindgen(method)]
    fn remove(this: &Machine, path: &str);
}

#[wasm_bindgen]
pub struct Downloader(download::Downloader);

#[wasm_bindgen]
impl Downloader {
    #[wasm_bindgen(constructor)]
    pub fn new(machine: Machine) -> Downloader {
        Downloader(download::Downloader::new(Box::new(machine)))
    }

    pub fn add(&mut self, batch: &str) -> u32 {
        self.0.add(serde_json::from_str(batch).unwrap_throw())
    }

    pub fn head(&mut self, task: u32, status: u16, headers: JsValue) {
        self.0.provide(
            task,
            Event::Head { status, headers: serde_wasm_bindgen::from_value(headers).unwrap_throw() },
        );
    }

    pub fn data(&mut self, task: u32, bytes: Vec<u8>) {
        self.0.provide(task, Event::Data(bytes));
    }

    pub fn end(&mut self, task: u32) {
        self.0.provide(task, Event::End);
    }

    pub fn fail(&mut self, task: u32, cause: String) {
        self.0.provide(task, Event::Failed(cause));
    }

    pub fn poll(&mut self) -> bool {
        self.0.poll()
    }

    pub fn progress(&self, ticket: u32) -> Option<String> {
        self.0.progress(ticket).map(|progress| progress.to_string())
    }

    pub fn take(&mut self, ticket: u32) -> Option<String> {
        self.0.take(ticket).map(|results| serde_json::to_string(&results).unwrap_throw())
    }

    pub fn cancel(&mut self, ticket: u32) {
        self.0.cancel(ticket);
    }

    pub fn forget(&mut self) {
        self.0.forget();
    }
}

#[wasm_bindgen(js_name = tokenEndpoints)]
pub fn token_endpoints(setting: &str, variable: Option<String>) -> Vec<String> {
    wdbg_symstore::token_endpoints(setting, variable)
}

impl download::Machine for Machine {
    fn now(&self) -> Duration {
        crate::now()
    }

    fn random(&self) -> u32 {
        (js_sys::Math::random() * f64::from(u32::MAX)) as u32
    }

    fn start(&self, id: u32, task: Task) {
        Machine::start(self, id, to_js(&task));
    }

    fn abort(&self, id: u32) {
        Machine::abort(self, id);
    }

    fn open(&self, path: &str) -> io::Result<HostFile> {
        files::open(self, path)
    }

    fn list(&self, folder: &str) -> Vec<String> {
        Files::list(self, folder)
    }

    fn create(&self, path: &str) -> io::Result<Box<dyn Writer>> {
        let number = Machine::create(self, path).map_err(io_error)?;
        Ok(Box::new(FileWriter {
            machine: self.clone(),
            handle: Handle { files: self.clone().into(), number },
        }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        Machine::rename(self, from, to).map_err(io_error)
    }

    fn remove(&self, path: &str) {
        Machine::remove(self, path);
    }
}

struct FileWriter {
    machine: Machine,
    handle: Handle,
}

impl Writer for FileWriter {
    fn size(&self) -> io::Result<u64> {
        self.machine.size(self.handle.number).map(|size| size as u64).map_err(io_error)
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.machine.write(self.handle.number, offset as f64, bytes).map_err(io_error)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.machine.sync(self.handle.number).map_err(io_error)
    }
}
