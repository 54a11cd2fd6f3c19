//! Aliases, control flow and script files.

mod aliases;
mod control;
pub mod each;
pub mod files;
mod list;
pub mod logs;
mod markup;
mod printf;
mod saved;

use wdbg_model::Service::*;

use super::table::{Command, Effect::*, row};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&["as", "aS"], "as [/e | /ma | /mu | /msa | /msu | /x | /f | /c] Name Value",
        "Defines an alias: as takes the rest of the line, aS stops at ';'. Its value may come from the environment (/e), memory (/m), an expression (/x), a file (/f) or commands' output (/c).",
        "aS /x top @$csp", aliases::set)
        .effects(&[ChangesState, RevealsMemory, LoadsSymbols, UsesFiles, RunsCommands]),
    row(&["ad"], "ad [/q] Name | ad *",
        "Deletes an alias, or all; /q is silent if there is none.",
        "ad /q top", aliases::delete)
        .effects(&[ChangesState]),
    row(&["al"], "al",
        "Lists the aliases.",
        "al", aliases::list)
        .effects(&[RevealsMemory, RevealsPaths]),

    row(&[".if"], ".if (Condition) { Commands } [.elsif (Condition) { Commands }]... [.else { Commands }]",
        "Runs the first block whose condition is not zero.",
        ".if (@$ptrsize == 8) { .echo 64-bit } .else { .echo 32-bit }", control::conditional)
        .effects(&[RunsCommands]),
    row(&[".elsif", ".else"], ".elsif (Condition) { Commands } | .else { Commands }",
        "Follows the block of an .if.",
        ".if (0) { .echo no } .elsif (1) { .echo yes }", control::stray_branch)
        .effects(&[RunsCommands]),
    row(&["j"], "j Condition ['Commands' | Command]; ['Commands' | Command]",
        "Runs the first commands if the condition is not zero, and otherwise the second. The rest of the line is ignored.",
        "j (@$ptrsize == 8) '.echo 64-bit'; '.echo 32-bit'", control::choice)
        .effects(&[RunsCommands]).takes_threads(),
    row(&[".for"], ".for (Command; Condition; Commands) { Commands }",
        "Loops as C's for does.",
        ".for (r $t0 = 0; @$t0 < 3; r $t0 = @$t0 + 1) { ? @$t0 }", control::for_loop)
        .effects(&[RunsCommands]),
    row(&[".while"], ".while (Condition) { Commands }",
        "Loops while the condition is not zero.",
        ".while (@$t0 < 3) { r $t0 = @$t0 + 1 }", control::while_loop)
        .effects(&[RunsCommands]),
    row(&[".do"], ".do { Commands } (Condition)",
        "Runs a block, and again while the condition is not zero.",
        ".do { r $t0 = @$t0 + 1 } (@$t0 < 3)", control::do_loop)
        .effects(&[RunsCommands]),
    row(&["z"], "Commands; z (Condition)",
        "Goes back to the start of the line while the condition is not zero.",
        "r $t0 = @$t0 + 1; z (@$t0 < 3)", control::redo)
        .effects(&[RunsCommands]),
    row(&[".break", ".continue"], ".break | .continue",
        "Leaves the innermost loop, or starts its next round.",
        ".while (1) { .break }", control::jump),
    row(&[".block"], ".block { Commands }",
        "Runs a block, in which aliases are replaced afresh.",
        "aS /x top @$csp; .block { .echo ${top} }", control::block)
        .effects(&[RunsCommands]),
    row(&[".catch"], ".catch { Commands }",
        "Runs a block, and carries on after it even if it fails.",
        ".catch { db @$csp L1 }; .echo done", control::catch)
        .effects(&[RunsCommands]),
    row(&[".leave"], ".leave",
        "Leaves the innermost .catch.",
        ".catch { .leave }", control::jump),

    row(&[".foreach"], ".foreach [/pS Skip] [/ps Skip] [/s | /f] (Name {Commands} | \"Text\" | \"File\") { Commands }",
        "Runs a block for each word of some commands' output, of a text (/s) or of a file (/f). /pS skips words at first, and /ps after each.",
        ".foreach (name { lm1m }) { ? ${name} }", each::word)
        .effects(&[RunsCommands, UsesFiles]),
    row(&["!for_each_frame"], "!for_each_frame [-?] [\"Commands\"]",
        "Runs commands with each frame of the stack selected.",
        "!for_each_frame ? @$scopeip", each::frame)
        .needs(&[Memory]).effects(&[RunsCommands, RevealsPaths, LoadsSymbols]),
    row(&["!for_each_module"], "!for_each_module [-?] [\"Commands\"]",
        "Runs commands for each module, with aliases such as @#ModuleName, @#Base, @#End and @#ImageName.",
        "!for_each_module .echo @#ModuleName @#Size", each::module)
        .needs(&[Modules]).effects(&[RunsCommands, RevealsPaths]),
    row(&["!list"], "!list [-t Type.Field] [-x \"Commands\"] [-a \"Arguments\"] [-e] [-m Limit] [-h] Address",
        "Runs commands for each entry of a linked list, whose address is @$extret or else is added to them. -e shows them.",
        "!list -x \"dp\" -a \"L2\" -m 1 @$csp", list::parse)
        .needs(&[Memory]).effects(&[RunsCommands, ChangesState, RevealsMemory]),

    row(&["$<", "$><", "$$<", "$$><", "$$>a<"], "$<File | $><File | $$<File | $$><File | $$>a<File [Arguments]",
        "Runs a script: a line at a time, or with > as one block. With $$ the name ends at ';'. $$>a< sets ${$arg1} and on.",
        "$$>a<script.wds first", files::parse)
        .effects(&[RunsCommands, UsesFiles]),
    row(&["$$", "*"], "$$ Text; | * Text",
        "A comment: $$ up to the next ';', and * up to the end of the line.",
        "$$ a remark", control::comment),
    row(&[".printf"], ".printf [/D] [/od | /oD | /oe | /on | /op | /oP | /os | /ov | /ow] \"Format\" [, Value]...",
        "Prints as C's printf does, with %p, %y for a symbol, and %ma, %mu, %msa and %msu for strings in memory. /D takes links.",
        ".printf \"%y\\n\", @$ip", printf::parse)
        .effects(&[RevealsMemory, RevealsPaths, LoadsSymbols]),
    row(&[".push", ".pop"], ".push [/r] [/q] | .pop [/r] [/q]",
        "With /r, saves or restores $t0 to $t19; /q is silent.",
        ".push /r", saved::parse)
        .effects(&[ChangesState]),
    row(&[".logopen", ".logappend"], ".logopen [/t] [/u] [/d | File] | .logappend [/u] [File]",
        "Copies commands and output to a file. /t adds the time to its name, /d names it after the dump, and /u writes UTF-16.",
        ".logopen session.log", logs::open)
        .effects(&[ChangesState, UsesFiles]),
    row(&[".logclose"], ".logclose",
        "Closes the log.",
        ".logclose", logs::close)
        .effects(&[ChangesState, RevealsPaths]),
    row(&[".logfile"], ".logfile",
        "Names the open log.",
        ".logfile", logs::status)
        .effects(&[RevealsPaths]),
];
