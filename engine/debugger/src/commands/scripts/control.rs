//! Conditions, loops and blocks.

use crate::{
    Session,
    args::Args,
    commands::{Run, run},
    error::{Error, Jump, Result},
    expression::Expression,
    output::Output,
    script::Block,
};

pub fn conditional(_: &str, args: &mut Args) -> Result<Run> {
    let mut branches = vec![(Expression::parse(args)?, Block::braced(args)?)];
    while follows(args, ".elsif") {
        branches.push((Expression::parse(args)?, Block::braced(args)?));
    }
    let otherwise = follows(args, ".else").then(|| Block::braced(args)).transpose()?;
    run(move |session, out| {
        for (condition, block) in &branches {
            if session.evaluate(condition)? != 0 {
                return block.run(session, out);
            }
        }
        otherwise.as_ref().map_or(Ok(()), |block| block.run(session, out))
    })
}

/// Moves past a keyword if it is next, even on another line of a script.
fn follows(args: &mut Args, keyword: &str) -> bool {
    let start = args.position();
    let is_next = args.skip_separators().take(nom::bytes::complete::tag_no_case(keyword)).is_some();
    if !is_next {
        args.seek(start);
    }
    is_next
}

pub fn stray_branch(_: &str, _: &mut Args) -> Result<Run> {
    Err(Error::SYNTAX)
}

pub fn choice(_: &str, args: &mut Args) -> Result<Run> {
    let condition = Expression::parse(args)?;
    let branch = |args: &mut Args| {
        let block =
            if args.eat("'") { Block::up_to(args, |c| c == '\'') } else { Block::up_to(args, |c| c == ';') };
        args.eat("'");
        args.expect_end().map(|()| block)
    };
    let then = branch(args)?;
    args.eat(";");
    let otherwise = branch(args)?;
    args.rest_of_line();
    run(move |session, out| {
        if session.evaluate(&condition)? != 0 { &then } else { &otherwise }.run(session, out)
    })
}

pub fn for_loop(_: &str, args: &mut Args) -> Result<Run> {
    args.expect("(")?;
    let first = Block::up_to(args, |c| c == ';');
    args.expect(";")?;
    let condition = Expression::parse(args)?;
    args.expect(";")?;
    let (step, body) = (Block::until_closing(args, ['(', ')'])?, Block::braced(args)?);
    run(move |session, out| {
        first.run(session, out)?;
        while session.evaluate(&condition)? != 0 && round(session, out, &body)? {
            step.run(session, out)?;
        }
        Ok(())
    })
}

pub fn while_loop(_: &str, args: &mut Args) -> Result<Run> {
    let (condition, body) = (Expression::parse(args)?, Block::braced(args)?);
    run(move |session, out| {
        while session.evaluate(&condition)? != 0 && round(session, out, &body)? {}
        Ok(())
    })
}

pub fn do_loop(_: &str, args: &mut Args) -> Result<Run> {
    let (body, condition) = (Block::braced(args)?, Expression::parse(args.skip_separators())?);
    run(move |session, out| {
        while round(session, out, &body)? && session.evaluate(&condition)? != 0 {}
        Ok(())
    })
}

/// Runs a loop's body once, and returns whether the loop goes on.
pub fn round(session: &mut Session, out: &mut Output, body: &Block) -> Result<bool> {
    Ok(session.catching(&[Jump::Break, Jump::Continue], |session| body.run(session, out))?
        != Some(Jump::Break))
}

pub fn redo(_: &str, args: &mut Args) -> Result<Run> {
    let condition = Expression::parse(args)?;
    run(
        move |session, _| {
            if session.evaluate(&condition)? != 0 { Err(Error::Jump(Jump::Redo)) } else { Ok(()) }
        },
    )
}

pub fn jump(name: &str, args: &mut Args) -> Result<Run> {
    args.expect_end()?;
    let (jump, misplaced) = match name {
        ".break" => (Jump::Break, ".break outside of scope error"),
        ".continue" => (Jump::Continue, ".continue outside of scope error"),
        _ => (Jump::Leave, ".leave outside of .catch error"),
    };
    run(move |session, _| {
        Err(if session.would_catch(jump) { Error::Jump(jump) } else { Error::Caret(misplaced) })
    })
}

pub fn block(_: &str, args: &mut Args) -> Result<Run> {
    let block = Block::braced(args)?;
    run(move |session, out| block.run(session, out))
}

pub fn catch(_: &str, args: &mut Args) -> Result<Run> {
    let block = Block::braced(args)?;
    run(move |session, out| {
        session.catching(&[Jump::Leave], |session| Error::carry_on(block.run(session, out))).map(drop)
    })
}

pub fn comment(name: &str, args: &mut Args) -> Result<Run> {
    args.take_text(|c| c == ';' && name == "$$");
    run(|_, _| Ok(()))
}
