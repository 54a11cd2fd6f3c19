//! `.dumpdebug`.

use crate::{
    args::Args,
    commands::{Run, run},
    error::Result,
};

/// Services hide how a file is laid out, so this asks its format.
pub fn structure(_: &str, _: &mut Args) -> Result<Run> {
    run(|session, out| {
        let file = session.file.clone().ok_or("This target is no dump file.")?;
        let mut lines = wdbg_formats::describe(file).map_err(|it| it.to_string())?;
        lines.try_for_each(|line| out.line(line))
    })
}
