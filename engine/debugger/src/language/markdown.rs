//! The command table as Markdown, for hovers and the reference page.

use crate::{Command, GROUPS};

pub fn description(command: &Command) -> String {
    let mut text = format!(
        "```text\n{}\n```\n\n{}\n\nExample: {}",
        command.syntax,
        escape(command.help),
        code(command.example)
    );
    if !command.needs.is_empty() {
        text += &format!("\n\nNeeds {}.", command.needs_in_words());
    }
    text
}

pub fn reference_page() -> String {
    let link = |name: &str| format!("[{name}](#{})", name.to_lowercase().replace(' ', "-"));
    let mut page = format!("\n{}\n", Vec::from_iter(GROUPS.iter().map(|group| link(group.name))).join(" · "));
    for group in GROUPS {
        page += &format!(
            "\n### {}\n\n| Command | What it does | Example | Needs |\n|---|---|---|---|\n",
            group.name
        );
        for command in group.rows {
            let mut forms = code(command.syntax);
            if let Some(names) = command.names_beyond_syntax() {
                forms += &format!("<br>{}", code(&names));
            }
            let cells = [forms, escape(command.help), code(command.example), command.needs_in_words()];
            page += &format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
        }
    }
    page
}

pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        escaped.extend("\\`*_[]<&~$".contains(c).then_some('\\'));
        escaped.push(c);
    }
    escaped
}

/// An address or a source line may hold a backtick.
fn code(text: &str) -> String {
    if text.contains('`') { format!("`` {text} ``") } else { format!("`{text}`") }
}

impl Command {
    pub(crate) fn needs_in_words(&self) -> String {
        Vec::from_iter(self.needs.iter().map(|service| service.description())).join(", ")
    }

    /// All its names, if it has several and the syntax does not spell each out.
    pub(crate) fn names_beyond_syntax(&self) -> Option<String> {
        let is_spelled = |name: &&str| self.syntax.split([' ', '[', '{', '}', '|']).any(|word| word == *name);
        (self.names.len() > 1 && !self.names.iter().all(is_spelled)).then(|| self.names.join(" "))
    }
}
