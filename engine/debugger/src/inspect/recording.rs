//! Searches through a recording. Each result is fetched when it is taken.

use std::ops::{Range, RangeInclusive};

use wdbg_model::{Call, Found, MemoryAccess, Position, RecordedEvent, Use};

use super::{Failure, Result};
use crate::{Session, error::Error};

impl Session {
    pub fn lifetime(&self) -> Option<RangeInclusive<Position>> {
        self.target.time_travel().ok()?.lifetime().ok()
    }

    pub fn recorded_calls(&self, function: &str) -> Result<impl Iterator<Item = Result<Call>> + use<>> {
        results(self.find_calls(&[function.into()])?)
    }

    pub fn recorded_accesses(
        &self,
        range: Range<u64>,
        uses: &[Use],
    ) -> Result<impl Iterator<Item = Result<MemoryAccess>> + use<>> {
        results(self.target.time_travel().map_err(Error::from)?.accesses(range, uses, self.host.clone()))
    }

    pub fn recorded_events(&self) -> Result<impl Iterator<Item = Result<RecordedEvent>> + use<>> {
        results(self.target.time_travel().map_err(Error::from)?.events(self.host.clone()))
    }
}

fn results<T>(found: Found<T>) -> Result<impl Iterator<Item = Result<T>>> {
    let failure = |error| Failure::from(Error::from(error));
    Ok(found.map_err(failure)?.map(move |it| it.map_err(failure)))
}
