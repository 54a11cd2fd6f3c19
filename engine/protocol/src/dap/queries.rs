//! The requests that only look, and so can be answered again at any time.

use base64::prelude::*;
use serde_json::{Value, json};
use wdbg_debugger::{
    Session,
    inspect::{CodeLine, Failure, Frame, Group, GroupKind, Handle, Page, Result, Source, Variable},
    panes::{ModuleRow, SymbolStatus},
};
use wdbg_model::file_name;

use super::{Adapter, Request, frame_of, id_of, messages::*, unknown};

/// In bytes.
const READ_LIMIT: u64 = 16 << 20;
const INSTRUCTION_LIMIT: u32 = 10_000;

impl Adapter {
    pub(super) fn query(&mut self, session: &mut Session, request: &Request) -> Result<Value> {
        let address = || request.arguments::<Place>()?.address();
        match request.command.as_str() {
            "threads" => Ok(threads(session)),
            "stackTrace" => self.stack_trace(session, request.arguments()?),
            "scopes" => self.scopes(session, request.arguments()?),
            "variables" => self.variables(session, request.arguments()?),
            "exceptionInfo" => exception_info(session, request.arguments()?),
            "modules" => Ok(modules(session, request.arguments()?)),
            "readMemory" => read_memory(session, address()?, request.arguments()?),
            "disassemble" => self.disassemble(session, address()?, request.arguments()?),
            _ => Err(unknown(request)),
        }
    }

    pub(super) fn source_text(&self, session: &mut Session, asked: OfSource) -> Result<Value> {
        let file =
            self.sources.get(asked.source_reference.wrapping_sub(1)).ok_or("There is no such source.")?;
        Ok(json!({ "content": session.source_text(file)? }))
    }

    fn stack_trace(&mut self, session: &mut Session, asked: OfThread) -> Result<Value> {
        let start = asked.start_frame.unwrap_or(0);
        let count = asked.levels.filter(|&it| it != 0).unwrap_or(usize::MAX);
        let frames = session.frames(thread_index(session, &asked)?, start..start.saturating_add(count))?;
        // Until the end has been seen, the walk goes no further than the client has scrolled.
        let total = (frames.len() < count && !frames.is_empty()).then(|| start + frames.len());
        let frames = Value::from_iter(frames.iter().map(|frame| self.frame(frame)));
        Ok(json!({ "stackFrames": frames, "totalFrames": total }))
    }

    /// The marks are words, because VS Code folds away and skips the frames that have a hint.
    fn frame(&mut self, frame: &Frame) -> Value {
        let mark = |holds, text| if holds { text } else { "" };
        let (guessed, inline) = (mark(frame.is_guessed, "[guessed] "), mark(frame.is_inline, "[inline] "));
        let source = frame.source.as_ref();
        json!({
            "id": id_of(frame.id),
            "name": format!("{guessed}{inline}{}", frame.site),
            "source": source.map(|it| self.source(it)),
            "line": source.map_or(0, |it| self.client.line(it.line)),
            "column": 0,
            "instructionPointerReference": reference(frame.address),
            "moduleId": frame.module_base.map(reference),
        })
    }

    fn source(&mut self, Source { file, found, .. }: &Source) -> Value {
        let name = file_name(&file.path);
        if let Some(path) = found.as_deref().and_then(&self.resolve) {
            return json!({ "name": name, "path": path });
        }
        let index = self.sources.iter().position(|it| it == file).unwrap_or_else(|| {
            self.sources.push(file.clone());
            self.sources.len() - 1
        });
        // A path from a PDB is not given to the client, which might open it.
        json!({ "name": name, "sourceReference": index + 1, "origin": "not on this machine" })
    }

    fn scopes(&mut self, session: &mut Session, asked: OfFrame) -> Result<Value> {
        let scope = |Group { kind, handle }| {
            let (name, hint) = match kind {
                GroupKind::Locals => ("Locals", "locals"),
                GroupKind::Registers => ("Registers", "registers"),
            };
            json!({ "name": name, "presentationHint": hint, "variablesReference": handle.0, "expensive": false })
        };
        Ok(json!({ "scopes": session.groups(&mut self.handles, frame_of(asked.frame_id))?.map(scope) }))
    }

    fn variables(&mut self, session: &mut Session, asked: Variables) -> Result<Value> {
        let page = Page {
            has_properties: asked.filter != Some(Filter::Indexed),
            has_items: asked.filter != Some(Filter::Named),
            start: asked.start.unwrap_or(0),
            count: asked.count.filter(|&it| it != 0),
            is_hexadecimal: asked.format.is_some_and(|it| it.hex),
        };
        let variables = session.variables(&mut self.handles, Handle(asked.variables_reference), page)?;
        let variables = variables.into_iter().map(|variable| {
            let mut fields = variable_fields(&variable);
            fields["name"] = variable.name.into();
            fields["value"] = variable.value.into();
            fields["evaluateName"] = variable.expression.into();
            fields
        });
        Ok(json!({ "variables": Value::from_iter(variables) }))
    }

    fn disassemble(&mut self, session: &Session, address: u64, asked: Disassemble) -> Result<Value> {
        let (offset, count) = (asked.instruction_offset.unwrap_or(0), asked.instruction_count);
        if offset.unsigned_abs().max(count) > INSTRUCTION_LIMIT {
            return Err(Failure::Message(format!(
                "At most {INSTRUCTION_LIMIT} instructions are read at once."
            )));
        }
        let instruction = |line: &Option<CodeLine>| {
            // VS Code leaves out what has this address.
            let Some(line) = line else {
                return json!({ "address": "-1", "instruction": "", "presentationHint": "invalid" });
            };
            let source = line.source.as_ref().filter(|it| it.found.is_some());
            json!({
                "address": reference(line.address),
                "instructionBytes": Vec::from_iter(line.bytes.iter().map(|it| format!("{it:02x}"))).join(" "),
                "instruction": line.text,
                "symbol": line.function,
                "location": source.map(|it| self.source(it)),
                "line": source.map(|it| self.client.line(it.line)),
                "presentationHint": line.bytes.is_empty().then_some("invalid"),
            })
        };
        let lines = session.code_around(address, offset as isize, count as usize)?;
        Ok(json!({ "instructions": Value::from_iter(lines.iter().map(instruction)) }))
    }
}

/// What a variable and the result of an expression have in common.
pub fn variable_fields(variable: &Variable) -> Value {
    let counts = variable.counts.as_ref();
    json!({
        "type": variable.type_name,
        "variablesReference": variable.children.map_or(0, |it| it.0),
        "namedVariables": counts.map(|it| it.properties),
        "indexedVariables": counts.map(|it| it.items.min(i32::MAX as u64)),
        "memoryReference": variable.address.map(reference),
    })
}

pub fn threads(session: &Session) -> Value {
    let noun = if session.has_kernel() { "Processor" } else { "Thread" };
    let threads = session.threads().into_iter().map(|thread| {
        let name = thread.name.as_deref().filter(|it| !it.is_empty()).unwrap_or(noun);
        json!({ "id": thread.id, "name": format!("~{} {name} ({:#x})", thread.index, thread.id) })
    });
    json!({ "threads": Value::from_iter(threads) })
}

fn thread_index(session: &Session, asked: &OfThread) -> Result<usize> {
    Ok(session.threads().iter().find(|it| it.id == asked.thread_id).ok_or("There is no such thread.")?.index)
}

fn exception_info(session: &Session, asked: OfThread) -> Result<Value> {
    let (stop, thread) = (session.stop(), thread_index(session, &asked)?);
    let exception =
        stop.exception.filter(|_| stop.thread == thread).ok_or("The thread is at no exception.")?;
    Ok(json!({
        "exceptionId": format!("{} ({})", exception.name, exception.code),
        "description": exception.description,
        "breakMode": if session.last_stop().is_none_or(|it| it.reason.is_second_chance()) { "unhandled" } else { "always" },
    }))
}

fn modules(session: &Session, asked: Modules) -> Value {
    let module = |it: &ModuleRow| {
        let status = match it.symbols {
            SymbolStatus::Deferred => "Not yet sought",
            SymbolStatus::Missing => "Not found",
            SymbolStatus::Exports => "Exports only",
            SymbolStatus::Public => "Public symbols",
            SymbolStatus::Private => "Private symbols",
            SymbolStatus::Breakpad => "Breakpad symbols",
            SymbolStatus::Mismatched => "Symbols of another build",
        };
        json!({
            "id": reference(it.base.0),
            "name": it.name,
            "path": it.path,
            "version": it.version,
            "symbolStatus": status,
            "symbolFilePath": it.symbol_file,
            "addressRange": it.range,
        })
    };
    let (all, count) = (session.module_list().modules, asked.module_count.filter(|&it| it != 0));
    let wanted = all.iter().skip(asked.start_module.unwrap_or(0)).take(count.unwrap_or(usize::MAX));
    json!({ "modules": Value::from_iter(wanted.map(module)), "totalModules": all.len() })
}

fn read_memory(session: &Session, address: u64, ReadMemory { count }: ReadMemory) -> Result<Value> {
    if count > READ_LIMIT {
        return Err(Failure::Message(format!("At most {} MiB are read at once.", READ_LIMIT >> 20)));
    }
    let (bytes, hole) = session.bytes_and_hole(address, count);
    Ok(
        json!({ "address": reference(address), "data": BASE64_STANDARD.encode(bytes), "unreadableBytes": hole }),
    )
}

pub fn reference(address: u64) -> String {
    format!("{address:#x}")
}
