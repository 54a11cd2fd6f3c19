//! Format specifiers: what follows a comma in `dx`, in a watch or in NatVis.

use std::rc::Rc;

use nom::{
    Parser,
    bytes::complete::{tag, take_till, take_while1},
    character::complete::{char, u64},
    sequence::delimited,
};

use crate::{
    Session,
    args::Args,
    error::{Error, Result},
    expression::{Expression, Names},
};

#[derive(Clone, Debug, Default)]
pub struct Format {
    pub radix: Option<u32>,
    /// Whether a radix's prefix and a string's quotes are left out.
    pub is_bare: bool,
    pub is_character: bool,
    /// The size of a string's characters, if it is to be shown as one.
    pub string_unit: Option<u64>,
    pub has_enumerator_only: bool,
    pub hides_address: bool,
    /// Without NatVis.
    pub is_raw: bool,
    /// Without seeking the derived class.
    pub is_static: bool,
    /// Of a pointer's or an array's items.
    pub count: Option<u64>,
    /// The name of one of NatVis's views.
    pub view: Option<Rc<str>>,
}

/// A format whose count is yet to be evaluated.
#[derive(Default)]
pub struct Specifier {
    format: Format,
    count: Option<Expression>,
}

impl Format {
    /// That of a child, which keeps how its parent shows numbers and whether it is raw.
    pub fn within(&self, parent: &Format) -> Format {
        Format {
            radix: self.radix.or(parent.radix),
            is_raw: self.is_raw || parent.is_raw,
            is_static: self.is_static || parent.is_static,
            ..self.clone()
        }
    }

    /// Takes one specifier from the start of a word, and returns the rest.
    fn apply<'a>(&mut self, word: &'a str) -> Option<&'a str> {
        const KNOWN: &str = "s32b s32 s8b s8 sub su sb s bstr nvo nd na nr en hr hv wc wm xb Xb hb Hb bb x X h H d o b c ! e f g";
        let name = KNOWN.split(' ').find(|name| word.starts_with(name))?;
        self.is_bare |= name.len() > 1 && name.ends_with('b');
        match name {
            "s" | "sb" | "s8" | "s8b" => self.string_unit = Some(1),
            "su" | "sub" | "bstr" => self.string_unit = Some(2),
            "s32" | "s32b" => self.string_unit = Some(4),
            "x" | "X" | "h" | "H" | "xb" | "Xb" | "hb" | "Hb" | "hr" => self.radix = Some(16),
            "d" => self.radix = Some(10),
            "o" => self.radix = Some(8),
            "b" | "bb" => self.radix = Some(2),
            "c" => self.is_character = true,
            "en" => self.has_enumerator_only = true,
            "na" => self.hides_address = true,
            "nd" => self.is_static = true,
            "!" => self.is_raw = true,
            // The rest are Visual Studio's, and libraries' NatVis files use them.
            _ => {}
        }
        Some(&word[name.len()..])
    }
}

impl Specifier {
    /// Nothing, or a comma and what follows it.
    pub fn parse(args: &mut Args) -> Result<Self> {
        let mut specifier = Specifier::default();
        while args.eat(",") {
            if args.eat("[") {
                specifier.count = Some(Expression::parse_model(args)?);
                args.expect("]")?;
            } else if !args.skip_space().rest().starts_with(|c: char| c.is_alphanumeric() || c == '!') {
                return Err(Error::SYNTAX);
            }
            let hexadecimal = (tag("0x"), take_while1(|c: char| c.is_ascii_hexdigit()))
                .map_res(|it| u64::from_str_radix(it.1, 16));
            specifier.format.count = args.take(hexadecimal.or(u64)).or(specifier.format.count);
            while args.skip_space().rest().starts_with(|c: char| c.is_alphabetic() || c == '!') {
                let mut argument =
                    |name| args.take(delimited((tag(name), char('(')), take_till(|c| c == ')'), char(')')));
                if let Some(view) = argument("view") {
                    specifier.format.view = Some(view.trim().into());
                } else if argument("expand").is_none() {
                    let rest = specifier.format.apply(args.rest()).ok_or_else(|| {
                        format!(
                            "Unknown format specifier '{}'",
                            args.rest().split([' ', ';', ',']).next().unwrap_or_default()
                        )
                    })?;
                    args.advance(args.rest().len() - rest.len());
                }
            }
        }
        Ok(specifier)
    }

    pub fn evaluate(&self, session: &Session, names: &dyn Names) -> Result<Format> {
        let count = self.count.as_ref().map(|count| session.evaluate_model(count, names)).transpose()?;
        let count = count.filter(|_| !names.is_dry()).map(|count| session.number_of(&count));
        let count = count.transpose()?.map(|count| count.integer().max(0) as u64);
        Ok(Format { count: count.or(self.format.count), ..self.format.clone() })
    }
}
