//! What a session says without calling it a guess.

use std::collections::{BTreeMap, BTreeSet};

use wdbg_debugger::{Session, inspect::RegisterValue, panes::SymbolStatus};

use crate::machine::Machine;

const THREADS: usize = 3;
const FRAMES: usize = 12;
const BYTES_OF_PROBE: u64 = 2048;

#[derive(Default)]
pub struct Facts {
    /// Modules, the exception, registers and the addresses of frames, by what each is.
    certain: BTreeMap<String, String>,
    guessed: BTreeMap<String, String>,
    /// Names and lines. After a warning about a module's file, they may be those of the nearest export.
    places: BTreeMap<String, String>,
    has_warned: bool,
    memory: Vec<(u64, Vec<u8>)>,
}

/// Addresses to ask about: on the stack, in its functions, and all over the modules that have files.
pub fn probes(session: &mut Session) -> BTreeSet<u64> {
    session.execute(".reload /f");
    session.select_exception();
    let with_files =
        session.images("*").into_iter().filter(|it| it.row.symbols != SymbolStatus::Missing).take(6);
    let spread = with_files
        .flat_map(|it| (0..12).map(move |step| it.info.base + u64::from(it.info.image.size) * step / 12));
    let frames = session.trace(FRAMES).unwrap_or_default().into_iter().map(|it| it.place.address);
    spread.chain(frames).chain(session.masm_value("@$csp")).collect()
}

impl Facts {
    pub fn of(session: &mut Session, probes: &BTreeSet<u64>, machine: &Machine) -> Self {
        let mut facts = Facts::default();
        for module in session.images("*").into_iter().map(|it| it.info) {
            facts.certain.insert(
                format!("the size of the module at {:x}", module.base),
                module.image.size.to_string(),
            );
        }
        for (index, thread) in session.thread_records().into_iter().take(THREADS) {
            session.execute(&format!("~{index}s"));
            facts.add_stack(session, &format!("thread {:x}", thread.id));
        }
        session.select_exception();
        if session.context().is_exception {
            facts.add_stack(session, "the exception");
        }
        for &address in probes {
            facts.memory.push((address, session.bytes_and_hole(address, BYTES_OF_PROBE).0));
            let name = session.place(address).symbol;
            facts.places.extend(name.map(|it| (format!("the name at {address:x}"), format!("{it:x?}"))));
        }
        session.show_warnings();
        Facts { has_warned: machine.has_warned_of_symbols(), ..facts }
    }

    fn add_stack(&mut self, session: &Session, owner: &str) {
        let owner = format!("{owner} on {:?}", session.processor());
        for register in session.frame_registers().iter().flat_map(RegisterValue::all) {
            self.certain.extend(
                register.value.map(|it| (format!("{} of {owner}", register.name), format!("{it:x}"))),
            );
        }
        let (mut number, mut inline_depth) = (0, 0);
        let frames = session.trace(FRAMES).unwrap_or_default();
        let is_whole = frames.len() < FRAMES;
        for frame in frames {
            let address = frame.place.address;
            let level = if frame.is_inline { format!("inline {inline_depth}") } else { "function".into() };
            let line = frame.source.map(|it| format!("{}:{}", it.path, it.line));
            self.places.extend(frame.place.symbol.map(|it| (format!("the {level} at {address:x}"), it.0)));
            self.places.extend(line.map(|it| (format!("the line of the {level} at {address:x}"), it)));
            let kind = if frame.is_guessed { &mut self.guessed } else { &mut self.certain };
            kind.insert(format!("frame {number} of {owner}"), format!("{address:x}"));
            (number, inline_depth) =
                if frame.is_inline { (number, inline_depth + 1) } else { (number + 1, 0) };
        }
        // A stack may end early, so this only contradicts a frame beyond the true end.
        self.guessed.extend(is_whole.then(|| (format!("frame {number} of {owner}"), "absent".into())));
    }

    /// Something that these facts have, and the whole file's give another value.
    pub fn contradiction(&self, whole: &Facts) -> Option<String> {
        // An export whose name is cut off goes by its number.
        let places = self.places.iter().filter(|it| !self.has_warned && !it.1.contains("!Ordinal"));
        let different = self.certain.iter().chain(places).find_map(|(what, value)| {
            let right = [&whole.certain, &whole.guessed, &whole.places].iter().find_map(|it| it.get(what))?;
            (value != right).then(|| format!("{what} is {value}, not {right}"))
        });
        let invented =
            self.certain.keys().find(|it| it.contains("module") && !whole.certain.contains_key(*it));
        let different = different.or(invented.map(|what| format!("{what} is invented")));
        let mut memory = self.memory.iter().zip(&whole.memory);
        different.or(memory
            .find(|(cut, whole)| !whole.1.starts_with(&cut.1))
            .map(|it| format!("other bytes at {:x}", it.0.0)))
    }
}
