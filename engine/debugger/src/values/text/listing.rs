//! An object or a type with a line for each member, as `dt` and `??` show them.

use super::{
    FieldPath, known,
    member_text::{enumerator, is_scalar, signature},
};
use crate::{
    Session,
    error::Result,
    modules::quoted_name,
    output::Output,
    values::{Field, Member, Role, Type, Value},
};

/// Recursion through pointers grows as a power of its depth.
const MEMBER_LIMIT: usize = 200_000;
/// A damaged type may hold itself, or derive from itself.
const NESTING_LIMIT: usize = 48;
const NAME_WIDTH: usize = 16;

#[derive(Clone, Copy, Default)]
pub struct Style {
    /// How many levels of structures and pointers are opened.
    pub depth: usize,
    /// Whether every structure and array within it is opened, and no pointer.
    pub is_block: bool,
    pub is_compact: bool,
    pub is_verbose: bool,
    pub hides_offsets: bool,
    pub is_flat: bool,
    /// Of the names, if not the usual.
    pub width: Option<usize>,
}

pub struct Listing<'a> {
    pub(super) session: &'a Session,
    pub style: Style,
    /// Without them, it shows the type of each member.
    pub has_values: bool,
    /// The last of the object's own addresses that could not be read.
    pub failure: Option<u64>,
    /// Whether a field that was asked for has been shown.
    pub has_match: bool,
    counted: usize,
    nesting: usize,
}

/// The structure whose members are being listed.
#[derive(Clone, Copy)]
struct Parent<'a> {
    whole: &'a Value,
    paths: &'a [FieldPath],
    level: usize,
}

impl<'a> Listing<'a> {
    pub fn new(session: &'a Session, style: Style) -> Self {
        Listing { session, style, has_values: true, failure: None, has_match: false, counted: 0, nesting: 0 }
    }

    /// All of its fields, if `paths` names none.
    pub fn show(&mut self, out: &mut Output, value: &Value, paths: &[FieldPath]) -> Result {
        self.count()?;
        let value = &self.session.completed(value);
        match &value.ty {
            Type::Pointer(_) if self.string(value, None).is_none() => {
                let (text, target) = self.pointer(value);
                out.text(text);
                let Some(target) = target else { return out.end() };
                if self.has_values && !(self.style.is_verbose && target.ty.record().is_some()) {
                    out.end()?;
                    out.text(if is_scalar(&target.ty) { " -> " } else { "" });
                }
                return self.show(out, &target, paths);
            }
            Type::Array(item, count) if self.string(value, None).is_none() => {
                return self.show(
                    out.text(format_args!("[{count}] ")),
                    &value.part(0, (**item).clone()),
                    paths,
                );
            }
            Type::Function(function) => {
                let name = value.address().filter(|_| self.has_values).map(|address| self.code_name(address));
                return signature(out, function, &name.unwrap_or_default());
            }
            Type::Named(_) if value.ty.record().is_some() || !self.has_values => {
                if self.style.is_verbose {
                    out.line(self.type_name(&value.ty))?;
                }
                let summary = self.summary(value);
                if !summary.is_empty() {
                    out.line(summary)?;
                }
                self.members(out, Parent { whole: value, paths, level: 0 })?;
            }
            _ => drop(out.text(self.member_text(value, None))),
        }
        out.finish_line();
        Ok(())
    }

    fn members(&mut self, out: &mut Output, parent: Parent) -> Result {
        let whole = &self.session.completed(parent.whole);
        self.members_of_part(out, Parent { whole, ..parent }, 0, whole)
    }

    /// `part` is the whole, or a base of it at `offset`.
    fn members_of_part(&mut self, out: &mut Output, parent: Parent, offset: u64, part: &Value) -> Result {
        if self.nesting == NESTING_LIMIT {
            return Err(format!("The type is nested more than {NESTING_LIMIT} deep.").into());
        }
        self.nesting += 1;
        part.ty.members().iter().try_for_each(|member| self.member(out, parent, offset, part, member))?;
        self.nesting -= 1;
        Ok(())
    }

    fn member(
        &mut self,
        out: &mut Output,
        parent: Parent,
        start: u64,
        part: &Value,
        member: &Member,
    ) -> Result {
        self.count()?;
        let tells_all = self.style.is_verbose && parent.paths.is_empty();
        let (offset, base) = match member {
            Member::Base { ty, offset } => (start.wrapping_add(*offset), part.part(*offset, ty.clone())),
            Member::VirtualBase { ty, .. } if self.has_values => {
                let parts = parent.whole.subobjects(self.session.readable());
                let Some(found) = parts.into_iter().rfind(|it| it.1.ty == *ty) else { return Ok(()) };
                found
            }
            Member::Method { name, signature: key } if tells_all => {
                let ty = part.ty.named().and_then(|named| named.source.upgrade()?.signature(*key));
                let Some(Type::Function(function)) = ty else { return Ok(()) };
                return signature(
                    self.indent(out, parent.level).text(format_args!("<function> {name}    ")),
                    &function,
                    "",
                );
            }
            Member::Nested { name, ty } if tells_all && ty.named().is_some() => {
                let full = super::bare_name(ty);
                return out.line(self.type_name(ty).replacen(&full, name, 1));
            }
            _ if let Some(text) = enumerator(member) => {
                self.indent(out, parent.level).text(text);
                return if self.style.is_compact { out.lines("; ") } else { out.end() };
            }
            _ => {
                let field = self.session.field(start, part, member);
                let field = field.filter(|it| it.role != Role::Static || it.value.address().is_some());
                return field.map_or(Ok(()), |field| self.field(out, parent, &field));
            }
        };
        if tells_all {
            let name = self.type_name(&base.ty);
            self.indent(out, parent.level).line(format_args!("+{offset:#05x} __BaseClass {name}"))?;
        }
        self.members_of_part(out, parent, offset, &base)
    }

    fn field(&mut self, out: &mut Output, parent: Parent, field: &Field) -> Result {
        let paths = Vec::from_iter(parent.paths.iter().filter(|path| path.starts_at(&field.name)));
        if paths.is_empty() && !parent.paths.is_empty() {
            return Ok(());
        }
        let inner = Vec::from_iter(paths.iter().filter_map(|path| path.rest()));
        let is_named = |path: &&FieldPath| !path.steps[0].name.is_empty();
        self.has_match |= inner.len() < paths.len();
        self.label(out, parent.level, field);
        let mut value = field.value.clone();
        if let (Some(index), Type::Array(item, _)) =
            (paths.iter().find_map(|it| it.steps[0].index), &value.ty)
        {
            out.text(format_args!("[{index}] "));
            value = value.part(index.wrapping_mul(item.size()), (**item).clone());
        }
        let opens_all = parent.paths.is_empty();
        let items = paths
            .iter()
            .find_map(|path| path.items)
            .or((self.style.is_block && opens_all).then_some(u64::MAX));
        if let (Some(limit), Type::Array(..)) = (items, &value.ty) {
            return self.items(out, Parent { whole: &value, paths: &inner, ..parent }, limit);
        }
        let recurses = opens_all && parent.level < self.style.depth;
        let follows_pointers = recurses || paths.iter().any(is_named);
        let is_opened = !inner.is_empty() || recurses || opens_all && self.style.is_block;
        let contents = is_opened.then(|| self.contents(&value, follows_pointers)).flatten();
        let is_only_a_way_in = !inner.is_empty()
            && !paths.iter().any(|path| is_named(path) && path.steps.len() == 1)
            && (contents.is_some() || value.ty.item().is_some_and(|it| it.record().is_some()));
        let text = match &value.ty {
            _ if field.role == Role::VirtualTable => self.pointer(&value).0.replace("to ", ""),
            Type::Array(_, count) if is_only_a_way_in => format!("[{count}] "),
            _ if is_only_a_way_in => self.summary(&value),
            _ => self.member_text(&value, known::counted_string(self.session, parent.whole).map(|it| it.1)),
        };
        // The enumerators take the place of their type's name.
        let listed =
            contents.as_ref().filter(|it| it.ty.record().is_none()).map(|it| super::bare_name(&it.ty));
        out.text(listed.and_then(|name| text.strip_suffix(&name)).unwrap_or(&text));
        self.end_member(out)?;
        let Some(whole) = &contents else { return Ok(()) };
        self.members(out, Parent { whole, paths: &inner, level: parent.level + 1 })
    }

    /// The items of the array that `parent` is.
    fn items(&mut self, out: &mut Output, parent: Parent, limit: u64) -> Result {
        let array = parent.whole;
        let Type::Array(item, count) = &array.ty else { return Ok(()) };
        if self.has_values {
            out.line(self.string(array, None).unwrap_or_default())?;
        }
        for index in 0..if self.has_values { limit.min(*count) } else { 1 } {
            self.count()?;
            let whole = &array.part(index.wrapping_mul(item.size()), (**item).clone());
            if self.has_values {
                self.indent(out, parent.level).text(format_args!(" [{index:02}] "));
            }
            if let Type::Array(..) = whole.ty {
                self.items(out, Parent { whole, ..parent }, limit)?;
                continue;
            }
            let is_opened =
                self.style.is_block || self.style.depth > parent.level || !parent.paths.is_empty();
            let contents = is_opened.then(|| self.contents(whole, false)).flatten();
            if contents.as_ref().is_none_or(|it| index == 0 && it.ty.record().is_some()) {
                out.text(self.member_text(whole, None));
            } else {
                out.text(self.summary(whole));
            }
            self.end_member(out)?;
            if let Some(whole) = &contents {
                self.members(out, Parent { whole, level: parent.level + 1, ..parent })?;
            }
        }
        Ok(())
    }

    /// The structure that a member is, starts with or points to. Without values it may be an enumeration.
    fn contents(&self, value: &Value, follows_pointers: bool) -> Option<Value> {
        let inner = match &value.ty {
            Type::Named(_) if value.bits.is_none() && (value.ty.record().is_some() || !self.has_values) => {
                return Some(value.clone());
            }
            Type::Array(item, _) => value.part(0, (**item).clone()),
            Type::Pointer(_) if follows_pointers && self.has_values => super::pointee(self.session, value)?,
            Type::Pointer(pointer) if follows_pointers => Value::at(pointer.target.clone(), 0),
            _ => return None,
        };
        self.contents(&inner, follows_pointers)
    }

    fn label(&self, out: &mut Output, level: usize, field: &Field) {
        self.indent(out, level);
        match field.value.address().filter(|_| field.role == Role::Static) {
            _ if self.style.hides_offsets => out.text(""),
            Some(address) => out.text(format_args!("={} ", self.session.arch().format(address))),
            None => out.text(format_args!("+{:#05x} ", field.offset)),
        };
        match out.shows_links.then(|| self.link(&field.value)).flatten() {
            Some(command) => out.link(&field.name, command),
            None => out.text(&field.name),
        };
        let width = if field.role == Role::VirtualTable { 0 } else { self.style.width.unwrap_or(NAME_WIDTH) };
        let padding = " ".repeat(width.saturating_sub(field.name.chars().count()));
        out.text(if self.style.is_compact { " ".into() } else { padding + " : " });
    }

    /// A command that shows a member's contents.
    fn link(&self, value: &Value) -> Option<String> {
        let contents = self.contents(value, true)?;
        // Unnamed types share their names.
        let named = contents
            .ty
            .named()
            .filter(|it| !["<unnamed", "<anonymous"].iter().any(|mark| it.name.contains(mark)))?;
        let name =
            format!("{}!{}", self.session.module_of(&contents.ty).map_or("nt", |it| &it.name), named.name);
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_!:".contains(c));
        let name = if is_plain { name } else { quoted_name(&name)? };
        Some(match &value.ty {
            _ if !self.has_values => format!("dt {name}"),
            Type::Array(item, count) if **item == contents.ty => {
                format!("dt -a{count} {name} {:#x}", contents.address()?)
            }
            _ => format!("dt {name} {:#x}", contents.address()?),
        })
    }

    fn indent<'o>(&self, out: &'o mut Output, level: usize) -> &'o mut Output {
        out.text("   ".repeat(if self.style.is_flat || self.style.is_compact { 0 } else { level + 1 }))
    }

    fn end_member(&self, out: &mut Output) -> Result {
        if self.style.is_compact { out.lines("  ") } else { out.end() }
    }

    fn count(&mut self) -> Result {
        self.session.host.check_cancelled()?;
        self.counted += 1;
        if self.counted > MEMBER_LIMIT {
            return Err(format!(
                "The display stops after {MEMBER_LIMIT} members. Ask for fewer levels or items."
            )
            .into());
        }
        Ok(())
    }
}
