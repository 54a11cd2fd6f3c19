//! `dx`.

use nom::{
    Parser,
    branch::alt,
    bytes::complete::tag,
    character::complete::{char, hex_digit1, multispace1, one_of, u32},
    combinator::{eof, opt, peek, recognize},
    sequence::{preceded, terminated},
};

use super::grid;
use crate::{
    Session,
    args::Args,
    commands::{Run, run, scripts::each::help},
    error::{Error, Result},
    expression::{Expression, NoNames},
    objects::{Child, Format, Label, Object, Specifier, View},
    output::Output,
};

/// How many items are listed before a link to the rest.
pub const PAGE: u64 = 100;
const DEPTH_LIMIT: u32 = 64;
const NAME_WIDTH: usize = 16;

#[derive(Clone, Copy)]
pub struct Options {
    pub depth: u32,
    pub is_raw: bool,
    pub skipped: u64,
}

pub fn parse(name: &str, args: &mut Args) -> Result<Run> {
    let mut options = Options { depth: 1, is_raw: false, skipped: 0 };
    let (mut grid_width, mut skipped) = (None, None);
    let (mut is_elsewhere, mut is_silent) = (false, false);
    // A dash that starts no switch is a minus.
    let switch = |args: &mut Args<'_>| {
        let name = alt((tag("gc"), tag("id"), recognize(one_of("rgcnvhs?"))));
        args.skip_space()
            .take(terminated((char('-'), name.map(String::from), opt(u32)), peek(multispace1.or(eof))))
    };
    while let Some((_, switch, number)) = switch(args) {
        match (switch.as_str(), number) {
            ("r", depth) => options.depth = depth.unwrap_or(1).min(DEPTH_LIMIT),
            ("g", None) => grid_width = Some(usize::MAX),
            ("gc", width) => {
                grid_width =
                    Some(width.or_else(|| args.skip_space().take(u32)).ok_or(Error::SYNTAX)? as usize)
            }
            ("c", None) => skipped = Some(args.skip_space().take(u32).ok_or(Error::SYNTAX)?),
            ("id", None) => is_elsewhere = names_another_process(args)?,
            ("s", None) => is_silent = true,
            ("n", None) => options.is_raw = true,
            ("v" | "h", None) if !args.is_at_end() => {}
            ("?" | "h", None) => return help(name),
            _ => return Err(Error::SYNTAX),
        }
    }
    options.skipped = skipped.unwrap_or(0).into();
    let start = args.skip_space().position();
    let expression = Expression::parse_model(args)?;
    let path = args.since(start).trim_end().to_owned();
    let specifier = Specifier::parse(args)?;
    let whole = args.since(start).trim_end().to_owned();
    run(move |session, out| {
        if is_elsewhere {
            return Err("Error: Specified target and/or process are no longer available.".into());
        }
        let (object, destination) =
            session.hearing_wishes(|| session.evaluate_model(&expression, &NoNames)).map_err(worded)?;
        if let Some(destination) = destination {
            return session.seek(out, &destination);
        }
        if is_silent {
            return Ok(());
        }
        let format = specifier.evaluate(session, &NoNames).map_err(worded)?;
        let root = Child {
            label: Label::Name(whole.as_str().into()),
            object,
            format: Format { is_raw: format.is_raw || options.is_raw, ..format },
        };
        // A link must not repeat an assignment.
        let path = expression.assigned_variable().map_or(path.clone(), |name| format!("@{name}"));
        match grid_width {
            Some(width) => grid::show(session, out, &root, &path, options, width).map_err(worded),
            None => show(session, out, &root, &path, options).map_err(worded),
        }
    })
}

/// WinDbg's links number the system and the process, and in a kernel add the process's address. A dump is `0,0`.
fn names_another_process(args: &mut Args) -> Result<bool> {
    let address = opt(preceded(char(','), hex_digit1)).map(|it| it.is_some());
    let ids = args.skip_space().take((u32, preceded(char(','), u32), address));
    Ok(ids.ok_or(Error::SYNTAX)? != (0, 0, false))
}

fn worded(error: Error) -> Error {
    if let Error::Message(message) = error { format!("Error: {message}").into() } else { error }
}

/// An object and its children. `path` is an expression for it, which links extend.
pub fn show(session: &Session, out: &mut Output, root: &Child, path: &str, options: Options) -> Result {
    if let Some(value) = root.object.value().filter(|it| it.ty.primitive().is_some()) {
        value.number(session.readable())?;
    }
    let mut view = session.view(&root.object, &root.format)?;
    if let Object::Text(_) = root.object {
        view.contents = session.contents(&root.object)?;
    }
    Tree { session, options }.node(out, root, &view, Some(path), 0)
}

#[derive(Clone, Copy)]
struct Tree<'a> {
    session: &'a Session,
    options: Options,
}

impl Tree<'_> {
    fn node(self, out: &mut Output, child: &Child, view: &View, path: Option<&str>, level: u32) -> Result {
        let link = path
            .filter(|_| view.contents.is_some() && level > 0)
            .map(|path| self.command(path, &child.format, 0));
        line(out, child, view, link, level)?;
        if level == self.options.depth || child.label.is_raw_view() {
            return Ok(());
        }
        let show = |out: &mut Output, inner: Child| {
            let inner_path = path.and_then(|path| inner.label.path_from(path));
            let view = self.session.view(&inner.object, &inner.format)?;
            self.node(out, &inner, &view, inner_path.as_deref(), level + 1)
        };
        let skipped = if level == 0 { self.options.skipped } else { 0 };
        if skipped == 0 {
            view.properties(self.session, &child.format).try_for_each(|inner| show(out, inner?))?;
        }
        let mut items = view.items(self.session, &child.format, skipped);
        items.by_ref().take(PAGE as usize).try_for_each(|inner| show(out, inner?))?;
        if items.next().is_none() {
            return Ok(());
        }
        let rest = Child { label: Label::Name("[...]".into()), ..child.clone() };
        let view = View { type_name: view.type_name.clone(), ..View::default() };
        line(out, &rest, &view, path.map(|path| self.command(path, &child.format, skipped + PAGE)), level + 1)
    }

    fn command(self, path: &str, format: &Format, skipped: u64) -> String {
        let count = format.count.map(|count| format!(",{count}"));
        let radix = format.radix.map(|radix| {
            [(16, ",x"), (10, ",d"), (8, ",o")].iter().find(|it| it.0 == radix).map_or(",b", |it| it.1)
        });
        let (raw, skip) = (
            if format.is_raw { " -n" } else { "" },
            if skipped == 0 { String::new() } else { format!(" -c {skipped}") },
        );
        format!("dx -r1{raw}{skip} {path}{}{}", count.unwrap_or_default(), radix.unwrap_or_default())
    }
}

fn line(out: &mut Output, child: &Child, view: &View, link: Option<String>, level: u32) -> Result {
    out.text("    ".repeat(level as usize));
    match &child.label {
        Label::Field { offset, bits: Some(bits), .. } => {
            out.text(format_args!("[+{offset:#05x} ({:2}:{:2})] ", bits.end.saturating_sub(1), bits.start))
        }
        Label::Field { offset, .. } => out.text(format_args!("[+{offset:#05x}] ")),
        _ => out,
    };
    let name = child.label.text(&child.format);
    let text = view.text.iter().filter(|_| !child.label.is_raw_view());
    let mut parts =
        Vec::from_iter(text.map(|text| if name.is_empty() { text.clone() } else { format!(": {text}") }));
    parts.extend(view.type_name.iter().map(|name| format!("[Type: {name}]")));
    if !name.is_empty() {
        let padding =
            " ".repeat(NAME_WIDTH.saturating_sub(name.chars().count()) + usize::from(!parts.is_empty()));
        match link {
            Some(command) => out.link(&name, command),
            None => out.text(&name),
        }
        .text(padding);
    }
    out.text(parts.join(" "));
    if let Some(position) = child.object.position() {
        out.text(" ").link("[Time Travel]", format_args!("!tt {position}"));
    }
    out.end()
}
