//! The functions that NatVis files define.

use super::{functions, schema::Intrinsic, scope::Scope};
use crate::{
    Session,
    error::{Error, Result},
    objects::Object,
    values::Value,
};

impl Session {
    /// `name(...)`, or with an object `object.name(...)`. `None` if neither a file nor the debugger defines it.
    pub(crate) fn call_intrinsic(
        &self,
        of: Option<&Object>,
        name: &str,
        arguments: &[Object],
        is_dry: bool,
    ) -> Result<Option<Object>> {
        let Some(of) = of else {
            for file in self.natvis_files(None) {
                let scope = Scope { is_dry, ..Scope::default() };
                if let found @ Some(_) =
                    scope.call_one_of(self, &file.document.intrinsics, name, arguments)?
                {
                    return Ok(found);
                }
            }
            return functions::call(self, name, arguments, is_dry);
        };
        let Object::Native(value) = of else { return Ok(None) };
        let object = match value.ty.item() {
            Some(ty) if is_dry => Value::at(ty.clone(), 0),
            _ => value.target(self.readable()).and_then(Result::ok).unwrap_or_else(|| value.clone()),
        };
        let mut failure = None;
        for candidate in self.candidates(&object).iter() {
            let Some(scope) = candidate.scope(self, &object) else { continue };
            match (Scope { is_dry, ..scope }).call_one_of(
                self,
                &candidate.entry().intrinsics,
                name,
                arguments,
            ) {
                Ok(None) => {}
                Err(error @ Error::Message(_)) => failure = failure.or(Some(error)),
                result => return result,
            }
        }
        failure.map_or(Ok(None), Err)
    }
}

impl Scope {
    /// Of the overloads that bind, the first whose parameters have the arguments' own types, or else the first.
    pub fn call_one_of(
        &self,
        session: &Session,
        all: &[Intrinsic],
        name: &str,
        arguments: &[Object],
    ) -> Result<Option<Object>> {
        let fits = |it: &&Intrinsic| it.name == name && it.parameters.len() == arguments.len();
        let mut overloads = Vec::from_iter(all.iter().filter(fits));
        if overloads.len() > 1 {
            let is_exact = |((_, ty), argument): (&(String, String), &Object)| {
                self.spelled_type(session, ty).as_ref() == argument.value().map(|it| &it.ty)
            };
            overloads.sort_by_cached_key(|it| !it.parameters.iter().zip(arguments).all(is_exact));
        }
        let Some((last, others)) = overloads.split_last() else { return Ok(None) };
        session.metered(|| {
            let chosen = others.iter().find(|it| self.dry().run(session, it, arguments).is_ok());
            self.run(session, chosen.unwrap_or(last), arguments).map(Some)
        })
    }

    fn run(&self, session: &Session, intrinsic: &Intrinsic, arguments: &[Object]) -> Result<Object> {
        let convert = |ty: &str, object: &Object| match object {
            Object::Text(_) => Ok(object.clone()),
            _ => {
                let ty =
                    self.spelled_type(session, ty).ok_or_else(|| format!("Unable to find type '{ty}'"))?;
                session.convert(ty, object, self).map(Object::from)
            }
        };
        let parameter =
            |((name, ty), argument): (&(String, String), _)| Ok((name.clone(), convert(ty, argument)?));
        let variables =
            intrinsic.parameters.iter().zip(arguments).map(parameter).collect::<Result<Vec<_>>>()?;
        let result =
            Scope { variables: variables.into(), ..self.clone() }.object(session, &intrinsic.formula)?;
        intrinsic.result.as_ref().map_or(Ok(result.clone()), |ty| convert(ty, &result))
    }
}
