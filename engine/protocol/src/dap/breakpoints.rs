//! The client's breakpoints and exception filters, among those that commands set.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};
use wdbg_debugger::{
    Session,
    control::{BreakpointPlace, BreakpointRequest, BreakpointRow},
    inspect::{Failure, Result},
};
use wdbg_model::{Access, AccessKind};

use super::{
    Request, event,
    messages::{Client, Place},
    queries::reference,
};

/// The id, the label, what `sx` calls it, and whether it breaks at first.
const FILTERS: [(&str, &str, &str, bool); 3] = [
    ("av", "Access violations", "av", true),
    ("cpp", "C++ exceptions", "eh", false),
    ("other", "Other exceptions", "*", false),
];

/// Each request replaces all of one kind, or of one source file.
#[derive(Default)]
pub struct ClientBreakpoints {
    groups: BTreeMap<(String, Option<String>), Vec<Entry>>,
    last_id: u32,
    /// `None` until the client says.
    wanted_filters: Option<BTreeSet<String>>,
    /// Those that differ from their defaults in the session.
    changed_filters: BTreeSet<&'static str>,
}

struct Entry {
    /// The client's, which differs from that of `bl`.
    id: u32,
    asked: Value,
    /// `None` until there is a session.
    set: Option<Result<BreakpointRow>>,
    told: Value,
}

#[derive(Deserialize)]
struct Group {
    source: Option<Source>,
    #[serde(default)]
    breakpoints: Vec<Value>,
}

#[derive(Deserialize)]
struct Source {
    path: Option<String>,
    name: Option<String>,
}

#[derive(Deserialize)]
struct Filters {
    #[serde(default)]
    filters: BTreeSet<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Asked {
    line: Option<u32>,
    name: Option<String>,
    instruction_reference: Option<String>,
    offset: Option<i64>,
    data_id: Option<String>,
    access_type: Option<String>,
    condition: Option<String>,
    hit_condition: Option<String>,
    log_message: Option<String>,
}

pub fn exception_filters() -> Value {
    let description = "Stop when one is raised, even if the program then handles it";
    let filter = |(id, label, _, is_on)| json!({ "filter": id, "label": label, "description": description, "default": is_on });
    FILTERS.map(filter).into()
}

/// What a data breakpoint is known by.
pub fn data_id(address: u64, size: u64) -> String {
    format!("{address:#x}/{size}")
}

impl ClientBreakpoints {
    /// `None` if the request is not about them.
    pub fn handle(
        &mut self,
        session: Option<&mut Session>,
        client: Client,
        request: &Request,
    ) -> Option<Result<Value>> {
        Some(match request.command.as_str() {
            "setBreakpoints"
            | "setFunctionBreakpoints"
            | "setInstructionBreakpoints"
            | "setDataBreakpoints" => self.replace(session, client, request),
            "setExceptionBreakpoints" => request.arguments().map(|Filters { filters }| {
                self.wanted_filters = Some(filters);
                session.into_iter().for_each(|it| self.set_filters(it));
                json!({})
            }),
            _ => return None,
        })
    }

    /// Sets those that came before the session, and tells of any that have been found, moved or lost.
    pub fn changes(&mut self, session: &mut Session, client: Client) -> Vec<Value> {
        self.set_filters(session);
        let mut events = Vec::new();
        for ((_, path), entries) in &mut self.groups {
            entries.iter_mut().for_each(|it| it.set_in(session, client, path.as_deref()));
            let rows = session.breakpoint_rows();
            for entry in entries {
                let now = entry.state(&rows, client);
                if std::mem::replace(&mut entry.told, now.clone()) != now {
                    events.push(event("breakpoint", json!({ "reason": "changed", "breakpoint": now })));
                }
            }
        }
        events
    }

    /// A trace's session may outlast its client.
    pub fn remove_from(self, session: &mut Session) {
        let rows = session.breakpoint_rows();
        for row in self.groups.values().flatten().filter_map(|it| it.row(&rows)) {
            session.remove_breakpoint(row.id);
        }
    }

    pub fn client_ids(&self, hit: &[u32]) -> Vec<u32> {
        let is_hit = |entry: &&Entry| matches!(&entry.set, Some(Ok(row)) if hit.contains(&row.id));
        self.groups.values().flatten().filter(is_hit).map(|it| it.id).collect()
    }

    fn replace(
        &mut self,
        mut session: Option<&mut Session>,
        client: Client,
        request: &Request,
    ) -> Result<Value> {
        let Group { source, breakpoints } = request.arguments()?;
        let key = (request.command.clone(), source.and_then(|it| it.path.or(it.name)));
        let mut old = self.groups.remove(&key).unwrap_or_default();
        // One that stays as it was keeps its count of hits.
        let entry = |asked: Value| match old.iter().position(|it| it.asked == asked) {
            Some(index) => old.swap_remove(index),
            None => {
                self.last_id += 1;
                Entry { id: self.last_id, asked, set: None, told: Value::Null }
            }
        };
        let mut entries = Vec::from_iter(breakpoints.into_iter().map(entry));
        let mut rows = Vec::new();
        if let Some(session) = &mut session {
            rows = session.breakpoint_rows();
            for row in old.iter().filter_map(|it| it.row(&rows)) {
                session.remove_breakpoint(row.id);
            }
            entries.iter_mut().filter(|it| it.row(&rows).is_none()).for_each(|it| it.set = None);
            entries.iter_mut().for_each(|it| it.set_in(session, client, key.1.as_deref()));
            rows = session.breakpoint_rows();
        }
        entries.iter_mut().for_each(|it| it.told = it.state(&rows, client));
        let states = Value::from_iter(entries.iter().map(|it| it.told.clone()));
        self.groups.insert(key, entries);
        Ok(json!({ "breakpoints": states }))
    }

    /// Only a change is passed on, so that what `sx` commands have set stays.
    fn set_filters(&mut self, session: &mut Session) {
        let Some(wanted) = self.wanted_filters.as_ref().filter(|_| session.can_run()) else { return };
        for (id, _, name, is_on_at_first) in FILTERS {
            let is_on = wanted.contains(id);
            let is_news = match is_on == is_on_at_first {
                true => self.changed_filters.remove(id),
                false => self.changed_filters.insert(id),
            };
            if is_news {
                session.set_first_chance(name, is_on);
            }
        }
    }
}

impl Entry {
    fn set_in(&mut self, session: &mut Session, client: Client, path: Option<&str>) {
        self.set.get_or_insert_with(|| match session.is_live() {
            true => session.add_breakpoint(&request_for(&self.asked, client, path)?),
            false => Err("A dump cannot run.".into()),
        });
    }

    /// A command may have deleted it, and given its id to another.
    fn row<'a>(&self, rows: &'a [BreakpointRow]) -> Option<&'a BreakpointRow> {
        let Some(Ok(set)) = &self.set else { return None };
        rows.iter().find(|it| (it.id, &it.reference) == (set.id, &set.reference))
    }

    fn state(&self, rows: &[BreakpointRow], client: Client) -> Value {
        let (reason, message) = match (&self.set, self.row(rows)) {
            (_, Some(BreakpointRow { address: Some(address), is_enabled: true, line, .. })) => {
                let line =
                    line.as_ref().filter(|_| self.asked["line"].is_number()).map(|it| client.line(it.1));
                return json!({ "id": self.id, "verified": true, "line": line, "instructionReference": reference(*address) });
            }
            (_, Some(BreakpointRow { is_enabled: false, .. })) => ("failed", "A command has disabled it."),
            (_, Some(_)) => ("pending", "No module that has been loaded has symbols for this place yet."),
            (None, _) => ("pending", "The program has not started yet."),
            (Some(Err(Failure::Message(message))), _) => ("failed", message.as_str()),
            (Some(_), _) => ("failed", "A command has deleted it."),
        };
        json!({ "id": self.id, "verified": false, "reason": reason, "message": message })
    }
}

fn request_for(asked: &Value, client: Client, path: Option<&str>) -> Result<BreakpointRequest> {
    let asked = Asked::deserialize(asked)
        .map_err(|error| Failure::Message(format!("The breakpoint is wrong: {error}.")))?;
    let mut access = None;
    let place = match (path.zip(asked.line), asked.name, asked.instruction_reference, asked.data_id) {
        (Some((path, line)), ..) => {
            BreakpointPlace::Line { path: path.into(), line: client.line_from_one(line) }
        }
        (_, Some(name), ..) => BreakpointPlace::Function(name),
        (_, _, Some(memory_reference), _) => BreakpointPlace::Expression(reference(
            Place { memory_reference, offset: asked.offset }.address()?,
        )),
        (.., id) => {
            let parts = id.as_ref().and_then(|it| it.split_once('/'));
            let (address, size) = parts
                .and_then(|it| Some((it.0, it.1.parse().ok()?)))
                .ok_or("The breakpoint has no place.")?;
            let only_writes = asked.access_type.is_none_or(|it| it == "write");
            access = Some(Access {
                kind: if only_writes { AccessKind::Write } else { AccessKind::ReadOrWrite },
                size,
            });
            BreakpointPlace::Expression(address.into())
        }
    };
    let given = |text: Option<String>| text.filter(|it| !it.trim().is_empty());
    let passes = given(asked.hit_condition).map(|it| it.trim().trim_start_matches(">=").trim().parse());
    Ok(BreakpointRequest {
        place,
        access,
        condition: given(asked.condition),
        passes: passes.transpose().map_err(|_| "A hit count is a number: the first hit to stop at.")?,
        message: given(asked.log_message),
        ..BreakpointRequest::default()
    })
}
