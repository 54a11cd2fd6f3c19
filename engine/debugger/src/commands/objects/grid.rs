//! `dx -g`: a collection as a table, with a column for each property of its items.

use wdbg_model::Position;

use super::dx::Options;
use crate::{
    LineKind, Session,
    error::Result,
    objects::{Child, Label, Object},
    output::Output,
};

const ROW_LIMIT: usize = 10_000;
/// WinDbg leaves this much room after each value.
const SLACK: usize = 3;

struct Row {
    heading: String,
    path: Option<String>,
    /// By column, each with the position that it is.
    cells: Vec<(usize, String, Option<Position>)>,
}

pub fn show(
    session: &Session,
    out: &mut Output,
    root: &Child,
    path: &str,
    options: Options,
    widest: usize,
) -> Result {
    let items =
        session.view(&root.object, &root.format)?.contents.and_then(|it| it.items(session, options.skipped));
    let mut items = items.ok_or("Grid display requires an iterable object!")?;
    let cut = |text: String| match text.chars().count() > widest {
        true => text.chars().take(widest.saturating_sub(3)).chain("...".chars()).collect(),
        false => text,
    };
    let (mut columns, mut rows) = (Vec::<String>::new(), Vec::new());
    for item in items.by_ref().take(ROW_LIMIT) {
        session.host.check_cancelled()?;
        let item = item?;
        let format = item.format.within(&root.format);
        let (view, label) = (session.view(&item.object, &format)?, item.label.text(&format));
        let heading = view
            .text
            .as_ref()
            .map_or(format!("{label}{:SLACK$}", ""), |text| cut(format!("{label} : {text}")));
        let properties = view
            .contents
            .filter(|_| !matches!(item.object, Object::Text(_)))
            .map(|it| it.properties(session));
        let mut cells = Vec::new();
        for property in properties.transpose()?.into_iter().flatten().filter(|it| !it.label.is_raw_view()) {
            let (name, text) = (
                property.label.text(&format),
                session.view(&property.object, &property.format.within(&format))?.text,
            );
            let column = columns.iter().position(|it| *it == name).unwrap_or_else(|| {
                columns.push(name);
                columns.len() - 1
            });
            let text = text.map_or("{...}".into(), |text| format!("{}{:SLACK$}", cut(text), ""));
            cells.push((column, text, property.object.position()));
        }
        rows.push(Row { heading, path: item.label.path_from(path), cells });
    }
    show_table(out, path, &columns, &rows)?;
    if items.next().is_some() {
        out.aside(
            LineKind::Notice,
            format_args!("*** There are more than {ROW_LIMIT} rows. dx -g -c Count shows later ones."),
        );
    }
    Ok(())
}

fn show_table(out: &mut Output, path: &str, columns: &[String], rows: &[Row]) -> Result {
    let width_of = |text: &String| text.chars().count();
    let first = rows.iter().map(|row| width_of(&row.heading)).max().unwrap_or(0);
    let mut widths = Vec::from_iter(columns.iter().map(width_of));
    rows.iter()
        .flat_map(|row| &row.cells)
        .for_each(|(column, text, _)| widths[*column] = widths[*column].max(width_of(text)));
    let pad = |text: &String, width: usize| " ".repeat(width - width_of(text));
    let rule = "=".repeat(first + 4 + widths.iter().map(|width| width + 3).sum::<usize>());

    out.line(&rule)?;
    out.text("= ").text(" ".repeat(first));
    for (name, &width) in columns.iter().zip(&widths) {
        out.text(" = ");
        match Label::Name(name.as_str().into()).path_from("x") {
            Some(key) => out.link(name, format_args!("dx -g ({path}).OrderBy(x => {key})")),
            None => out.text(name),
        }
        .text(pad(name, width));
    }
    out.line(" =")?;
    out.line(&rule)?;
    for row in rows {
        out.text("= ");
        match &row.path {
            Some(path) => out.link(&row.heading, format_args!("dx -r1 {path}")),
            None => out.text(&row.heading),
        }
        .text(pad(&row.heading, first));
        for (column, &width) in widths.iter().enumerate() {
            let (_, text, position) = row.cells.iter().find(|it| it.0 == column).cloned().unwrap_or_default();
            match position {
                Some(position) => out.text(" - ").link(&text, format_args!("!tt {position}")),
                None => out.text(" - ").text(&text),
            }
            .text(pad(&text, width));
        }
        out.line(" =")?;
    }
    out.line(&rule)
}
