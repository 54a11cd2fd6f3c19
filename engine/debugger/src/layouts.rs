//! Windows' own structures, for when its symbols are not at hand.

use crate::{Session, values::Type};

/// `name` may start with `module!`.
pub fn find(_session: &Session, _name: &str) -> Option<Type> {
    None
}
