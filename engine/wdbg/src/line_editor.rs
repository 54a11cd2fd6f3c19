//! The console's input on a terminal: editing, history and Tab.

use std::cell::RefCell;

use rustyline::{
    CompletionType, Config, Context, Editor, Helper,
    completion::{Completer, Pair},
    highlight::Highlighter,
    hint::Hinter,
    history::DefaultHistory,
    validate::Validator,
};
use wdbg_debugger::{Session, language::Completion};

/// More candidates than this are listed in columns, without what they do.
const DESCRIBED: usize = 20;
const LINE_WIDTH: usize = 79;

pub struct Completions<'a>(&'a RefCell<Session>);

pub fn for_session(session: &RefCell<Session>) -> rustyline::Result<Editor<Completions<'_>, DefaultHistory>> {
    let mut editor = Editor::with_config(Config::builder().completion_type(CompletionType::List).build())?;
    editor.set_helper(Some(Completions(session)));
    Ok(editor)
}

impl Completer for Completions<'_> {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let found = self.0.borrow_mut().complete(line, cursor);
        let width = found.items.iter().map(|item| item.text.chars().count()).max().unwrap_or(0);
        let is_described = found.items.len() <= DESCRIBED;
        let pair = |Completion { text, detail, .. }| Pair {
            display: match is_described && !detail.is_empty() {
                true => shortened(format!("{text:width$}  {detail}")),
                false => text.clone(),
            },
            replacement: text,
        };
        let mut pairs = Vec::from_iter(found.items.into_iter().map(pair));
        // What the listed ones share may not be shared by the rest, so the word must stay as it is.
        pairs.extend(found.is_partial.then(|| Pair { display: "...".into(), replacement: String::new() }));
        Ok((found.range.start, pairs))
    }
}

fn shortened(line: String) -> String {
    if line.chars().count() <= LINE_WIDTH { line } else { format!("{line:.*}...", LINE_WIDTH - 3) }
}

impl Hinter for Completions<'_> {
    type Hint = String;
}

impl Highlighter for Completions<'_> {}

impl Validator for Completions<'_> {}

impl Helper for Completions<'_> {}
