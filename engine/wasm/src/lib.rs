//! The protocol server, bound to JavaScript.

use std::io;

use serde::Serialize;
use wasm_bindgen::prelude::*;
use wdbg_model::{HostFile, ReadAt};
use wdbg_protocol::{Notification, Server, Transport};

#[wasm_bindgen]
extern "C" {
    #[derive(Clone)]
    pub type Host;

    #[wasm_bindgen(method, catch)]
    fn open(this: &Host, path: &str) -> Result<OpenFile, JsValue>;

    #[wasm_bindgen(method, catch)]
    fn read(this: &Host, handle: u32, offset: f64, into: &mut [u8]) -> Result<usize, JsValue>;

    #[wasm_bindgen(method)]
    fn close(this: &Host, handle: u32);

    #[wasm_bindgen(method)]
    fn list(this: &Host, folder: &str) -> Vec<String>;

    #[wasm_bindgen(method)]
    fn cancelled(this: &Host) -> bool;

    #[wasm_bindgen(method)]
    fn notify(this: &Host, message: JsValue);

    type OpenFile;

    #[wasm_bindgen(method, getter)]
    fn handle(this: &OpenFile) -> u32;

    #[wasm_bindgen(method, getter)]
    fn size(this: &OpenFile) -> f64;
}

/// A panic ends the instance either way. As an exception it at least says where.
#[wasm_bindgen(start)]
fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        wasm_bindgen::throw_str(&panic.location().map_or("a panic".into(), |at| format!("a panic at {at}")))
    }));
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

fn to_js(message: &impl Serialize) -> JsValue {
    message.serialize(&serde_wasm_bindgen::Serializer::json_compatible()).unwrap_throw()
}

impl Transport for Host {
    fn open(&self, path: &str) -> io::Result<HostFile> {
        let file = Host::open(self, path).map_err(|error| {
            let code = js_sys::Reflect::get(&error, &"code".into()).ok().and_then(|code| code.as_string());
            match code.as_deref().unwrap_or("unknown error") {
                "ENOENT" | "ENOTDIR" => io::ErrorKind::NotFound.into(),
                "EACCES" | "EPERM" => io::ErrorKind::PermissionDenied.into(),
                "EBUSY" => io::ErrorKind::ResourceBusy.into(),
                "EISDIR" => io::ErrorKind::IsADirectory.into(),
                code => io::Error::other(code),
            }
        })?;
        Ok(HostFile {
            reader: Box::new(Reader { host: self.clone(), handle: file.handle() }),
            size: file.size() as u64,
        })
    }

    fn list(&self, folder: &str) -> Vec<String> {
        Host::list(self, folder)
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled()
    }

    fn notify(&self, notification: Notification) {
        Host::notify(self, to_js(&notification));
    }
}

struct Reader {
    host: Host,
    handle: u32,
}

impl ReadAt for Reader {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> usize {
        wdbg_model::read_pieces(offset, into, |at, into| {
            self.host.read(self.handle, at as f64, into).unwrap_or(0)
        })
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.host.close(self.handle);
    }
}
