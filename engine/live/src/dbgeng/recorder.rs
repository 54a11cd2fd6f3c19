//! Records a trace with Microsoft's `TTD.exe`.

use std::{
    env, fs, io,
    path::{self, Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use wdbg_model::{Launch, file_stem};

use super::install::Installation;

pub const GET_RECORDER: &str = "It comes with the WinDbg app, or alone from https://aka.ms/ttd/download.";
pub const NEEDS_ELEVATION: &str = "Recording needs administrator rights. Start wdbg from an elevated prompt.";

pub const POLL: Duration = Duration::from_millis(50);

pub struct Recorder(pub PathBuf);

pub enum Subject {
    Launch(Launch),
    Attach(u32),
}

pub struct Recording {
    pub trace: PathBuf,
    /// What the recorder and the program print.
    pub log: PathBuf,
    recorder: Child,
}

impl Recorder {
    /// Its own app puts it on the path. The WinDbg app has one too.
    pub fn find(engine_folder: Option<&str>) -> io::Result<Self> {
        if !cfg!(windows) {
            return Err(io::Error::other(
                "Only TTD.exe can record a trace, and it runs only on Windows. Run wdbg.exe there.",
            ));
        }
        let path = env::var_os("PATH").unwrap_or_default();
        // An app's alias is a kind of link that cannot be followed.
        let on_path = env::split_paths(&path)
            .filter(|it| it.is_absolute())
            .map(|it| it.join("TTD.exe"))
            .find(|it| it.symlink_metadata().is_ok());
        let inner = Path::new("ttd").join("TTD.exe");
        match (on_path, Installation::find(engine_folder)) {
            (Some(program), _) => Ok(Recorder(program)),
            (None, Ok(windbg)) if windbg.folder.join(&inner).is_file() => {
                Ok(Recorder(windbg.runnable_folder()?.join(inner)))
            }
            _ => {
                Err(io::Error::other(format!("TTD.exe, which records traces, was not found. {GET_RECORDER}")))
            }
        }
    }

    /// The trace goes into `folder`, under a name that is not yet taken. The licence is the user's to accept.
    pub fn start(&self, subject: &Subject, folder: &Path) -> io::Result<Recording> {
        let failed = |what: &str, path: &Path, error| {
            io::Error::other(format!("{} cannot be {what}: {error}", path.display()))
        };
        let folder = path::absolute(folder)?;
        fs::create_dir_all(&folder).map_err(|error| failed("created", &folder, error))?;
        let name = match subject {
            Subject::Launch(launch) => file_stem(&launch.program).into(),
            Subject::Attach(process_id) => format!("process{process_id}_"),
        };
        let mut traces = (1..).map(|number| folder.join(format!("{name}{number:02}.run")));
        let is_free = |trace: &PathBuf| !trace.exists() && !trace.with_extension("log").exists();
        let trace = traces.find(is_free).unwrap_or_default();
        let log = trace.with_extension("log");
        let output = fs::File::create_new(&log).map_err(|error| failed("created", &log, error))?;

        let mut command = Command::new(&self.0);
        command.arg("-noUI").arg("-out").arg(&trace);
        match subject {
            Subject::Attach(process_id) => drop(command.arg("-attach").arg(process_id.to_string())),
            Subject::Launch(launch) => launching(&mut command, launch)?,
        }
        let recorder = command.stdin(Stdio::null()).stderr(output.try_clone()?).stdout(output).spawn();
        Ok(Recording { trace, log, recorder: recorder.map_err(|error| failed("started", &self.0, error))? })
    }
}

fn launching(command: &mut Command, launch: &Launch) -> io::Result<()> {
    // A bare name is for the recorder to seek. Anything else must not look like an option, or depend on the folder.
    let is_bare = !launch.program.contains(['/', '\\']) && !launch.program.starts_with('-');
    let program = if is_bare && !Path::new(&launch.program).is_file() {
        PathBuf::from(&launch.program)
    } else {
        path::absolute(&launch.program)?
    };
    command.arg("-launch").arg(program).args(&launch.arguments);
    if let Some(folder) = &launch.folder {
        command.current_dir(folder);
    }
    for (name, value) in &launch.environment {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    Ok(())
}

impl Recording {
    /// Recording goes on until the program ends, even after this is dropped.
    pub fn is_complete(&mut self) -> io::Result<bool> {
        let Some(status) = self.recorder.try_wait()? else { return Ok(false) };
        if status.success() && self.trace.is_file() {
            return Ok(true);
        }
        let advice = match super::is_elevated() {
            true => "If it has not been run before, run it once by hand and accept its licence.",
            false => NEEDS_ELEVATION,
        };
        Err(io::Error::other(format!(
            "TTD.exe did not record a trace. {advice} It printed:\n{}",
            self.last_words()
        )))
    }

    fn last_words(&self) -> String {
        use io::{Read, Seek};

        const LIMIT: u64 = 2000;
        let mut bytes = Vec::new();
        let read = |mut log: fs::File| {
            log.seek(io::SeekFrom::Start(log.metadata()?.len().saturating_sub(LIMIT)))?;
            log.take(LIMIT).read_to_end(&mut bytes)
        };
        fs::File::open(&self.log).and_then(read).ok();
        String::from_utf8_lossy(&bytes).trim().replace('\r', "")
    }
}
