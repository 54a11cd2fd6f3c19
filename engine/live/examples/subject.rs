//! The program that this crate's tests debug. It prints what it was started with.

use std::{env, io};

fn main() -> io::Result<()> {
    println!("{:?}", env::args().skip(1).collect::<Vec<_>>());
    println!("{}", env::current_dir()?.display());
    println!("{:?}", ["ADDED", "USERNAME"].map(|name| env::var(name).ok()));
    eprintln!("{} bytes of input", io::read_to_string(io::stdin())?.len());
    if let Some(count) = env::var("FLOOD").ok().and_then(|it| it.parse().ok()) {
        print!("{}", "€".repeat(count));
    }
    Ok(())
}
