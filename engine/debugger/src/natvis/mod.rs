//! NatVis: how a library asks for its types to be shown.

use std::rc::Rc;

use crate::{
    Session,
    objects::{Format, Model},
    values::Value,
};

#[derive(Default)]
pub struct Visualizers {}

impl Session {
    /// How a structure, class or union is shown, if any visualizer fits it.
    pub(crate) fn visualize(&self, _object: &Value, _format: &Format) -> Option<Rc<dyn Model>> {
        None
    }
}
