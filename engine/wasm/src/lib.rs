//! The engine and the downloader, bound to JavaScript.

mod downloader;
mod engine;
mod files;
mod typing;

use serde::Serialize;
use wasm_bindgen::prelude::*;

/// A panic ends the instance either way. As an exception it at least says where.
#[wasm_bindgen(start)]
fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        wasm_bindgen::throw_str(&panic.location().map_or("a panic".into(), |at| format!("a panic at {at}")))
    }));
}

fn to_js(message: &impl Serialize) -> JsValue {
    message.serialize(&serde_wasm_bindgen::Serializer::json_compatible()).unwrap_throw()
}

/// Since 1970.
fn now() -> std::time::Duration {
    std::time::Duration::from_millis(js_sys::Date::now() as u64)
}
