//! `.writemem` and `.readmem`.

use std::io::Write;

use wdbg_model::ReadExt;

use super::edit::editable;
use crate::{
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    files::cause,
    range::Range,
};

const DEFAULT_SIZE: u64 = 0x1_0000;
const STEP: u64 = 1 << 20;
const BYTES_PER_DOT: u64 = 0x800;
/// So that saving gigabytes does not print pages of them.
const DOT_LIMIT: u64 = 512;

fn path(args: &mut Args) -> Result<String> {
    args.word().map(String::from).ok_or(Error::SYNTAX)
}

fn dots(size: u64) -> String {
    ".".repeat(size.div_ceil(BYTES_PER_DOT).min(DOT_LIMIT) as usize)
}

pub fn save(_: &str, args: &mut Args) -> Result<Run> {
    let (path, range) = (path(args)?, Range::parse(args)?);
    args.expect_end()?;
    run(move |session, out| {
        let ((start, size), memory) = (range.items(session, 1, DEFAULT_SIZE)?, session.memory()?);
        let unreadable = |at| format!("Unable to read memory at {}", session.arch().format(at));
        // A slip in the address should not cost the file that is there.
        memory
            .bytes(start, Some(size.min(1)).filter(|&it| it > 0).ok_or(Error::RANGE)?)
            .ok_or_else(|| format!("{}, no file was written", unreadable(start)))?;
        let mut file = session
            .host
            .create(&path, false)
            .map_err(|it| format!("Unable to create file: {}.", cause(&it)))?;
        let mut done = 0;
        while done < size {
            session.host.check_cancelled()?;
            let bytes = memory.bytes_up_to(start.saturating_add(done), STEP.min(size - done));
            if bytes.is_empty() {
                break;
            }
            file.write_all(&bytes)
                .map_err(|it| format!("Unable to write data, file is incomplete: {}.", cause(&it)))?;
            done += bytes.len() as u64;
            if size > STEP {
                session
                    .host
                    .progress(&format!("Writing memory: {}%", u128::from(done) * 100 / u128::from(size)));
            }
        }
        out.line(format_args!("Writing {size:x} bytes{}", dots(done)))?;
        if done < size {
            Err(format!("{}, file is incomplete", unreadable(start.saturating_add(done))).into())
        } else {
            Ok(())
        }
    })
}

pub fn load(_: &str, args: &mut Args) -> Result<Run> {
    let (path, range) = (path(args)?, Range::parse_bounded(args)?);
    run(move |session, out| {
        let (address, size) = editable(session, &range)?;
        let file = session.host.open(&path).map_err(|it| format!("Unable to open file: {}.", cause(&it)))?;
        let too_short = || format!("Unable to read data: the file has only {:#x} bytes.", file.size);
        session.write_memory(address, &file.reader.bytes(0, size).ok_or_else(too_short)?)?;
        out.line(format_args!("Reading {size:x} bytes{}", dots(size)))
    })
}
