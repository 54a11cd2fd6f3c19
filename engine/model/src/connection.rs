use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// How to reach a target that needs more than a file to read. Paths are those of the engine's machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Connection {
    Launch(Launch),
    Attach {
        process_id: u32,
    },
    /// A stub that speaks GDB's remote protocol, such as gdbserver or QEMU.
    Gdb {
        /// `HOST:PORT`, or the path of a Unix socket.
        address: String,
        /// The ELF file of what it runs. Only a stub that does not name its program needs it.
        #[ts(optional)]
        program: Option<String>,
    },
    /// A Windows kernel that speaks KD.
    Kernel {
        connection: KernelConnection,
    },
    /// The same, by the name of a profile, which is read at each attach.
    KernelProfile {
        profile: String,
    },
    /// A kernel that the DbgEng of an installed WinDbg attaches to. It is only looked at.
    DbgengKernel {
        /// Without one, it is the kernel of the engine's own machine.
        #[ts(optional)]
        connection: Option<KernelConnection>,
        #[ts(optional)]
        folder: Option<String>,
    },
    /// The Secure Kernel of a machine that runs, through the providers that a profile names.
    SecureKernel(SecureConnection),
    /// A time-travel trace or a dump, read by the DbgEng of an installed WinDbg.
    Dbgeng {
        path: String,
        /// The folder that holds `dbgeng.dll`, if it is not to be searched for.
        #[ts(optional)]
        folder: Option<String>,
    },
}

/// What WinDbg takes after `-k`. It may hold a key, and so is shown only as far as that cannot be.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct KernelConnection(pub String);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(optional_fields)]
pub struct SecureConnection {
    /// The path of the operator's file.
    pub profile: String,
    /// Which virtual processor, if not the first.
    pub vp: Option<u32>,
    /// This and the next four change nothing. The connection is refused unless they are true.
    pub vm_id: Option<String>,
    pub control_transport: Option<String>,
    pub live_transport: Option<String>,
    #[ts(as = "Option<f64>", optional)]
    pub partition_id: Option<u64>,
    #[ts(as = "Option<f64>", optional)]
    pub expected_cr3: Option<u64>,
    /// This and the next are only passed on to the providers.
    pub vmwp_pid: Option<u32>,
    #[ts(as = "Option<f64>", optional)]
    pub dispatcher_vnd: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    pub program: String,
    /// Each reaches the program as one argument.
    #[serde(default)]
    pub arguments: Vec<String>,
    /// The folder that it starts in, if not the debugger's.
    #[ts(optional)]
    pub folder: Option<String>,
    /// Added to the debugger's own variables. A null removes one.
    #[serde(default)]
    pub environment: BTreeMap<String, Option<String>>,
}

impl Launch {
    /// Splits a command line as Windows programs do. Quotes keep words together, and backslashes are themselves
    /// except before a quote, where two stand for one and an odd one makes the quote a part of the word.
    pub fn of_line(line: &str) -> Self {
        let (mut words, mut word) = (Vec::new(), None::<String>);
        let (mut is_quoted, mut backslashes) = (false, 0);
        for c in line.chars() {
            if c.is_whitespace() && !is_quoted {
                words.extend(word.take());
            } else if c == '"' {
                let word = word.get_or_insert_default();
                word.truncate(word.len() - usize::div_ceil(backslashes, 2));
                if backslashes % 2 == 1 { word.push(c) } else { is_quoted = !is_quoted }
            } else {
                word.get_or_insert_default().push(c);
            }
            backslashes = if c == '\\' { backslashes + 1 } else { 0 };
        }
        let mut words = words.into_iter().chain(word);
        Launch { program: words.next().unwrap_or_default(), arguments: words.collect(), ..Launch::default() }
    }
}

/// The command line, to be read by a person.
impl fmt::Display for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |word: &String| match word.replace('"', "\\\"") {
            word if word.is_empty() || word.contains(char::is_whitespace) => format!("\"{word}\""),
            word => word,
        };
        f.write_str(&Vec::from_iter([&self.program].into_iter().chain(&self.arguments).map(quoted)).join(" "))
    }
}

impl KernelConnection {
    /// The address in `gdb:HOST:PORT`, by which a GDB stub stands in for KD.
    pub fn stub(&self) -> Option<&str> {
        let (kind, address) = self.0.trim().trim_matches('"').split_once(':')?;
        kind.trim().eq_ignore_ascii_case("gdb").then_some(address)
    }
}

/// A key that is mistyped may be anywhere, so only a serial connection or a stub's is shown whole.
impl fmt::Display for KernelConnection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (text, lower) = (self.0.trim(), self.0.trim().to_ascii_lowercase());
        let port =
            lower.split([':', ',']).find_map(|it| it.trim().strip_prefix("port=")?.parse::<u16>().ok());
        match port {
            _ if (lower.starts_with("com:") || self.stub().is_some()) && !lower.contains("key") => {
                f.write_str(text)
            }
            Some(port) if lower.starts_with("net:") => write!(f, "net:port={port}"),
            _ => f.write_str("the kernel"),
        }
    }
}

impl fmt::Debug for KernelConnection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_split_as_windows_splits_it() {
        let launch = Launch::of_line(r#" "C:\a b\c.exe"  x\\y "" a\"b "d\\" e"f g"h "open "#);
        assert_eq!(launch.program, r"C:\a b\c.exe");
        assert_eq!(launch.arguments, [r"x\\y", "", "a\"b", r"d\", "ef gh", "open "]);
    }
}
