//! What a dump is, from its own records alone: no image or symbols are needed.

use serde::Serialize;
use ts_rs::TS;
use wdbg_model::{Exception, Platform, SystemInfo};

use crate::{
    Session, exception,
    kernel::bug_checks::{Argument, Explanation},
    output::printable,
    time,
};

const WORKSTATION: u8 = 1;

#[derive(Clone, Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub kind: String,
    pub process: Option<String>,
    pub process_id: Option<u32>,
    pub architecture: String,
    pub system: String,
    pub captured_at: Option<String>,
    pub module_count: u32,
    pub thread_count: u32,
    pub exception: Option<ExceptionSummary>,
    /// Its threads are then processors, and its modules drivers.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<bool>", optional)]
    pub is_kernel: bool,
    /// Only a kernel that has crashed has one. `exception` describes it too.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub bug_check: Option<BugCheckSummary>,
    /// What is damaged or missing.
    pub problems: Vec<String>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct ExceptionSummary {
    /// Eight hexadecimal digits.
    pub code: String,
    pub name: String,
    /// In plain words.
    pub description: String,
    /// Its number in `~`.
    pub thread: Option<u32>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct BugCheckSummary {
    /// Eight hexadecimal digits.
    pub code: String,
    pub arguments: Vec<BugCheckArgument>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct BugCheckArgument {
    pub value: String,
    pub meaning: Option<String>,
}

impl Session {
    /// In a kernel, that of the process that it stopped in.
    pub(crate) fn program_name(&self) -> Option<String> {
        match self.has_kernel() {
            true => self.stopped_process_name(),
            false => self.modules.program().map(|program| printable(program.file_name())),
        }
    }

    fn description(&self, exception: &Exception) -> String {
        let record = &exception.record;
        let is_telling =
            exception.assertion.is_some() || !record.parameters.iter().all(|&it| self.may_show_value(it));
        if self.is_discreet && is_telling {
            exception::meaning_of(record)
        } else {
            exception::describe(exception, self.arch())
        }
    }

    pub fn summary(&self) -> Summary {
        let system = self.target.system().ok().map(|system| system.system());
        let stop = self.bug_check().map(|it| (format!("{:08x}", it.code), Explanation::of(it)));
        let thread = self.event_thread().map(|index| index as u32);
        let of_stop = stop.as_ref().map(|(code, it)| ExceptionSummary {
            code: code.clone(),
            name: it.title().into(),
            description: it.description(),
            thread,
        });
        let argument = |it: Argument| BugCheckArgument {
            value: format!("{:#x}", it.value),
            meaning: it.meaning.map(String::from),
        };
        Summary {
            kind: self.target.kind.into(),
            process: self.program_name(),
            // A program's file has no system, and only a made-up id.
            process_id: self.process_id().filter(|_| system.is_some()),
            architecture: self.target.unknown_processor.map_or(self.arch().to_string(), String::from),
            system: system
                .as_ref()
                .map_or("Unknown system".into(), |it| printable(product_name(self.target.platform, it))),
            captured_at: system.and_then(|it| it.captured_at).map(|it| time::format(it, "%F %T UTC")),
            module_count: self.modules.loaded.len() as u32,
            thread_count: self.target.threads().map_or(0, |threads| threads.ids().len() as u32),
            exception: of_stop.or_else(|| {
                self.exception().ok().map(|it| ExceptionSummary {
                    code: format!("{:08x}", it.record.code),
                    name: exception::title(&it.record),
                    description: printable(self.description(&it)),
                    thread,
                })
            }),
            is_kernel: self.has_kernel(),
            bug_check: stop
                .map(|(code, it)| BugCheckSummary { code, arguments: it.arguments.map(argument).into() }),
            problems: self.problems.iter().map(printable).collect(),
        }
    }
}

/// The name on the box, which WinDbg's banner does not always use.
pub fn product_name(platform: Platform, system: &SystemInfo) -> String {
    let [major, minor, build] = system.version;
    let name = match (system.product_type, major, build) {
        (_, 0, _) if platform != Platform::Windows || build == 0 => return platform.name().into(),
        // Android's dumps have the version of their kernel.
        _ if platform == Platform::Android => return format!("Android (Linux {major}.{minor}.{build})"),
        _ if platform != Platform::Windows => return format!("{} {major}.{minor}.{build}", platform.name()),
        (WORKSTATION, 10, 22_000..) => "Windows 11",
        (0 | WORKSTATION, ..) => family_name(system),
        _ => "Windows Server",
    };
    format!("{name} ({major}.{minor}.{build})")
}

/// As `vertarget` has it.
pub fn family_name(system: &SystemInfo) -> &'static str {
    match system.version {
        [(10..), ..] => "Windows 10",
        [6, (3..), _] => "Windows 8.1",
        [6, 2, _] => "Windows 8",
        [6, 1, _] => "Windows 7",
        [6, 0, 0..6001] => "Windows Vista",
        [6, 0, _] => "Windows Server 2008/Windows Vista",
        [5, (2..), _] => "Windows Server 2003",
        [5, 1, _] => "Windows XP",
        [5, 0, _] => "Windows 2000",
        _ => "Windows",
    }
}
