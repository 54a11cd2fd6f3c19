//! The `TTD` objects of a session, a process and a thread.

use std::{
    cell::{Cell, RefCell},
    io,
    ops::RangeInclusive,
    rc::Rc,
};

use wdbg_model::{
    Call, Destination, Found, MemoryAccess, Module, Occasion, Position, RecordedEvent, RecordedKind,
    RecordedThread, Scalar, Use,
};

use super::{Bag, Child, Items, Label, Model, Object, debugger::fixed, listed, queries::wrong_arguments};
use crate::{
    Session,
    error::{Error, Result},
    values::{Number, Primitive, Value},
};

/// Of one search. They are kept, since a query may go through them many times.
const RESULT_LIMIT: usize = 1 << 20;

/// An expression cannot move the target that it is being evaluated on, so it leaves that to `dx`.
#[derive(Default)]
pub struct Wish {
    is_heard: Cell<bool>,
    destination: RefCell<Option<Destination>>,
}

impl Session {
    /// Also gives where `SeekTo` or `SetPosition` has last asked to go.
    pub(crate) fn hearing_wishes<T>(
        &self,
        run: impl FnOnce() -> Result<T>,
    ) -> Result<(T, Option<Destination>)> {
        self.wish.is_heard.set(true);
        let result = run();
        self.wish.is_heard.set(false);
        let destination = self.wish.destination.take();
        Ok((result?, destination))
    }

    fn wish_for(&self, destination: Destination) -> Result<Object> {
        self.target.time_travel()?;
        if !self.wish.is_heard.get() {
            return Err("Only the dx command can travel in time".into());
        }
        self.wish.destination.replace(Some(destination));
        Ok(Bag::default().into())
    }

    /// The child to add to an object, if the target is a recording.
    pub(super) fn ttd(&self, object: impl Into<Object>) -> Option<Child> {
        self.target.time_travel.is_some().then(|| Child::named("TTD", object))
    }
}

type Function = fn(&Session, &[Object]) -> Result<Object>;

/// A function, with what `dx` says of it.
struct Method(&'static str, Function);

impl Model for Method {
    fn summary(&self, _: &Session) -> Result<Option<String>> {
        Ok(Some(self.0.into()))
    }

    fn call(&self, session: &Session, arguments: &[Object]) -> Result<Object> {
        self.1(session, arguments)
    }
}

fn method(help: &'static str, function: Function) -> Object {
    Object::Model(Rc::new(Method(help, function)))
}

pub fn of_session() -> Bag {
    fixed(vec![
        Child::named(
            "Calls",
            method("Calls(\"module!function\", ...) finds every call. Names may have wildcards.", calls),
        ),
        Child::named("Memory", method("Memory(start, end [, \"rwec\"]) finds every access.", memory)),
    ])
}

pub fn of_process() -> Bag {
    Bag::of(|session| {
        let lifetime = session.target.time_travel()?.lifetime().map(range).map_err(Error::from);
        Ok(vec![
            Child::named(
                "Threads",
                Results::later(|it| Ok(it.target.time_travel()?.threads(it.host.clone())), thread),
            ),
            Child::named(
                "Events",
                Results::later(|it| Ok(it.target.time_travel()?.events(it.host.clone())), event),
            ),
            Child::named("Lifetime", Object::or_failure(lifetime)?),
            Child::named(
                "SetPosition",
                method("SetPosition(\"1A0:12F\" | percent | position) goes there.", set_position),
            ),
        ])
    })
}

pub fn of_thread(id: u32) -> Bag {
    Bag::of(move |session| {
        let positions = session.target.time_travel()?.thread_positions()?;
        Ok(Vec::from_iter(positions.iter().find(|it| it.0 == id).map(|it| Child::named("Position", it.1))))
    })
}

/// `@$create`, which WinDbg's own links use.
pub fn create() -> Object {
    method(
        "@$create(\"Debugger.Models.TTD.Position\", sequence, steps) makes a position.",
        |session, arguments| match arguments {
            [Object::Text(name), sequence, steps] if &**name == "Debugger.Models.TTD.Position" => {
                Ok(Position { sequence: integer(session, sequence)?, steps: integer(session, steps)? }.into())
            }
            _ => {
                Err("Only a Debugger.Models.TTD.Position can be created, from its sequence and its steps"
                    .into())
            }
        },
    )
}

fn integer(session: &Session, object: &Object) -> Result<u64> {
    Ok(session.number_of(object)?.integer() as u64)
}

fn calls(session: &Session, arguments: &[Object]) -> Result<Object> {
    let name = |it: &Object| if let Object::Text(name) = it { Some(name.to_string()) } else { None };
    let names = arguments.iter().map(name).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty());
    Results::now(session.find_calls(&names.ok_or_else(|| wrong_arguments("Calls"))?)?, call)
}

fn memory(session: &Session, arguments: &[Object]) -> Result<Object> {
    let (start, end, letters) = match arguments {
        [start, end] => (start, end, "rwe"),
        [start, end, Object::Text(letters)] => (start, end, &**letters),
        _ => return Err(wrong_arguments("Memory")),
    };
    let uses = Use::set(letters).ok_or("The kinds of access are letters out of r, w, e and c")?;
    let [start, end] =
        [integer(session, start)?, integer(session, end)?].map(|it| session.arch().truncate(it));
    if start >= end {
        return Err("Memory takes a start and a higher end, and not a size".into());
    }
    Results::now(session.target.time_travel()?.accesses(start..end, &uses, session.host.clone()), access)
}

fn set_position(session: &Session, arguments: &[Object]) -> Result<Object> {
    session.wish_for(match arguments {
        [Object::Text(text)] => text.parse()?,
        [it] if let Some(position) = it.position() => Destination::Position(position),
        [percent] => session.number_of(percent)?.float().to_string().parse()?,
        _ => return Err(wrong_arguments("SetPosition")),
    })
}

impl Model for Position {
    fn summary(&self, _: &Session) -> Result<Option<String>> {
        Ok(Some(self.to_string()))
    }

    fn properties(&self, _: &Session) -> Result<Vec<Child>> {
        Ok(vec![Child::named("Sequence", self.sequence), Child::named("Steps", self.steps)])
    }

    fn method(&self, session: &Session, name: &str, arguments: &[Object]) -> Option<Result<Object>> {
        (name == "SeekTo" && arguments.is_empty()).then(|| session.wish_for(Destination::Position(*self)))
    }

    fn position(&self) -> Option<Position> {
        Some(*self)
    }
}

impl From<Position> for Object {
    fn from(position: Position) -> Self {
        Object::Model(Rc::new(position))
    }
}

impl From<Scalar> for Object {
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Signed(value) => Object::signed(value),
            Scalar::Unsigned(value) => value.into(),
            Scalar::Float(value) => Object::Number(Value::new(Primitive::DOUBLE, Number::Float(value))),
            Scalar::Other => Object::Failure("<not a number or a pointer>".into()),
        }
    }
}

/// A collection whose items are fetched as they are asked for.
struct Results<T> {
    source: RefCell<Source<T>>,
    fetched: RefCell<Vec<T>>,
    object: fn(&T) -> Object,
}

enum Source<T> {
    Unasked(fn(&Session) -> Result<Found<T>>),
    Open(Box<dyn Iterator<Item = io::Result<T>>>),
    /// It must not pass for complete when it is used again.
    Broken(String),
}

impl<T: 'static> Results<T> {
    fn of(source: Source<T>, object: fn(&T) -> Object) -> Object {
        Object::Model(Rc::new(Results { source: source.into(), fetched: RefCell::default(), object }))
    }

    fn now(found: Found<T>, object: fn(&T) -> Object) -> Result<Object> {
        Ok(Self::of(Source::Open(Box::new(found?.fuse())), object))
    }

    fn later(ask: fn(&Session) -> Result<Found<T>>, object: fn(&T) -> Object) -> Object {
        Self::of(Source::Unasked(ask), object)
    }

    fn get(&self, session: &Session, index: usize) -> Result<Option<Object>> {
        let (source, fetched) = (&mut *self.source.borrow_mut(), &mut *self.fetched.borrow_mut());
        while fetched.len() <= index {
            session.host.check_cancelled()?;
            match source {
                Source::Unasked(ask) => *source = Source::Open(Box::new(ask(session)??.fuse())),
                Source::Broken(message) => return Err(message.clone().into()),
                Source::Open(items) => match items.next() {
                    None => return Ok(None),
                    Some(Ok(_)) if fetched.len() == RESULT_LIMIT => {
                        *source = Source::Broken(format!(
                            "There are more than {RESULT_LIMIT} results. Ask for less"
                        ))
                    }
                    Some(Ok(item)) => fetched.push(item),
                    Some(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {
                        *source = Source::Broken("The search was cancelled. Make it again".into());
                        return Err(Error::Cancelled);
                    }
                    Some(Err(error)) => *source = Source::Broken(error.to_string()),
                },
            }
        }
        Ok(Some((self.object)(&fetched[index])))
    }
}

impl<T: 'static> Model for Results<T> {
    fn items<'a>(self: Rc<Self>, session: &'a Session, skipped: u64) -> Option<Items<'a>> {
        let mut has_failed = false;
        Some(Box::new((skipped..).map_while(move |index| {
            let object = (!has_failed).then(|| self.get(session, index.try_into().unwrap_or(usize::MAX)))?;
            has_failed = object.is_err();
            object.transpose().map(|it| Ok(Child::new(Label::Position(index), it?)))
        })))
    }

    fn is_sequence(&self) -> bool {
        true
    }
}

/// They can be had by name and by number.
struct Parameters(Vec<(Option<String>, Scalar)>);

impl Model for Parameters {
    fn properties(&self, _: &Session) -> Result<Vec<Child>> {
        Ok(self.0.iter().filter_map(|(name, value)| Some(Child::named(name.as_ref()?, *value))).collect())
    }

    fn items<'a>(self: Rc<Self>, _: &'a Session, skipped: u64) -> Option<Items<'a>> {
        let items = self.0.iter().zip(0..).map(|(it, index)| Child::new(Label::Position(index), it.1));
        Some(listed(Ok(items.collect()), skipped))
    }
}

fn on(occasion: &Occasion, kind: &str, details: impl IntoIterator<Item = Child>) -> Object {
    let first = [
        Child::named("EventType", kind),
        Child::named("ThreadId", u64::from(occasion.thread_id)),
        Child::named("UniqueThreadId", u64::from(occasion.unique_thread_id)),
        Child::named("TimeStart", occasion.start),
        Child::named("TimeEnd", occasion.end),
    ];
    let times = [("SystemTimeStart", &occasion.started_at), ("SystemTimeEnd", &occasion.ended_at)];
    let times = times.into_iter().filter_map(|(name, time)| Some(Child::named(name, time.as_deref()?)));
    fixed(first.into_iter().chain(details).chain(times).collect()).into()
}

fn call(call: &Call) -> Object {
    let details = [
        Some(Child::named("Function", &*call.function)),
        Some(Child::named("FunctionAddress", call.function_address)),
        Some(Child::named("ReturnAddress", call.return_address)),
        call.return_value.map(|it| Child::named("ReturnValue", it)),
        Some(Child::named("Parameters", Object::Model(Rc::new(Parameters(call.parameters.clone()))))),
    ];
    on(&call.occasion, "Call", details.into_iter().flatten())
}

fn access(access: &MemoryAccess) -> Object {
    let numbers = [
        ("IP", Some(access.ip)),
        ("Address", Some(access.address)),
        ("Size", Some(access.size)),
        ("Value", access.value),
        ("OverwrittenValue", access.overwritten_value),
    ];
    let numbers = numbers.into_iter().filter_map(|(name, value)| Some(Child::named(name, value?)));
    on(
        &access.occasion,
        "MemoryAccess",
        [Child::named("AccessType", &*access.kind)].into_iter().chain(numbers),
    )
}

fn event(RecordedEvent { position, kind }: &RecordedEvent) -> Object {
    let (summary, detail) = match kind {
        RecordedKind::ThreadCreated(it) => ("Thread created at", Some(Child::named("Thread", thread(it)))),
        RecordedKind::ThreadTerminated(it) => {
            ("Thread terminated at", Some(Child::named("Thread", thread(it))))
        }
        RecordedKind::ModuleLoaded(it) => {
            ("Module Loaded at position:", Some(Child::named("Module", module(it))))
        }
        RecordedKind::ModuleUnloaded(it) => {
            ("Module Unloaded at position:", Some(Child::named("Module", module(it))))
        }
        RecordedKind::Exception(it) => {
            let exception = fixed(vec![
                Child::named("Position", *position),
                Child::named("Type", &*it.origin),
                Child::named("ProgramCounter", it.address),
                Child::named("Code", u64::from(it.code)),
                Child::named("Flags", u64::from(it.flags)),
                Child::named("RecordAddress", it.record_address),
            ]);
            let summary =
                format!("Exception 0x{:08X} of type {} at PC: 0X{:X}", it.code, it.origin, it.address);
            ("Exception at", Some(Child::named("Exception", exception.called(summary))))
        }
        RecordedKind::Other(_) => ("Event at", None),
    };
    let common = [Child::named("Type", kind.name()), Child::named("Position", *position)];
    fixed(common.into_iter().chain(detail).collect()).called(format!("{summary} {position}")).into()
}

fn thread(thread: &RecordedThread) -> Object {
    let properties = vec![
        Child::named("UniqueId", u64::from(thread.unique_id)),
        Child::named("Id", u64::from(thread.id)),
        Child::named("Lifetime", range(thread.lifetime.clone())),
        Child::named("ActiveTime", range(thread.active_time.clone())),
    ];
    fixed(properties).called(format!("UID: {}, TID: {:#X}", thread.unique_id, thread.id)).into()
}

fn module(module: &Module) -> Bag {
    let properties = vec![
        Child::named("Name", &*module.path),
        Child::named("Address", module.base),
        Child::named("Size", u64::from(module.image.size)),
        Child::named("Checksum", u64::from(module.checksum)),
        Child::named("Timestamp", u64::from(module.image.timestamp)),
    ];
    fixed(properties).called(format!("Module {} at address 0X{:X}", module.path, module.base))
}

fn range(range: RangeInclusive<Position>) -> Object {
    let (first, last) = range.into_inner();
    let ends = vec![Child::named("MinPosition", first), Child::named("MaxPosition", last)];
    fixed(ends).called(format!("[{first}, {last}]")).into()
}
