//! The `srcsrv` stream: variables, and a row for each file whose fields fill them in.

use std::collections::HashMap;

use wdbg_model::file_name;

use super::Origin;

/// Variables may name each other without end. These bound the nesting, and all the text that is read.
const DEPTH_LIMIT: u32 = 32;
const TEXT_LIMIT: usize = 1 << 16;

struct Expansion<'a> {
    /// By lower-case name.
    variables: HashMap<String, &'a str>,
    fields: Vec<&'a str>,
    text_left: usize,
}

pub fn origin(stream: &str, path: &str) -> Option<Origin> {
    let (mut variables, mut fields, mut lists_files) = (HashMap::new(), None, false);
    let path = path.to_lowercase();
    for line in stream.split(['\r', '\n']).map(str::trim) {
        if let Some(section) = line.strip_prefix("SRCSRV:") {
            lists_files = section.trim_start().starts_with("source files");
        } else if !lists_files {
            variables
                .extend(line.split_once('=').map(|(name, value)| (name.trim().to_lowercase(), value.trim())));
        } else if line.split('*').next().is_some_and(|first| first.to_lowercase() == path) {
            fields.get_or_insert_with(|| line.split('*').collect());
        }
    }
    let mut expansion = Expansion { variables, fields: fields?, text_left: TEXT_LIMIT };
    let target = expansion.variable("srcsrvtrg", 0).unwrap_or_default();
    let has_command = expansion.variables.get("srcsrvcmd").is_some_and(|command| !command.is_empty());
    Some(match Origin::at(&target) {
        Origin::Elsewhere if has_command => Origin::Command,
        origin => origin,
    })
}

impl Expansion<'_> {
    /// WinDbg takes an unknown one from the environment, which would let a PDB send secrets to its server.
    fn variable(&mut self, name: &str, depth: u32) -> Option<String> {
        let name = name.to_lowercase();
        let number = name.strip_prefix("var").and_then(|number| number.parse::<usize>().ok());
        match number.and_then(|number| self.fields.get(number.checked_sub(1)?).copied()) {
            Some(field) => self.spend(field).map(|()| field.to_owned()),
            None => self.expand(self.variables.get(&name).copied().unwrap_or_default(), depth + 1),
        }
    }

    fn expand(&mut self, mut text: &str, depth: u32) -> Option<String> {
        self.spend(text).filter(|()| depth < DEPTH_LIMIT)?;
        let mut expanded = String::new();
        while let Some((before, rest)) = text.split_once('%')
            && let Some((name, rest)) = rest.split_once('%')
        {
            let name = name.to_lowercase();
            let is_function = ["fnvar", "fnbksl", "fnfile"].contains(&&*name);
            let (argument, rest) = if is_function { in_brackets(rest)? } else { ("", rest) };
            let argument = self.expand(argument, depth + 1)?;
            expanded += before;
            expanded += &match &*name {
                "" => "%".to_owned(),
                "fnvar" => self.variable(&argument, depth)?,
                "fnbksl" => argument.replace('/', "\\"),
                "fnfile" => file_name(&argument).to_owned(),
                name => self.variable(name, depth)?,
            };
            text = rest;
        }
        Some(expanded + text)
    }

    fn spend(&mut self, text: &str) -> Option<()> {
        self.text_left = self.text_left.checked_sub(text.len())?;
        Some(())
    }
}

/// What is between an opening bracket and its partner, and what follows.
fn in_brackets(text: &str) -> Option<(&str, &str)> {
    let (text, mut open) = (text.strip_prefix('(')?, 1);
    let end = text.find(|c| {
        open += i64::from(c == '(') - i64::from(c == ')');
        open == 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}
