//! Help while typing: in a session, in a script's text, on a terminal and over the language server protocol.

mod completion;
mod driven;
#[cfg(unix)]
mod files;
mod help;
mod lsp;
mod scripts;
#[cfg(unix)]
mod terminal;

/// Splits text at the `‸` that marks the cursor. Without one, the cursor is at the end.
fn with_cursor(marked: &str) -> (String, usize) {
    (marked.replace('‸', ""), marked.find('‸').unwrap_or(marked.len()))
}
