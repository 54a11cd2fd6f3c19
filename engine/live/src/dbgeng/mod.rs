//! Dumps, time-travel traces and the local kernel, read by the DbgEng of the user's own WinDbg.
//!
//! The engine has a thread to itself (`worker`), since its calls block and only another thread can interrupt them.

#[cfg(windows)]
mod callbacks;
#[cfg(windows)]
mod engine;
#[cfg(windows)]
mod inspection;
pub mod install;
#[cfg(windows)]
mod kernel;
#[cfg(windows)]
mod model;
#[cfg(windows)]
mod packages;
#[cfg(windows)]
mod queries;
pub mod recorder;
#[cfg(windows)]
mod replay;
#[cfg(windows)]
mod services;
#[cfg(windows)]
mod wording;
#[cfg(windows)]
mod worker;

#[cfg(windows)]
pub use {kernel::attach, packages::is_elevated, services::open};

#[cfg(not(windows))]
pub fn open(_path: &str, _folder: Option<&str>) -> std::io::Result<wdbg_model::Target> {
    Err(std::io::Error::other(format!(
        "Time-travel traces and extension DLLs need WinDbg's own engine, which runs only on Windows. Run wdbg.exe there, or reach it through ssh. {}",
        install::GET_WINDBG
    )))
}

#[cfg(not(windows))]
pub fn attach(
    _: Option<&wdbg_model::KernelConnection>,
    _: Option<&str>,
    _: wdbg_model::Notices,
) -> std::io::Result<wdbg_model::Target> {
    Err(std::io::Error::other(
        "Looking at the local kernel, or at any through --dbgeng, needs WinDbg's own engine, which runs only on Windows. Run wdbg.exe there. From here, use -k alone, or attach_kernel.",
    ))
}

#[cfg(not(windows))]
pub fn is_elevated() -> bool {
    false
}

#[cfg(not(windows))]
mod packages {
    pub fn folder(_family: &str) -> Option<std::path::PathBuf> {
        None
    }
}
