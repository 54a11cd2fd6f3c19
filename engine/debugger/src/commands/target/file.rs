//! `.dumpdebug`.

use wdbg_model::PageCache;

use crate::{
    args::Args,
    commands::{Run, run},
    error::Result,
};

/// Services hide how a file is laid out, so this asks its format.
pub fn structure(_: &str, _: &mut Args) -> Result<Run> {
    run(|session, out| {
        let file =
            session.host.open(&session.path).map_err(|it| format!("The dump cannot be read: {it}."))?;
        let mut lines =
            wdbg_formats::describe(PageCache::default().add(file)).map_err(|it| it.to_string())?;
        lines.try_for_each(|line| out.line(line))
    })
}
