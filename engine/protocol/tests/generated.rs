//! Files that are generated from the engine. `UPDATE_GENERATED=1 cargo test -p wdbg-protocol` rewrites them.

use std::{env, fs, path::PathBuf};

use serde_json::{Value, json};
use ts_rs::{Config, TS};
use wdbg_protocol::{tools::bounded, *};

fn project_file(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..").join(name)
}

fn read(name: &str) -> String {
    fs::read_to_string(project_file(name)).unwrap_or_default().replace("\r\n", "\n")
}

fn check(name: &str, expected: &str) {
    if env::var_os("UPDATE_GENERATED").is_some() {
        fs::write(project_file(name), expected).unwrap();
    }
    assert!(read(name) == expected, "{name} is stale; run UPDATE_GENERATED=1 cargo test -p wdbg-protocol");
}

#[test]
fn typescript_types_are_current() {
    let mut text = "// Generated from engine/protocol by its tests. Do not edit.\n".to_owned();
    macro_rules! declare {
        ($($name:ty),*) => {
            $(text += &format!("\n{}export {}\n", <$name>::docs().unwrap_or_default(), <$name>::decl(&Config::new()));)*
        };
    }
    declare!(JsonRpc, Request, Call, OpenParams, SymbolSettings, ExecuteParams, Task);
    declare!(
        Response,
        Answer,
        Results,
        Opened,
        Executed,
        State,
        Checkpoint,
        Summary,
        ExceptionSummary,
        Failure
    );
    declare!(BugCheckSummary, BugCheckArgument);
    declare!(Notification, Action, Line, LineKind, Span, Link);
    declare!(CompleteParams, Completions, Completion, CompletionKind, Hover, Diagnostic);
    declare!(OpenSourceParams, SourceOpened, DebugParams, Debugged);
    declare!(Address, ResolveParams, Resolved, FindMemoryParams, Direction, MemoryParams, MemoryFormat);
    declare!(Viewport, Origin, Rows, Row, Cell, CellMark, Destination, ModuleList, ModuleRow, SymbolStatus);
    declare!(StudyParams, Studied<()>, Reported, Report, Evidence, NextStep, ReportException, ReportFrame);
    declare!(ReportAnnotation);
    declare!(ReportSource, ParallelStacks, StackThread, StackBox, StackRow, ToolParams, ToolResult);
    {
        use sidecar::*;
        declare!(Connection, KernelConnection, Launch, Hello, Welcome, Process, Aside, Question, Answers);
        declare!(wdbg_model::SecureConnection);
        text += &format!("\nexport const PROTOCOL_VERSION = {PROTOCOL_VERSION};\n");
        text += &format!("\nexport const EDITOR_PREFIX = {:?};\n", wdbg_debugger::EDITOR_PREFIX);
    }
    text += &format!("\nexport const DUMP_EXTENSIONS = {DUMP_EXTENSIONS:?};\n");
    check("extension/src/protocol.ts", &text);
}

#[test]
fn command_reference_is_current() {
    const MARK: &str = "<!-- Generated from the command table. -->\n";
    let page = read("docs/commands.md");
    let (prose, _) = page.split_once(MARK).expect("the mark");
    check("docs/commands.md", &format!("{prose}{MARK}{}", wdbg_debugger::reference_page()));
}

#[test]
fn the_manifests_tools_are_current() {
    const KEY: &str = "\n    \"languageModelTools\": ";
    let entry = |(tool, reference): (&tools::Tool, &str)| {
        json!({
            "name": tool.name,
            "displayName": tool.title,
            "toolReferenceName": reference,
            "canBeReferencedInPrompt": true,
            "icon": "$(bug)",
            "tags": ["windbg"],
            "userDescription": tool.description.split_inclusive(". ").next().unwrap().trim(),
            "modelDescription": tool.description,
            "inputSchema": (tool.input)(),
        })
    };
    let expected = Value::from_iter(bounded::TOOLS.iter().zip(bounded::REFERENCES).map(entry));
    let manifest = read("package.json");
    let (before, rest) = manifest.split_once(KEY).expect("the key");
    let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
    // Its layout is Prettier's.
    if values.next().unwrap().unwrap() != expected {
        check("package.json", &format!("{before}{KEY}{expected:#}{}", &rest[values.byte_offset()..]));
    }
}
