//! Finds inputs, and rewrites PDBs with Microsoft's own container libraries.

use std::{
    fs,
    io::{self, Cursor, Write},
    path::{Path, PathBuf},
    process::Command,
    rc::Rc,
    sync::LazyLock,
};

use ms_pdb_msf::{CreateOptions, Msf, PageSize};
use ms_pdb_msfz::{Compression, MsfzFinishOptions, MsfzWriter};
use wdbg_model::{File, Host, HostFile, PageCache, ReadExt};
use wdbg_symbols::{Breakpad, EntryKind, Filter, Part, Pdb, PdbError, Symbols};

/// Written from the records and unwind data of the `x64-crash` fixture.
pub const CRASH_SYM: &str = include_str!("crash.sym");

pub const INFO: usize = 1;
pub const DBI: usize = 3;
/// Where the DBI stream lists the first object file.
pub const FIRST_UNIT: usize = 64;

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../test/fixtures").join(name)
}

/// The unpacked corpus of real files, where there is a `shared` folder beside the checkout.
pub fn corpus() -> Option<&'static Path> {
    static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let shared = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").canonicalize().ok()?;
        let output = Command::new(shared.join("corpus/unpack")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        Some(String::from_utf8(output.stdout).unwrap().trim().into())
    });
    FOLDER.as_deref()
}

pub fn file(bytes: &[u8]) -> File {
    PageCache::default().add(HostFile { reader: Box::new(Rc::<[u8]>::from(bytes)), size: bytes.len() as u64 })
}

pub fn pdb(bytes: &[u8]) -> Result<Pdb, PdbError> {
    Pdb::open(file(bytes))
}

pub fn breakpad(text: impl AsRef<[u8]>) -> Breakpad {
    Breakpad::open(file(text.as_ref()), &User { has_cancelled: false }).unwrap()
}

pub struct User {
    pub has_cancelled: bool,
}

impl Host for User {
    fn open(&self, _: &str) -> io::Result<HostFile> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn list(&self, _: &str) -> Vec<String> {
        Vec::new()
    }

    fn variable(&self, _: &str) -> Option<String> {
        None
    }

    fn is_cancelled(&self) -> bool {
        self.has_cancelled
    }

    fn progress(&self, _: &str) {}
}

/// The function at an address and then the calls inlined there, outermost first: `name+0x4 @ 23`.
pub fn describe(symbols: &dyn Symbols, rva: u32) -> Vec<String> {
    let own = symbols.symbol_at(rva).map(|symbol| (symbol, symbols.line_at(rva)));
    let inlines = symbols.inlines_at(rva).into_iter().rev().map(|it| (it.symbol, it.line));
    let levels = own.into_iter().chain(inlines).map(|(symbol, line)| {
        let line = line.map(|it| format!(" @ {}", it.line)).unwrap_or_default();
        format!("{}+{:#x}{line}", symbol.name, symbols.offset_in(&symbol, rva))
    });
    levels.collect()
}

/// Every kind of answer, for the code and the data of the `x64-crash` fixture.
pub fn answers(symbols: &dyn Symbols, step: usize) -> Vec<String> {
    let at = |rva| {
        let frame = (symbols.frame_layout(rva), symbols.frame_size(rva), symbols.caller_rules(rva));
        let rest = (symbols.symbol_after(rva), symbols.signature_at(rva), symbols.is_code(rva));
        format!("{:?} {frame:?} {rest:?}", describe(symbols, rva))
    };
    let addresses = (0x1000..0x1260).chain(0x3000..0x3040).step_by(step).chain([0x1244]);
    let found = ["playAll", "g_album"].map(|name| format!("{:?}", symbols.find(name)));
    let listed = Part::ALL.into_iter().flat_map(|part| symbols.list(part, Filter::ALL));
    let listed = listed.chain(symbols.list_at(0x1000, &|| false)).map(|entry| match entry.kind {
        EntryKind::Variable(id) => {
            format!(
                "{entry:?} {:?}",
                symbols.type_of(id).map(|ty| (ty.to_string(), ty.size(), ty.members().len()))
            )
        }
        _ => format!("{entry:?}"),
    });
    addresses.map(at).chain(found).chain(listed).collect()
}

pub fn crash_pdb() -> Vec<u8> {
    fs::read(fixture("x64-crash/crash.pdb")).unwrap()
}

/// The streams of the `x64-crash` fixture's PDB.
pub struct Streams(pub Vec<Vec<u8>>);

impl Streams {
    pub fn read() -> Self {
        let msf = Msf::open_with_file(crash_pdb()).unwrap();
        Streams((0..msf.num_streams()).map(|index| msf.read_stream_to_vec(index).unwrap()).collect())
    }

    pub fn get(&self, stream: usize, offset: usize) -> usize {
        self.0[stream].u32(offset as u64).unwrap() as usize
    }

    pub fn set(&mut self, stream: usize, offset: usize, value: usize) {
        self.0[stream][offset..][..4].copy_from_slice(&(value as u32).to_le_bytes());
    }

    pub fn paged(&self, page_size: u32) -> Vec<u8> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("crash.pdb");
        let page_size = PageSize::try_from(page_size).unwrap();
        let mut msf = Msf::create(&path, CreateOptions { page_size, ..Default::default() }).unwrap();
        for (stream, index) in self.0.iter().zip(0..).skip(1) {
            if index >= msf.num_streams() {
                msf.nil_stream().unwrap();
            }
            msf.write_stream(index).unwrap().write_all(stream).unwrap();
        }
        msf.commit().unwrap();
        fs::read(path).unwrap()
    }

    /// In chunks so small that streams lie across them.
    pub fn compressed(&self, compression: Option<Compression>) -> Vec<u8> {
        let mut msfz = MsfzWriter::new(Cursor::new(Vec::new())).unwrap();
        msfz.set_uncompressed_chunk_size_threshold(0x1000);
        msfz.set_chunk_compression_mode(compression.unwrap_or(Compression::Zstd));
        msfz.reserve_num_streams(self.0.len());
        for (stream, index) in self.0.iter().zip(0..).skip(1) {
            let mut writer = msfz.stream_writer(index).unwrap();
            writer.set_compression_enabled(compression.is_some());
            stream.chunks(300).for_each(|piece| writer.write_all(piece).unwrap());
        }
        let options = MsfzFinishOptions { min_file_size: 0, stream_dir_compression: compression };
        msfz.finish_with_options(options).unwrap().1.into_inner()
    }
}
