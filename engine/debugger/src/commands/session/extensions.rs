//! Commands that would run other code in the debugger. Each says why it does not, and what to do instead. With
//! WinDbg's own engine, those for DLLs are passed on before they get here.

use crate::{
    Session,
    args::Args,
    commands::{Run, commands, run},
    error::Result,
};

/// The modules that are a .NET runtime.
const RUNTIMES: [&str; 3] = ["coreclr", "clr", "mscorwks"];
const MANAGED_EXTENSIONS: [&str; 5] = ["sos", "sosex", "psscor2", "psscor4", "netext"];

pub fn load(_: &str, args: &mut Args) -> Result<Run> {
    let name = args.text().split_whitespace().collect::<Vec<_>>();
    let is_for_dotnet = |word: &&str| {
        MANAGED_EXTENSIONS.iter().any(|it| wdbg_model::file_stem(word).eq_ignore_ascii_case(it))
    };
    if name.is_empty() {
        return Err("No extension DLL name provided".into());
    }
    let is_for_dotnet = name.iter().any(is_for_dotnet);
    let is_built_in = name.iter().any(|it| wdbg_model::file_stem(it).eq_ignore_ascii_case("wow64exts"));
    run(move |session, _| {
        if is_built_in {
            return Ok(());
        }
        let advice = match is_for_dotnet {
            true => dotnet_advice(session),
            false => "The ! commands that .chain lists are built in, and need no loading. For others, open the dump on Windows with wdbg --dbgeng.".into(),
        };
        Err(format!("Extension DLLs need Microsoft's debugging engine, and cannot be loaded here. {advice}")
            .into())
    })
}

pub fn unload(_: &str, args: &mut Args) -> Result<Run> {
    args.text();
    run(|_, out| out.line("No extension DLL is loaded. The ! commands are built in, and stay."))
}

pub fn chain(_: &str, args: &mut Args) -> Result<Run> {
    args.eat("/D");
    run(|_, out| {
        out.line("Extension DLL chain:")?;
        out.line("    No DLL can be loaded here. These commands are built in:")?;
        let mut names = commands().flat_map(|command| command.names).filter(|name| name.starts_with('!'));
        names.try_for_each(|name| out.text("    ").link(name, format_args!(".help {name}")).end())
    })
}

pub fn runtime_access(_: &str, args: &mut Args) -> Result<Run> {
    args.text();
    run(|session, out| {
        out.line("CLR DLL status: No load attempts")?;
        out.line(format_args!(
            "The .NET runtime's debugging DLL cannot be loaded here. {}",
            dotnet_advice(session)
        ))
    })
}

fn dotnet_advice(session: &Session) -> String {
    match RUNTIMES.iter().find(|name| session.modules.named(name).is_some()) {
        Some(runtime) => format!(
            "This process ran .NET ({runtime}): its native stacks, modules and memory can be examined, but managed frames show as bare addresses. For !clrstack, !pe or !dumpheap, open the dump on Windows with wdbg --dbgeng, or in WinDbg or dotnet-dump."
        ),
        None => format!(
            "This process had no .NET runtime loaded ({}), so there is no managed code to show. Try !analyze -v or ~*k.",
            RUNTIMES.join(", ")
        ),
    }
}

pub fn script(_: &str, args: &mut Args) -> Result<Run> {
    args.text();
    run(|_, _| {
        Err("JavaScript needs WinDbg's script provider, and cannot run here. A file of debugger commands can: $$><File."
            .into())
    })
}

/// The rest of the line is the shell's, semicolons too, so none of it may run as a command.
pub fn shell(_: &str, args: &mut Args) -> Result<Run> {
    args.rest_of_line();
    run(|_, _| {
        Err(".shell is refused: a pasted line or a script must not be able to start programs on this machine. To work on a command's output elsewhere, save it with .logopen."
            .into())
    })
}
