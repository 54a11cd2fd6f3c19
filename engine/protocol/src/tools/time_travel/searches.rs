//! `ttd_calls`, `ttd_memory` and `ttd_events`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wdbg_debugger::{Session, inspect::Result};
use wdbg_model::{RecordedEvent, RecordedKind, Scalar, Use};

use super::ensure_trace;
use crate::tools::inspect::{
    query::{self, Query, refuse, within},
    shapes::{Hex, Place},
};

const DEFAULT_COUNT: usize = 50;
const COUNT_LIMIT: usize = 500;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Calls {
    /// Such as kernelbase!CreateFileW or ntdll!Nt*. Inlined calls are not found.
    function: String,
    /// How many to skip.
    offset: Option<usize>,
    /// How many to list: 50 by default, and at most 500.
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Accesses {
    /// An address, or a MASM expression as of the current position.
    address: String,
    /// In bytes.
    size: u64,
    /// Letters out of r (read), w (write), e (execute) and c (change by the kernel). The default is rwe.
    mode: Option<String>,
    /// How many to skip.
    offset: Option<usize>,
    /// How many to list: 50 by default, and at most 500.
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Events {
    /// Only those of this kind.
    kind: Option<Kind>,
    /// How many to skip.
    offset: Option<usize>,
    /// How many to list: 50 by default, and at most 500.
    limit: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Exception,
    ThreadCreated,
    ThreadTerminated,
    ModuleLoaded,
    ModuleUnloaded,
    Other,
}

#[derive(Serialize, JsonSchema)]
pub struct Page<T> {
    results: Vec<T>,
    /// The `offset` of the next page, if there are more.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct Call {
    function: String,
    thread_id: u32,
    /// The position at which it is entered.
    start: String,
    end: String,
    return_address: Hex,
    /// Without private symbols, there are four, whatever the function takes.
    parameters: Vec<Parameter>,
    #[serde(skip_serializing_if = "Option::is_none")]
    return_value: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Parameter {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    /// Absent unless it is a number or a pointer.
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Access {
    position: String,
    thread_id: u32,
    kind: String,
    address: Hex,
    size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Hex>,
    #[serde(skip_serializing_if = "Option::is_none")]
    overwritten_value: Option<Hex>,
    /// It is named by the modules of the current position.
    instruction: Place,
}

#[derive(Serialize, JsonSchema)]
pub struct Event {
    position: String,
    kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    thread_id: Option<u32>,
    /// A module's path, or the sort of an exception or another event.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    /// An exception's.
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<String>,
    /// A module's base, or where an exception was raised.
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<Hex>,
}

/// The search is made only once the bounds have been checked, since it may take minutes.
fn page<T, I: Iterator<Item = Result<T>>>(
    (offset, limit): (Option<usize>, Option<usize>),
    notes: &mut Vec<String>,
    search: impl FnOnce() -> Result<I>,
) -> Result<Page<T>> {
    let (offset, limit) =
        (offset.unwrap_or(0), within("limit", limit.unwrap_or(DEFAULT_COUNT), COUNT_LIMIT)?);
    let mut found = search()?;
    found.by_ref().take(offset).try_for_each(|it| it.map(drop))?;
    let results = found.by_ref().take(limit).collect::<Result<Vec<_>>>()?;
    let next_offset = (results.len() == limit && found.next().transpose()?.is_some()).then(|| offset + limit);
    notes.extend(next_offset.map(|it| format!("There are more. Call again with `offset: {it}`.")));
    Ok(Page { results, next_offset })
}

fn number(scalar: Scalar) -> Option<String> {
    match scalar {
        Scalar::Signed(value) => Some(value.to_string()),
        Scalar::Unsigned(value) => Some(format!("{value:#x}")),
        Scalar::Float(value) => Some(format!("{value:?}")),
        Scalar::Other => None,
    }
}

impl Query for Calls {
    type Answer = Page<Call>;

    fn answer(self, session: &mut Session, notes: &mut Vec<String>) -> Result<Page<Call>> {
        ensure_trace(session)?;
        let call = |it: wdbg_model::Call| Call {
            function: it.function,
            thread_id: it.occasion.thread_id,
            start: it.occasion.start.to_string(),
            end: it.occasion.end.to_string(),
            return_address: Hex(it.return_address),
            parameters: it
                .parameters
                .into_iter()
                .map(|(name, it)| Parameter { name, value: number(it) })
                .collect(),
            return_value: it.return_value.and_then(number),
        };
        let search = || Ok(session.recorded_calls(self.function.trim())?.map(|it| it.map(call)));
        let page = page((self.offset, self.limit), notes, search)?;
        if page.results.is_empty() && self.offset.is_none() {
            notes.push(
                "Check the name with execute and `x`. If its module loads later, go to a position after that.".into(),
            );
        }
        Ok(page)
    }
}

impl Query for Accesses {
    type Answer = Page<Access>;

    fn answer(self, session: &mut Session, notes: &mut Vec<String>) -> Result<Page<Access>> {
        ensure_trace(session)?;
        let Some(uses) = Use::set(self.mode.as_deref().unwrap_or("rwe")) else {
            return refuse("`mode` must be letters out of r, w, e and c.");
        };
        let start = query::address(session, &self.address, 0)?;
        let Some(end) = start.checked_add(self.size).filter(|&end| end > start) else {
            return refuse("`size` must be at least 1, and the range must end within the address space.");
        };
        let Page { results, next_offset } =
            page((self.offset, self.limit), notes, || session.recorded_accesses(start..end, &uses))?;
        let access = |it: wdbg_model::MemoryAccess| Access {
            position: it.occasion.start.to_string(),
            thread_id: it.occasion.thread_id,
            kind: it.kind,
            address: Hex(it.address),
            size: it.size,
            value: it.value.map(Hex),
            overwritten_value: it.overwritten_value.map(Hex),
            instruction: session.place(it.ip).into(),
        };
        Ok(Page { results: results.into_iter().map(access).collect(), next_offset })
    }
}

impl Query for Events {
    type Answer = Page<Event>;

    fn answer(self, session: &mut Session, notes: &mut Vec<String>) -> Result<Page<Event>> {
        ensure_trace(session)?;
        let is_wanted =
            |it: &Result<Event>| it.as_ref().ok().zip(self.kind).is_none_or(|(it, kind)| it.kind == kind);
        let search = || Ok(session.recorded_events()?.map(|it| it.map(Event::from)).filter(is_wanted));
        page((self.offset, self.limit), notes, search)
    }
}

impl From<RecordedEvent> for Event {
    fn from(RecordedEvent { position, kind }: RecordedEvent) -> Self {
        let of = |kind| Event {
            position: position.to_string(),
            kind,
            thread_id: None,
            name: None,
            code: None,
            address: None,
        };
        let of_module = |kind, it: wdbg_model::Module| Event {
            name: Some(it.path),
            address: Some(Hex(it.base)),
            ..of(kind)
        };
        match kind {
            RecordedKind::ThreadCreated(it) => Event { thread_id: Some(it.id), ..of(Kind::ThreadCreated) },
            RecordedKind::ThreadTerminated(it) => {
                Event { thread_id: Some(it.id), ..of(Kind::ThreadTerminated) }
            }
            RecordedKind::ModuleLoaded(it) => of_module(Kind::ModuleLoaded, it),
            RecordedKind::ModuleUnloaded(it) => of_module(Kind::ModuleUnloaded, it),
            RecordedKind::Exception(it) => Event {
                name: Some(it.origin),
                code: Some(format!("{:#010x}", it.code)),
                address: Some(Hex(it.address)),
                ..of(Kind::Exception)
            },
            RecordedKind::Other(name) => Event { name: Some(name), ..of(Kind::Other) },
        }
    }
}

impl<T: fmt::Display> fmt::Display for Page<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.results[..] {
            [] => f.write_str("Nothing was found."),
            _ => self.results.iter().try_for_each(|it| writeln!(f, "{}", wdbg_debugger::printable(it))),
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parameters = Vec::from_iter(self.parameters.iter().map(|Parameter { name, value }| {
            let name = name.as_ref().map(|it| format!("{it}=")).unwrap_or_default();
            format!("{name}{}", value.as_deref().unwrap_or("?"))
        }));
        let Call { start, end, thread_id, function, .. } = self;
        write!(f, "{start} to {end}, thread id {thread_id}: {function}({})", parameters.join(", "))?;
        self.return_value.iter().try_for_each(|it| write!(f, " = {it}"))
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Access { position, thread_id, kind, address, size, instruction, .. } = self;
        write!(
            f,
            "{position}, thread id {thread_id}: {kind} of {size} bytes at {address} by {}",
            instruction.name
        )?;
        self.value.iter().try_for_each(|it| write!(f, ", value {it}"))?;
        self.overwritten_value.iter().try_for_each(|it| write!(f, ", was {it}"))
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.position, crate::tools::name_of(&self.kind))?;
        self.thread_id.iter().try_for_each(|it| write!(f, " id {it}"))?;
        self.code.iter().chain(&self.name).try_for_each(|it| write!(f, " {it}"))?;
        self.address.iter().try_for_each(|it| write!(f, " at {it}"))
    }
}
