//! Commands for each word, frame or module.

use nom::{bytes::complete::take_till1, character::complete::one_of, combinator::opt};
use wdbg_symbols::Detail;

use super::control::round;
use crate::{
    Session,
    args::Args,
    commands::{
        Run, run,
        stack::walk::{Layout, show_frame},
    },
    error::{Error, Result},
    expression::Expression,
    files,
    modules::LoadedModule,
    output::Output,
    scope::Scope,
    script::{Block, inert},
};

const FRAME_RULE: &str = "_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _";
const MODULE_ROW: &str = ".echo @#ModuleIndex : @#Base @#End @#ModuleName @#ImageName  @#LoadedImageName";

enum Words {
    Output(Block),
    Text(String),
    File(String),
}

pub fn word(_: &str, args: &mut Args) -> Result<Run> {
    let (mut at_first, mut after_each, mut kind) = (None, None, None);
    while args.eat("/") {
        match args.take((opt(one_of("p")), one_of("sSf"))).ok_or(Error::SYNTAX)? {
            (Some(_), 'S') => at_first = Some(Expression::parse_operand(args)?),
            (Some(_), 's') => after_each = Some(Expression::parse_operand(args)?),
            (None, letter @ ('s' | 'f')) => kind = Some(letter),
            _ => return Err(Error::SYNTAX),
        }
    }
    args.expect("(")?;
    let name = args
        .skip_space()
        .take(take_till1(|c: char| c.is_whitespace() || "{\";".contains(c)))
        .ok_or(Error::SYNTAX)?;
    args.defined.push(name);
    let words = match kind {
        None => Words::Output(Block::braced(args)?),
        Some('s') => Words::Text(args.verbatim(Args::quoted_text).ok_or(Error::SYNTAX)?.into()),
        Some(_) => Words::File(args.quoted_text().ok_or(Error::SYNTAX)?.into()),
    };
    args.skip_separators().expect(")")?;
    let (name, body) = (name.to_owned(), Block::braced(args)?);
    run(move |session, out| {
        let count = |it: &Option<Expression>| {
            it.as_ref()
                .map_or(Ok(0), |it| session.evaluate(it).map(|it| it.min(u32::MAX as u64 - 1) as usize))
        };
        let (at_first, after_each) = (count(&at_first)?, count(&after_each)?);
        let text = words.read(session, out)?;
        for word in text.split_whitespace().skip(at_first).step_by(after_each + 1) {
            let value = if let Words::Text(_) = words { word.into() } else { inert::protect_word(word) };
            if !session.with_aliases([(name.clone(), value)], |session| round(session, out, &body))? {
                break;
            }
        }
        Ok(())
    })
}

impl Words {
    fn read(&self, session: &mut Session, out: &mut Output) -> Result<String> {
        match self {
            Words::Output(block) => out.capture(|out| block.run(session, out)),
            Words::Text(text) => Ok(text.clone()),
            Words::File(path) => session.read_text(path).map_err(|it| {
                format!("Unable to read file content of '{path}': {}.", files::cause(&it)).into()
            }),
        }
    }
}

/// The commands of an extension, or `None` if its help is wanted.
fn extension_block(args: &mut Args) -> Result<Option<Block>> {
    match args.eat("-?") {
        true => Ok(None),
        false if args.switch().is_some() => Err(Error::SYNTAX),
        false => Block::quoted_or_single(args).map(Some),
    }
}

pub fn help(name: &str) -> Result<Run> {
    let help = Block(format!(".help {name}"));
    run(move |session, out| help.run(session, out))
}

pub fn frame(name: &str, args: &mut Args) -> Result<Run> {
    let Some(block) = extension_block(args)? else { return help(name) };
    let has_commands = !block.0.trim().is_empty();
    run(move |session, out| {
        for frame in session.stack(session.registers()?, session.settings.frame_count)? {
            if has_commands {
                out.line(FRAME_RULE)?;
            }
            out.link(format_args!("{:02x}", frame.number), format_args!(".frame {:#x}", frame.number))
                .text(" ");
            show_frame(session, out, &frame, Layout { lines: session.settings.lines, ..Layout::default() })?;
            let scope = Scope { frame: frame.number, ..session.scope.clone() };
            Error::carry_on(session.within(scope, |session| block.run(session, out)))?;
        }
        Ok(())
    })
}

pub fn module(name: &str, args: &mut Args) -> Result<Run> {
    let Some(block) = extension_block(args)? else { return help(name) };
    let block = if block.0.trim().is_empty() { Block(MODULE_ROW.into()) } else { block };
    run(move |session, out| {
        let mut bases = Vec::from_iter(session.modules.loaded.iter().map(|module| module.info.base));
        bases.sort_unstable();
        // By address, because the commands may reload or unload modules.
        for (index, base) in bases.into_iter().enumerate() {
            let aliases = session.without_downloads(|session| {
                session.modules.at(base).map(|module| module_aliases(session, index, module))
            });
            let Some(aliases) = aliases else { continue };
            Error::carry_on(session.with_aliases(aliases, |session| block.run(session, out)))?;
        }
        Ok(())
    })
}

fn module_aliases(session: &Session, index: usize, module: &LoadedModule) -> Vec<(String, String)> {
    let (info, resource) = (&module.info, module.version_resource());
    let version = |key: &str, fixed: Option<[u16; 4]>| {
        let text =
            resource.as_ref().and_then(|it| it.strings.iter().find(|it| it.0 == key)).map(|it| it.1.clone());
        text.or(fixed.map(|parts| parts.map(|part| part.to_string()).join("."))).unwrap_or_default()
    };
    let state = module.state_if_sought();
    // DbgEng's DEBUG_SYMTYPE_* and DEBUG_MODULE_* values.
    let symbol_type = match state.map(|state| state.detail()) {
        None => 5,
        Some(None) => 0,
        Some(Some(Detail::Exports)) => 4,
        Some(Some(_)) => 3,
    };
    let flags = if session.modules.program().is_some_and(|it| it.info.base == info.base) { 6 } else { 2 };
    let names = [
        ("ModuleName", module.name.to_string()),
        ("ImageName", info.path.clone()),
        ("LoadedImageName", info.path.clone()),
        ("MappedImageName", module.image_path().unwrap_or_default()),
        (
            "SymbolFileName",
            state.and_then(|it| it.file.as_ref()).map_or(module.file_name(), |it| &it.path).to_owned(),
        ),
    ];
    let sizes = names.clone().map(|(key, name)| (format!("@#{key}Size"), format!("{:08x}", name.len() + 1)));
    let others = [
        ("ModuleIndex", format!("{index:02x}")),
        ("Base", session.arch().format_plain(info.base)),
        ("End", session.arch().format_plain(info.range().end)),
        ("Size", format!("{:08x}", info.image.size)),
        ("TimeDateStamp", format!("{:08x}", info.image.timestamp)),
        ("Checksum", format!("{:08x}", info.checksum)),
        ("Flags", format!("{flags:08x}")),
        ("SymbolType", symbol_type.to_string()),
        ("FileVersion", version("FileVersion", info.version.as_ref().map(|it| it.file))),
        ("ProductVersion", version("ProductVersion", info.version.as_ref().map(|it| it.product))),
    ];
    let all =
        names.into_iter().chain(others).map(|(key, value)| (format!("@#{key}"), inert::protect(&value)));
    all.chain(sizes).collect()
}
