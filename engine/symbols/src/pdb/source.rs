//! What a PDB knows of source files.

use std::{collections::HashMap, rc::Rc};

use wdbg_model::{Cancelled, Host, ReadExt};

use super::{DBI_STREAM, INFO_STREAM, Pdb, named_stream, unit::Unit};
use crate::source::{Checksum, FirstLine, Sources, has_name};

const TEXT_LIMIT: u64 = 64 << 20;
const EMBEDDED: &str = "/src/files/";
const EMBEDDED_LIMIT: usize = 256;

impl Sources for Pdb {
    fn files_named(&self, name: &str) -> Vec<Rc<str>> {
        let mut paths = Vec::new();
        for (_, path) in self.uses(|path| has_name(path, name)).unwrap_or_default() {
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
        paths
    }

    fn line_starts(&self, path: &str, line: u32, host: &dyn Host) -> Result<Vec<u32>, Cancelled> {
        let mut own = FirstLine::from(line);
        for (unit, file) in self.units_with(path) {
            host.check_cancelled()?;
            let rows = unit.lines(&self.addresses).rows_of(file);
            rows.for_each(|(line, start)| own.offer(line, start));
        }
        // WinDbg looks at inlined copies only for a line that has no code of its own.
        let mut starts = Vec::new();
        for (unit, file) in self.units_with(path).take_while(|_| !own.is_exact()) {
            host.check_cancelled()?;
            starts.extend(unit.inlined_starts(file, line, &self.addresses));
        }
        let starts = if starts.is_empty() { own.runs } else { starts };
        let mut starts: Vec<_> = starts.into_iter().filter_map(|it| self.addresses.to_image(it)).collect();
        starts.sort();
        starts.dedup();
        Ok(starts)
    }

    fn checksum(&self, path: &str) -> Option<Checksum> {
        let (unit, file) = self.units_with(path).next()?;
        unit.lines(&self.addresses).checksum(file)
    }

    fn stream_text(&self, name: &str) -> Option<String> {
        let stream = self.container.stream(named_stream(&self.container.stream(INFO_STREAM), name)?);
        Some(String::from_utf8_lossy(&stream.bytes_up_to(0, TEXT_LIMIT)).into_owned())
    }

    /// Each has a stream named for its path in lower case, and linkers store NatVis files there uncompressed.
    fn embedded_files(&self, ending: &str) -> Vec<(String, Vec<u8>)> {
        let info = self.container.stream(INFO_STREAM);
        let names = info.bytes_up_to(32, info.u32(28).map_or(0, u64::from).min(TEXT_LIMIT));
        let (names, mut room) = (String::from_utf8_lossy(&names), TEXT_LIMIT);
        let file = |name: &str| {
            let bytes = self.container.stream(named_stream(&info, name)?).bytes_up_to(0, room);
            room -= bytes.len() as u64;
            Some((name[EMBEDDED.len()..].to_owned(), bytes))
        };
        let wanted = names.split('\0').filter(|name| name.starts_with(EMBEDDED) && name.ends_with(ending));
        wanted.take(EMBEDDED_LIMIT).filter_map(file).collect()
    }
}

impl Pdb {
    /// The units that were compiled from a file, each with its own number for that file.
    fn units_with(&self, path: &str) -> impl Iterator<Item = (Rc<Unit>, u32)> {
        let uses = self.uses(|it| it.eq_ignore_ascii_case(path)).unwrap_or_default();
        // Units share most of their headers, so each name is read once.
        let mut names = HashMap::new();
        uses.into_iter().filter_map(move |(index, path)| {
            let unit = self.unit(index)?;
            let lines = unit.lines(&self.addresses);
            let mut is_named = |at: u32| {
                names.entry(at).or_insert_with(|| self.strings.c_string(at.into())).as_deref() == Some(&*path)
            };
            let file = lines.files().find(|&file| lines.name_offset(file).is_some_and(&mut is_named))?;
            Some((unit, file))
        })
    }

    /// Which units use some files. The DBI's fourth part lists that, so no unit need be read.
    fn uses(&self, is_wanted: impl Fn(&str) -> bool) -> Option<Vec<(u16, Rc<str>)>> {
        let dbi = self.container.stream(DBI_STREAM);
        let size = |field| dbi.u32(field).map(u64::from);
        let list = dbi.part(64 + size(24)? + size(28)? + size(32)?, size(36)?);
        let unit_count = u64::from(list.u16(0)?);
        let counts = list.bytes(4 + 2 * unit_count, 2 * unit_count)?;
        let counts = counts.as_chunks().0.iter().map(|&count| u64::from(u16::from_le_bytes(count)));
        let mut next = 4 + 4 * unit_count;
        let names = list.part(next + 4 * counts.clone().sum::<u64>(), u64::MAX);
        let (mut paths, mut uses) = (HashMap::new(), Vec::new());
        for (count, unit) in counts.zip(0..=u16::MAX) {
            for &offset in list.bytes(next, 4 * count)?.as_chunks().0 {
                let path = paths.entry(offset).or_insert_with(|| {
                    names.c_string(u32::from_le_bytes(offset).into()).filter(|it| is_wanted(it)).map(Rc::from)
                });
                uses.extend(path.clone().map(|path| (unit, path)));
            }
            next += 4 * count;
        }
        Some(uses)
    }
}
