//! Reads objects of the engine's data model.
//!
//! SAFETY, for every call here: each pointer is to a local that outlives the call.

use std::io;

use wdbg_model::Scalar;
use windows::{
    Win32::{
        Foundation::E_BOUNDS,
        System::{Diagnostics::Debug::Extensions::*, Variant::*},
    },
    core::{BSTR, HSTRING, Interface, Result},
};

use super::engine::{Engine, failure};

pub struct Object(IModelObject);

pub struct Items(IModelIterator);

impl Engine {
    /// As `dx` does.
    pub fn evaluate(&self, expression: &str) -> io::Result<Object> {
        let (mut manager, mut host, mut object) = (None, None, None);
        let mut evaluate = || unsafe {
            self.client.cast::<IHostDataModelAccess>()?.GetDataModel(&mut manager, &mut host)?;
            let host = host.take().ok_or_else(windows::core::Error::empty)?;
            let (context, expression) = (host.GetCurrentContext()?, HSTRING::from(expression));
            let evaluator = host.cast::<IDebugHostEvaluator>()?;
            evaluator.EvaluateExtendedExpression(&context, &expression, None, &mut object, None)
        };
        outcome(evaluate(), object)
    }
}

/// A failure may come with an object that explains it.
fn outcome(result: Result<()>, object: Option<IModelObject>) -> io::Result<Object> {
    let is_error = |it: &Object| unsafe { it.0.GetKind() } == Ok(ObjectError);
    match (result, object.map(Object)) {
        (_, Some(error)) if is_error(&error) => Err(io::Error::other(format!(
            "WinDbg's engine says: {}",
            error.text().unwrap_or_default().trim()
        ))),
        (Ok(()), Some(object)) => Ok(object),
        (result, _) => Err(failure(result.err().unwrap_or_else(windows::core::Error::empty))),
    }
}

impl Object {
    pub fn get(&self, key: &str) -> io::Result<Object> {
        let mut object = None;
        let result = unsafe { self.0.GetKeyValue(&HSTRING::from(key), Some(&mut object), None) };
        if result.is_err() && object.is_none() {
            return Err(io::Error::other(format!("WinDbg's engine gave an object that has no {key}.")));
        }
        outcome(result, object)
    }

    pub fn number(&self, key: &str) -> io::Result<u64> {
        match self.get(key)?.scalar() {
            Scalar::Signed(value) => Ok(value as u64),
            Scalar::Unsigned(value) => Ok(value),
            _ => Err(io::Error::other(format!("WinDbg's engine gave a {key} that is not a number."))),
        }
    }

    pub fn scalar(&self) -> Scalar {
        // SAFETY: Each field of the union is read only under its own tag.
        unsafe {
            let Ok(variant) = self.0.GetIntrinsicValue() else { return Scalar::Other };
            let value = &variant.Anonymous.Anonymous.Anonymous;
            match variant.vt() {
                VT_I1 => Scalar::Signed(value.cVal.into()),
                VT_I2 => Scalar::Signed(value.iVal.into()),
                VT_I4 | VT_INT => Scalar::Signed(value.lVal.into()),
                VT_I8 => Scalar::Signed(value.llVal),
                VT_UI1 => Scalar::Unsigned(value.bVal.into()),
                VT_UI2 => Scalar::Unsigned(value.uiVal.into()),
                VT_UI4 | VT_UINT => Scalar::Unsigned(value.ulVal.into()),
                VT_UI8 => Scalar::Unsigned(value.ullVal),
                VT_BOOL => Scalar::Unsigned(value.boolVal.as_bool().into()),
                VT_R4 => Scalar::Float(value.fltVal.into()),
                VT_R8 => Scalar::Float(value.dblVal),
                _ => Scalar::Other,
            }
        }
    }

    /// A string, or what any other object shows as.
    pub fn text(&self) -> io::Result<String> {
        // SAFETY: The field of the union is read only under its own tag.
        unsafe {
            match self.0.GetIntrinsicValue() {
                Ok(it) if it.vt() == VT_BSTR => {
                    Ok(String::from_utf16_lossy(&it.Anonymous.Anonymous.Anonymous.bstrVal))
                }
                _ => {
                    let shown = self.concept::<IStringDisplayableConcept>()?.ToDisplayString(&self.0, None);
                    shown.map(|it| String::from_utf16_lossy(&it)).map_err(failure)
                }
            }
        }
    }

    pub fn items(&self) -> io::Result<Items> {
        unsafe { self.concept::<IIterableConcept>()?.GetIterator(&self.0).map(Items).map_err(failure) }
    }

    /// Those of its properties that are not methods, up to the first that cannot be had.
    pub fn properties(&self) -> impl Iterator<Item = (String, Object)> {
        let keys = unsafe { self.0.EnumerateKeyValues().ok() };
        let all = std::iter::from_fn(move || {
            let (mut name, mut value) = (BSTR::new(), None);
            unsafe { keys.as_ref()?.GetNext(&mut name, Some(&mut value), None).ok()? };
            Some((String::from_utf16_lossy(&name), Object(value?)))
        });
        all.filter(|(_, value)| unsafe { value.0.GetKind() } != Ok(ObjectMethod))
    }

    fn concept<T: Interface>(&self) -> io::Result<T> {
        let mut concept = None;
        let found = unsafe { self.0.GetConcept(&T::IID, &mut concept, None) };
        found.and_then(|()| concept.ok_or_else(windows::core::Error::empty)?.cast()).map_err(failure)
    }
}

impl Iterator for Items {
    type Item = io::Result<Object>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut object = None;
        match unsafe { self.0.GetNext(&mut object, None, None) } {
            Err(error) if error.code() == E_BOUNDS => None,
            result => Some(outcome(result, object)),
        }
    }
}
