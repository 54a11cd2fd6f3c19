//! Help with the text of a script, which needs no session.

use wasm_bindgen::prelude::*;
use wdbg_protocol::typing;

use crate::to_js;

#[wasm_bindgen]
pub fn diagnose(text: &str) -> JsValue {
    to_js(&typing::diagnose(text))
}

#[wasm_bindgen]
pub fn hover(text: &str, cursor: usize) -> JsValue {
    to_js(&typing::hover(text, cursor))
}

#[wasm_bindgen]
pub fn complete(text: &str, cursor: usize) -> JsValue {
    to_js(&typing::complete(text, cursor))
}
