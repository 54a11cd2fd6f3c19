//! `dt` and `dtx`.

use std::{collections::HashSet, iter};

use super::{
    names::{self, Found, Subject},
    request::{ALL_ITEMS, Request},
};
use crate::{
    Session,
    args::Args,
    commands::{Run, objects::dx, run, scripts::each::help},
    error::Result,
    layouts,
    modules::quoted_name,
    objects::Child,
    output::{LineKind, Output},
    values::{
        Type, Value,
        text::{FieldPath, Listing, Style, bare_name},
    },
};

const RULE: &str = "---------------------------------------------";
const REVERTING: &str = "dtx is unsupported for this scenario.  It only recognizes dtx [<type>] [<address>] with -a, -h, \
    and -r.  Reverting to dt.";
/// Of `-a` without a count, when nothing tells one.
const DEFAULT_ITEMS: u64 = 5;

pub fn parse(command: &'static str, args: &mut Args) -> Result<Run> {
    let request = Request::parse(args)?;
    if request.wants_help || request.name.is_none() && request.address.is_none() {
        return help(command);
    }
    run(move |session, out| {
        if request.is_physical {
            return Err("Physical memory is not in a user-mode dump. Leave out -p.".into());
        }
        let address = request.address.as_ref().map(|address| session.address(address)).transpose()?;
        let mut name = match request.name.as_deref() {
            Some(".") => {
                out.line(format_args!("Using sym {}", session.memory_state.types.last_name))?;
                session.memory_state.types.last_name.clone()
            }
            Some(name) => name.into(),
            None => return variable_at(session, out, &request, address.unwrap_or(0)),
        };
        if request.lists || has_wildcards(&name) {
            return list(session, out, &request, &name);
        }
        if request.is_prefix {
            name = first_with_prefix(session, out, &name)?;
        }
        let found = find(session, &name)?;
        session.memory_state.types.last_name.clone_from(&name);
        match (&found.subject, address) {
            (Subject::Type(ty), Some(address)) if command == "dtx" && request.fields.is_empty() => {
                let path = format!("(*(({name} *){address:#x}))");
                let options =
                    dx::Options { depth: request.style.depth.max(1) as u32, is_raw: false, skipped: 0 };
                dx::show(session, out, &Child::named(&path, Value::at(ty.clone(), address)), &path, options)
            }
            _ => {
                if command == "dtx" {
                    out.line(REVERTING)?;
                }
                show(session, out, &request, &name, found, address)
            }
        }
    })
}

/// A template's arguments may hold a `*` of their own.
fn has_wildcards(name: &str) -> bool {
    name.ends_with('*')
        || name.split('<').next().is_some_and(|start| start.contains(['*', '?']))
        || name.contains("<*")
}

/// A subscript makes an array of a type, and picks an item of a variable.
fn find(session: &Session, name: &str) -> Result<Found> {
    let subscript = name.strip_suffix(']').and_then(|it| it.rsplit_once('['));
    let subscript = subscript.and_then(|(name, index)| Some((name, index.parse::<u64>().ok()?)));
    let found = names::find(session, subscript.map_or(name, |it| it.0))?;
    let found = found.ok_or_else(|| format!("Symbol {name} not found."))?;
    let Some((_, index)) = subscript else { return Ok(found) };
    let subject = match found.subject {
        Subject::Type(ty) => Subject::Type(Type::Array(ty.into(), index)),
        Subject::Variable(value) => {
            let item = value.ty.item().ok_or_else(|| format!("Symbol {name} not found."))?.clone();
            let start = value.target(session.readable()).transpose()?.unwrap_or(value);
            Subject::Variable(start.part(index.wrapping_mul(item.size()), item))
        }
    };
    Ok(Found { subject, heading: None })
}

fn variable_at(session: &Session, out: &mut Output, request: &Request, address: u64) -> Result {
    let location = Some(session.modules.locate(address)).filter(|it| it.start == address);
    let name = location.and_then(|it| it.symbol).zip(session.modules.at(address));
    let found = name.and_then(|(name, module)| Some((session.global_in(module, &name)?, name)));
    let (value, name) =
        found.ok_or_else(|| format!("Symbol not found at address {}.", plain(session, address)))?;
    show(
        session,
        out,
        request,
        &name,
        Found { subject: Subject::Variable(value), heading: Some(name.to_string()) },
        None,
    )
}

fn show(
    session: &Session,
    out: &mut Output,
    request: &Request,
    name: &str,
    found: Found,
    mut address: Option<u64>,
) -> Result {
    let mut fields = Vec::from_iter(&request.fields);
    let is_type = matches!(found.subject, Subject::Type(_));
    let value = match found.subject {
        // WinDbg goes straight to the structure that a register points to.
        Subject::Variable(value)
            if address.is_none()
                && value.address().is_none()
                && value.ty.item().and_then(Type::record).is_some() =>
        {
            pointee_or(session, &value)
        }
        Subject::Type(ty) => {
            address = address.or_else(|| take_symbol(session, &ty, &mut fields));
            Value::at(ty, address.unwrap_or(0))
        }
        Subject::Variable(value) => address.map_or(value.clone(), |address| Value::at(value.ty, address)),
    };
    if let (Some(address), true) = (value.address(), request.style.is_verbose && !is_type) {
        out.line(format_args!("Got address {} for symbol", plain(session, address)))?;
    }
    found.heading.iter().try_for_each(|heading| out.line(heading))?;
    if layouts::is_partial(session, &value.ty) {
        out.aside(
            LineKind::Notice,
            "*** This layout is built in. It has only the fields that every version of Windows shares.",
        );
    }
    let widths = fields
        .iter()
        .filter(|it| !it.0.trim_matches('.').is_empty())
        .map(|it| it.0.trim_end_matches('*').len());
    let mut listing = Listing::new(session, Style { width: widths.max(), ..request.style });
    listing.has_values = value.address() != Some(0);
    let is_missing = !is_type && value.bytes_up_to(session.readable(), 1).is_empty();
    listing.failure = value.address().filter(|_| is_missing && value.ty.record().is_some());
    let paths = Vec::from_iter(fields.iter().map(|it| it.1.clone()));
    let derived = request.seeks_derived.then(|| session.derived(&pointee_or(session, &value))).flatten();
    if let Some(whole) = &derived {
        let address = session.arch().format(whole.address().unwrap_or(0));
        out.line(format_args!("[Derived class is {} @ {address}]", bare_name(&whole.ty)))?;
    }
    let value = derived.unwrap_or(value);
    let holds_records = is_type && matches!(&value.ty, Type::Array(item, _) if item.record().is_some());
    match (&request.link, request.items.or(holds_records.then_some(ALL_ITEMS))) {
        _ if !is_type && matches!(value.ty, Type::Function(_)) => {
            listing.has_values = false;
            listing.show(out.text(name.rsplit('!').next().unwrap_or(name)).text(" "), &value, &[])?
        }
        (Some(link), _) if listing.has_values => {
            entries(session, out, &mut listing, pointee_or(session, &value), link, &paths)?
        }
        (_, Some(count)) if listing.has_values => items(session, out, &mut listing, &value, count, &paths)?,
        _ => listing.show(out, &value, &paths)?,
    }
    match listing.failure {
        Some(address) => out.line(format_args!("Memory read error {}", plain(session, address))),
        None if !paths.is_empty() && !listing.has_match => out.line("Cannot find specified field members."),
        None => Ok(()),
    }
}

/// A word that is no field of the type may be a symbol, and so the address.
fn take_symbol(session: &Session, ty: &Type, fields: &mut Vec<&(String, FieldPath)>) -> Option<u64> {
    let own = session.fields(&Value::at(ty.clone(), 0));
    let (index, address) = fields.iter().enumerate().find_map(|(index, (text, path))| {
        let is_field = own.iter().any(|field| path.starts_at(&field.name));
        Some((index, (!is_field).then(|| session.find_value(text).ok()??.address())??))
    })?;
    fields.remove(index);
    Some(address)
}

fn pointee_or(session: &Session, value: &Value) -> Value {
    value.target(session.readable()).and_then(Result::ok).unwrap_or_else(|| value.clone())
}

fn items(
    session: &Session,
    out: &mut Output,
    listing: &mut Listing,
    first: &Value,
    count: u64,
    paths: &[FieldPath],
) -> Result {
    let (ty, count) = match &first.ty {
        Type::Array(item, length) => (&**item, if count == ALL_ITEMS { *length } else { count }),
        ty => (ty, if count == ALL_ITEMS { DEFAULT_ITEMS } else { count }),
    };
    for index in 0..count {
        let item = first.part(index.wrapping_mul(ty.size()), ty.clone());
        out.text(format_args!("[{index}] @ {} ", session.arch().format(item.address().unwrap_or(0))));
        if !listing.style.is_compact {
            out.end()?;
            out.line(RULE)?;
        }
        listing.show(out, &item, paths)?;
        if !listing.style.is_compact {
            out.end()?;
        }
    }
    Ok(())
}

/// Follows a link that points to the next entry, or to the same links within it.
fn entries(
    session: &Session,
    out: &mut Output,
    listing: &mut Listing,
    first: Value,
    link: &str,
    paths: &[FieldPath],
) -> Result {
    let link_path = link.replace("->", ".");
    let member = |object: &Value, path: &str| {
        path.split('.').try_fold(object.clone(), |it, name| session.member(&it, name))
    };
    let target = member(&first, &link_path).and_then(|it| it.ty.item().cloned());
    let target = target.ok_or_else(|| format!("{} has no pointer named {link}.", bare_name(&first.ty)))?;
    let holder = link_path.rsplit_once('.').map(|it| it.0);
    let offset = holder.filter(|_| target != first.ty).and_then(|path| session.field_offset(&first.ty, path));
    let next = |entry: &Value| {
        let address = member(entry, &link_path)?.number(session.readable()).ok()?.integer() as u64;
        (address != 0).then(|| Value::at(first.ty.clone(), address.wrapping_sub(offset.unwrap_or(0))))
    };
    let mut paths = paths.to_vec();
    match holder {
        Some(holder) if paths.is_empty() => {
            paths = vec![FieldPath::new("", false), FieldPath::new(&format!("{holder}.*"), false)]
        }
        _ => paths.extend(holder.map(FieldPath::way_into)),
    }
    let mut seen = HashSet::new();
    for entry in iter::successors(Some(first.clone()), next).take_while(|entry| seen.insert(entry.address()))
    {
        let address = session.arch().format(entry.address().unwrap_or(0));
        if entry.address() != first.address() {
            if offset.is_some() && next(&entry).is_some_and(|it| it.address() == first.address()) {
                out.aside(LineKind::Notice, format_args!("*** The entry at 0x{address} is left out: it leads back to the first, as a list's head does."));
                break;
            }
            if !listing.style.is_compact {
                out.end()?;
            }
        }
        out.text(format_args!("{link} at 0x{address}"));
        if !listing.style.is_compact {
            out.end()?;
            out.line(RULE)?;
        }
        listing.show(out, &entry, &paths)?;
    }
    Ok(())
}

fn first_with_prefix(session: &Session, out: &mut Output, prefix: &str) -> Result<String> {
    let mut matches = names::list(session, &format!("{prefix}*"), false)?;
    let mut seen = HashSet::new();
    matches.retain(|it| it.ty.is_some() && seen.insert(it.name.clone()));
    if matches.len() > 1 {
        out.line(format_args!("Ambiguous matches found for {prefix}:"))?;
        matches.iter().try_for_each(|it| named(out.text("\t"), &it.name).end())?;
    }
    let Some(first) = matches.into_iter().next() else { return Ok(prefix.into()) };
    out.line(&first.name).map(|()| first.name)
}

fn list(session: &Session, out: &mut Output, request: &Request, pattern: &str) -> Result {
    let (size, is_verbose) = (session.evaluate_if_given(&request.size)?, request.style.is_verbose);
    if is_verbose {
        let size = size.map(|size| format!(", Size = {size:#x}")).unwrap_or_default();
        out.line(format_args!("Enumerating symbols matching {pattern}{size}"))?;
        out.line("Address   Size Symbol")?;
    }
    let mut listing = Listing::new(session, Style { is_verbose: true, width: Some(0), ..request.style });
    for found in names::list(session, pattern, request.lists_only_types)? {
        match found.ty {
            _ if size.is_some_and(|size| size != found.size) => {}
            None if !is_verbose => {}
            Some(ty) if request.shows_each => {
                listing.has_values = found.address.is_some();
                if let Some(address) = found.address {
                    out.line(format_args!("Got address {} for symbol", plain(session, address)))?;
                }
                listing.show(out, &Value::at(ty, found.address.unwrap_or(0)), &[])?;
            }
            ty => {
                out.text(format_args!(
                    "{:8}  ",
                    found.address.map(|it| plain(session, it)).unwrap_or_default()
                ));
                if is_verbose {
                    out.text(format_args!(" {:03x} ", found.size));
                }
                named(out, &found.name).line(if ty.is_some() { "" } else { " (no type info)" })?;
            }
        }
    }
    Ok(())
}

fn named<'a>(out: &'a mut Output, name: &str) -> &'a mut Output {
    match quoted_name(name) {
        Some(quoted) => out.link(name, format_args!("dt {quoted}")),
        None => out.text(name),
    }
}

fn plain(session: &Session, address: u64) -> String {
    session.arch().format(address).replace('`', "")
}
