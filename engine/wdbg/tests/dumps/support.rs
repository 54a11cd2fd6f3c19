//! Finds test inputs, runs the console and takes its output apart.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{LazyLock, mpsc};
use std::thread;
use std::time::Duration;

use tempfile::TempDir;

/// Far longer than any session takes: it turns a hang into a failure and measures nothing.
const HANG: Duration = Duration::from_secs(120);

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../test/fixtures").join(name)
}

/// A temporary folder with copies of fixtures, under their file names.
pub fn folder_with(fixtures: &[&str]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for source in fixtures.iter().map(|name| fixture(name)) {
        fs::copy(&source, folder.path().join(source.file_name().unwrap())).unwrap();
    }
    folder
}

/// Leaves a built dump, and the files beside it, where the fuzz targets look for samples.
pub fn keep_for_fuzzing(name: &str, dump: &Path) {
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("samples").join(name);
    fs::create_dir_all(&kept).unwrap();
    let files = fs::read_dir(dump.parent().unwrap()).unwrap().map(|it| it.unwrap().path());
    for file in files.filter(|it| it.is_file() && it.metadata().unwrap().len() < 64 << 20) {
        fs::copy(&file, kept.join(file.file_name().unwrap())).unwrap();
    }
}

/// The `shared` folder beside the checkout, where there is one.
pub fn shared() -> Option<PathBuf> {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").canonicalize().ok()
}

/// The unpacked corpus of real dumps, where there is one.
pub fn corpus() -> Option<&'static Path> {
    static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let output = Command::new(shared()?.join("corpus/unpack")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        Some(String::from_utf8(output.stdout).unwrap().trim().into())
    });
    FOLDER.as_deref()
}

/// `wdbg -z DUMP`, cut off from symbol servers and from the user's own search paths and cache.
pub fn wdbg(dump: impl AsRef<Path>) -> Console {
    let mut console = Console::new(Command::new(env!("CARGO_BIN_EXE_wdbg")), dump.as_ref());
    console.command.arg("--offline");
    console
}

/// The console on the bundled sample, `x64` or `x86`.
pub fn sample(processor: &str) -> Console {
    wdbg(fixture(&format!("{processor}-crash/crash.dmp")))
}

/// `wdbg -z DUMP -y PATH`, which may download. Having a path is what keeps it from Microsoft's server.
pub fn online(dump: impl AsRef<Path>, symbol_path: &str) -> Console {
    assert!(!symbol_path.trim().is_empty());
    Console::new(Command::new(env!("CARGO_BIN_EXE_wdbg")), dump.as_ref()).with("-y", symbol_path)
}

/// Takes the user's symbol settings and proxy from a program. The folder that it returns is the cache.
#[must_use]
pub fn isolate(command: &mut Command) -> TempDir {
    for (name, _) in env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if ["WINDBG_VSCODE_", "WINDBG_MCP_", "_NT_", "DEBUGINFOD_"].iter().any(|it| upper.starts_with(it))
            || upper.ends_with("_PROXY")
        {
            command.env_remove(name);
        }
    }
    let cache = TempDir::new().unwrap();
    command.env("WINDBG_VSCODE_SYMBOL_CACHE", cache.path());
    cache
}

pub struct Console {
    command: Command,
    _cache: TempDir,
}

pub struct Transcript<const N: usize> {
    /// What each command printed, without notices or the last line end.
    pub answers: [String; N],
    /// The lines of the whole session that start with `***` or `WARNING:`.
    pub notices: Vec<String>,
}

#[derive(Debug)]
pub struct Frame {
    /// Child-SP or ChildEBP. An inline frame has none, and no return address.
    pub stack: Option<u64>,
    pub return_address: Option<u64>,
    pub site: String,
    /// Whether a `WARNING:` line came before it.
    pub guessed: bool,
}

impl Console {
    /// `command` is `wdbg`, or something that starts it. Without `-y` or `--offline` it would ask Microsoft.
    pub fn new(mut command: Command, dump: &Path) -> Self {
        command.arg("-z").arg(dump);
        Console::of(command)
    }

    /// For a command that names its target itself.
    pub fn of(mut command: Command) -> Self {
        Console { _cache: isolate(&mut command), command }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Makes it the folder that relative paths start from.
    pub fn within(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    /// Gives it a default cache that outlasts it.
    pub fn cache(self, folder: impl AsRef<Path>) -> Self {
        self.env("WINDBG_VSCODE_SYMBOL_CACHE", folder.as_ref())
    }

    /// Adds a flag such as `-y` with its path.
    pub fn with(mut self, flag: &str, path: impl AsRef<Path>) -> Self {
        self.command.arg(flag).arg(path.as_ref());
        self
    }

    /// Runs the commands in one session, and asserts what each prints.
    #[track_caller]
    pub fn check<const N: usize>(self, cases: [(&str, &str); N]) {
        let answers = self.run(cases.map(|case| case.0)).answers;
        for ((command, expected), answer) in cases.into_iter().zip(answers) {
            assert_eq!(answer, expected, "{command}");
        }
    }

    pub fn answer(self, command: &str) -> String {
        let [answer] = self.run([command]).answers;
        answer
    }

    pub fn run<const N: usize>(self, commands: [&str; N]) -> Transcript<N> {
        let text = self.text(&commands);
        let is_notice = |line: &&str| line.starts_with("***") || line.starts_with("WARNING:");
        let mut lines = text.lines().filter(|line| !is_notice(line)).peekable();
        let answers = commands.map(|command| {
            let echoed = lines.find_map(after_prompt);
            assert_eq!(echoed, Some(command), "{text}");
            let answer = std::iter::from_fn(|| lines.next_if(|line| after_prompt(line).is_none()));
            answer.collect::<Vec<_>>().join("\n")
        });
        Transcript { answers, notices: text.lines().filter(is_notice).map(String::from).collect() }
    }

    /// The frames that a command line ending in a plain `k` prints.
    pub fn stack(self, command: &str) -> Vec<Frame> {
        frames(&self.text(&[command]))
    }

    /// Everything that a successful session prints.
    pub fn text(self, commands: &[&str]) -> String {
        let Output { status, stdout, stderr } = self.output(commands);
        let text = String::from_utf8(stdout).unwrap();
        assert!(status.success(), "{status}\n{text}\n{}", String::from_utf8_lossy(&stderr));
        text
    }

    /// The message with which the dump is refused.
    pub fn refusal(self) -> String {
        let Output { status, stdout, stderr } = self.output(&[]);
        let message = String::from_utf8(stderr).unwrap();
        assert_eq!(status.code(), Some(1), "{}\n{message}", String::from_utf8_lossy(&stdout));
        message
    }

    pub fn output(mut self, commands: &[&str]) -> Output {
        let mut input = tempfile::tempfile().unwrap();
        commands.iter().for_each(|command| writeln!(input, "{command}").unwrap());
        input.rewind().unwrap();
        let errors = tempfile::NamedTempFile::new().unwrap();
        self.command.stdin(input).stdout(Stdio::piped()).stderr(File::create(&errors).unwrap());
        let mut child = self.command.spawn().unwrap();
        let (stdout, (sender, printed)) = (child.stdout.take().unwrap(), mpsc::channel());
        thread::spawn(move || sender.send(io::read_to_string(stdout)));
        let stdout = printed.recv_timeout(HANG).inspect_err(|_| child.kill().unwrap());
        let status = child.wait().unwrap();
        let stdout = stdout.unwrap_or_else(|_| panic!("{:?} hung on {commands:?}", self.command)).unwrap();
        Output { status, stdout: stdout.into(), stderr: fs::read(errors).unwrap() }
    }
}

impl<const N: usize> Transcript<N> {
    /// Asserts that one notice has all these words, in any letter case.
    #[track_caller]
    pub fn assert_notice(&self, words: &[&str]) {
        let has_words = |notice: &String| words.iter().all(|word| notice.to_lowercase().contains(word));
        assert!(self.notices.iter().any(has_words), "no notice with {words:?} in {:#?}", self.notices);
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// A number as the console prints it, with or without a backtick.
pub fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(&text.replace('`', ""), 16).ok()
}

pub fn frames(text: &str) -> Vec<Frame> {
    let mut guessed = false;
    let table = text.lines().skip_while(|line| !line.contains("RetAddr")).skip(1);
    let frame = |line: &str| {
        guessed |= line.starts_with("WARNING:");
        if let Some((_, site)) = line.split_once("-------- ") {
            return Some(Frame { stack: None, return_address: None, site: site.into(), guessed });
        }
        let mut columns = line.splitn(3, ' ');
        let (stack, return_address) = (Some(hex(columns.next()?)?), hex(columns.next()?));
        Some(Frame { stack, return_address, site: columns.next()?.into(), guessed })
    };
    table.take_while(|line| after_prompt(line).is_none()).filter_map(frame).collect()
}

pub fn sites(frames: &[Frame]) -> Vec<&str> {
    frames.iter().map(|frame| frame.site.as_str()).collect()
}

/// What follows a prompt such as `0:000>`, `0:000:x86>` or `0: kd>`.
fn after_prompt(line: &str) -> Option<&str> {
    let (prompt, command) = line.split_once('>')?;
    let is_prompt = prompt.contains(':') && prompt.chars().all(|c| c.is_ascii_digit() || ":?x".contains(c))
        || prompt.trim_start_matches(|c: char| c.is_ascii_digit() || ": ".contains(c)) == "kd"
        || prompt == "NoTarget";
    is_prompt.then(|| command.trim_start())
}
