//! Finds the user's WinDbg.

use std::{
    env, fs, io,
    path::{self, Path, PathBuf},
    process,
    rc::Rc,
};

use wdbg_formats::pe::MappedImage;
use wdbg_model::{HostFile, PageCache};

use super::packages;

/// Names the folder that holds `dbgeng.dll`.
pub const VARIABLE: &str = "WDBG_DBGENG";
pub const GET_WINDBG: &str =
    "Install WinDbg with 'winget install Microsoft.WinDbg', and check it with 'wdbg doctor'.";
/// In the engine's `ttd` folder.
const REPLAY_DLLS: [&str; 4] = ["TTDReplay.dll", "TTDReplayCPU.dll", "TTDAnalyze.dll", "TTDExt.dll"];
const PACKAGE: &str = "Microsoft.WinDbg_8wekyb3d8bbwe";

pub struct Installation {
    /// It holds `dbgeng.dll`.
    pub folder: PathBuf,
    /// How it was found, in words.
    pub origin: &'static str,
}

impl Installation {
    /// A folder that is named must hold the engine: no other is then tried.
    pub fn find(given: Option<&str>) -> io::Result<Self> {
        let named = |text: &str| {
            Some(PathBuf::from(text.trim().trim_matches('"'))).filter(|it| !it.as_os_str().is_empty())
        };
        let given = given.and_then(named).map(|it| (it, "the folder that was given"));
        let variable = || Some((named(&env::var(VARIABLE).ok()?)?, VARIABLE));
        if let Some((folder, origin)) = given.or_else(variable) {
            return Self::under(&folder, origin).ok_or_else(|| {
                io::Error::other(format!(
                    "There is no dbgeng.dll in {} ({origin}). Name the folder that holds it, or name none to have WinDbg searched for.",
                    folder.display()
                ))
            });
        }
        let under = |variable, folder| env::var_os(variable).map(|it| Path::new(&it).join(folder));
        let places = [
            (packages::folder(PACKAGE), "the WinDbg app"),
            (under("ProgramFiles(x86)", r"Windows Kits\10\Debuggers"), "the Windows SDK's Debugging Tools"),
            (under("ProgramFiles", r"Windows Kits\10\Debuggers"), "the Windows SDK's Debugging Tools"),
        ];
        places.into_iter().find_map(|(folder, origin)| Self::under(&folder?, origin)).ok_or_else(|| {
            io::Error::other(format!(
                "WinDbg's engine, dbgeng.dll, was not found, and time-travel traces and extension DLLs need it. {GET_WINDBG} If it is somewhere else, name its folder in {VARIABLE}."
            ))
        })
    }

    /// The app and the SDK each have a folder for every processor, under different names.
    fn under(folder: &Path, origin: &'static str) -> Option<Self> {
        let inner = if cfg!(target_arch = "aarch64") { &["", "arm64"][..] } else { &["", "amd64", "x64"] };
        let folder = inner.iter().map(|it| folder.join(it)).find(|it| it.join("dbgeng.dll").is_file())?;
        Some(Installation { folder: path::absolute(folder).ok()?.components().collect(), origin })
    }

    pub fn version(&self) -> Option<String> {
        let bytes: Rc<[u8]> = fs::read(self.folder.join("dbgeng.dll")).ok()?.into();
        let file = PageCache::default().add(HostFile { size: bytes.len() as u64, reader: Box::new(bytes) });
        let image = MappedImage::at_preferred_base(file)?;
        Some(image.headers.version(&image)?.fixed?.file.map(|part| part.to_string()).join("."))
    }

    fn missing_replay_dlls(&self) -> Vec<&'static str> {
        REPLAY_DLLS.into_iter().filter(|name| !self.folder.join("ttd").join(name).is_file()).collect()
    }

    /// What it lacks for traces, and how to get that.
    pub fn replay_problem(&self) -> Option<String> {
        let missing = Some(self.missing_replay_dlls()).filter(|it| !it.is_empty())?;
        Some(format!(
            "The engine in {} cannot replay traces: its ttd folder lacks {}. Only the WinDbg app has those, not the Windows SDK. {GET_WINDBG}",
            self.folder.display(),
            missing.join(", ")
        ))
    }

    /// A folder that its programs can be run from. Windows lets only an app itself run the code in its package, and
    /// anyone read it, so that is copied once for each version.
    pub fn runnable_folder(&self) -> io::Result<PathBuf> {
        let is_store = |it: &&Path| it.file_name().is_some_and(|it| it.eq_ignore_ascii_case("WindowsApps"));
        let store = self.folder.ancestors().find(is_store);
        let Some(within) = store.and_then(|it| self.folder.strip_prefix(it).ok()) else {
            return Ok(self.folder.clone());
        };
        let caches = env::var_os("LOCALAPPDATA").map_or_else(env::temp_dir, PathBuf::from);
        let copy = caches.join("windbg-vscode").join("dbgeng").join(within);
        if !copy.is_dir() {
            // Another session may be copying too, or this one may be ended halfway.
            let partial = copy.with_added_extension(process::id().to_string());
            let result = copy_folder(&self.folder, &partial).and_then(|()| fs::rename(&partial, &copy));
            fs::remove_dir_all(&partial).ok();
            if let Some(error) = result.err().filter(|_| !copy.is_dir()) {
                return Err(io::Error::other(format!(
                    "WinDbg's engine cannot be run from {}, and copying it to {} failed: {error}. Copy it elsewhere, and name that folder in {VARIABLE}.",
                    self.folder.display(),
                    copy.display()
                )));
            }
        }
        Ok(copy)
    }
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if entry.file_type()?.is_dir() {
            return copy_folder(&from, &to);
        }
        // `fs::copy` would bring the file's attributes along, and an app's files may be encrypted.
        io::copy(&mut fs::File::open(from)?, &mut fs::File::create(to)?).map(drop)
    })
}
