use crate::{Session, error::Result, objects::Object, values::Type};

/// Names that an expression has besides the target's, and that hide those.
pub trait Names {
    fn value(&self, _session: &Session, _name: &str) -> Result<Option<Object>> {
        Ok(None)
    }

    fn ty(&self, _session: &Session, _name: &str) -> Option<Type> {
        None
    }

    /// `name(...)`, or with an object `object.name(...)`.
    fn call(
        &self,
        _session: &Session,
        _of: Option<&Object>,
        _name: &str,
        _arguments: &[Object],
    ) -> Result<Option<Object>> {
        Ok(None)
    }

    /// Whether it has a variable of this name, which now holds the object.
    fn assign(&self, _session: &Session, _name: &str, _object: &Object) -> Result<bool> {
        Ok(false)
    }

    /// Whether the user wrote the expression. Only then does it see the frame's variables and the registers, and
    /// may it change memory.
    fn is_users(&self) -> bool {
        true
    }

    /// Whether only the expression's type is wanted, and whether every name in it exists.
    fn is_dry(&self) -> bool {
        false
    }
}

pub struct NoNames;

impl Names for NoNames {}
