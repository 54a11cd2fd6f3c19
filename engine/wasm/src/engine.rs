//! The protocol server, for a worker thread.

use std::io;

use wasm_bindgen::prelude::*;
use wdbg_model::{Cancelled, HostFile};
use wdbg_protocol::{Notification, Server, Transport};
use wdbg_symstore::{Batch, Fetched};

use crate::{
    files::{self, Files},
    to_js,
};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(extends = Files)]
    pub type Host;

    #[wasm_bindgen(method)]
    fn variable(this: &Host, name: &str) -> Option<String>;

    #[wasm_bindgen(method)]
    fn cancelled(this: &Host) -> bool;

    #[wasm_bindgen(method)]
    fn notify(this: &Host, message: JsValue);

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

    pub fn handle(&mut self, request: JsValue) -> Result<JsValue, JsValue> {
        Ok(to_js(&self.0.handle(serde_wasm_bindgen::from_value(request)?)))
    }
}

impl Transport for Host {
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

    fn fetch(&self, batch: Batch) -> Result<Vec<Fetched>, Cancelled> {
        let results = Host::fetch(self, &serde_json::to_string(&batch).unwrap_throw()).ok_or(Cancelled)?;
        Ok(serde_json::from_str(&results).unwrap_throw())
    }

    fn notify(&self, notification: Notification) {
        Host::notify(self, to_js(&notification));
    }
}
