use crate::{
    Session,
    args::Args,
    error::{Error, Result},
    output::Output,
};

/// Commands that another one runs. They stay text until then, because aliases may change meanwhile.
#[derive(Clone, Default)]
pub struct Block(pub String);

impl Block {
    /// All up to the end of the line.
    pub fn rest_of_line(args: &mut Args) -> Self {
        Block::up_to(args.skip_space(), |_| false)
    }

    /// All up to a character or the end of the line.
    pub fn up_to(args: &mut Args, is_end: fn(char) -> bool) -> Self {
        let start = args.position();
        args.take_text(is_end);
        args.nested.push(start..args.position());
        Block(args.since(start).to_owned())
    }

    /// Commands in double quotes, if they come next.
    pub fn quoted(args: &mut Args) -> Result<Option<Self>> {
        let start = args.skip_space().position();
        let Some(text) = args.escaped_text()? else { return Ok(None) };
        if !args.since(start).contains('\\') {
            let end = args.position() - 1;
            args.nested.push(end - text.len()..end);
        }
        Ok(Some(Block(text)))
    }

    /// Commands in double quotes, or else one without.
    pub fn quoted_or_single(args: &mut Args) -> Result<Self> {
        Ok(Block::quoted(args)?.unwrap_or_else(|| Block::up_to(args, |c| c == ';')))
    }

    /// Commands in braces. A script's line ends have become semicolons, so those may come first.
    pub fn braced(args: &mut Args) -> Result<Self> {
        if !args.skip_separators().eat("{") {
            return Err(Error::SYNTAX);
        }
        Block::until_closing(args, ['{', '}'])
    }

    pub fn until_closing(args: &mut Args, brackets: [char; 2]) -> Result<Self> {
        let (start, text) = (args.position(), args.until_closing(brackets)?);
        args.nested.push(start..start + text.len());
        Ok(Block(text.to_owned()))
    }

    /// A failure has been shown by the time it is returned, as [`Error::Reported`].
    pub fn run(&self, session: &mut Session, out: &mut Output) -> Result {
        session.run_text(&self.0, out)
    }
}
