//! The provider's end of the memory protocol.

use std::io::{self, Read};

use super::machine::Machine;
use crate::secure::physical::{PAGE, number};
use crate::secure::refuse;

pub enum Request {
    Shape,
    Read(u64, usize),
    Write(u64, Vec<u8>),
}

impl Request {
    /// After an error, nobody knows where the next one starts.
    pub fn read(line: &str, rest: &mut impl Read) -> io::Result<Self> {
        let mut words = line.split_whitespace();
        let (verb, address, size) =
            (words.next(), words.next().and_then(number), words.next().and_then(number));
        match (verb, address, size.filter(|&it| it <= PAGE).map(|it| it as usize)) {
            (Some("SHAPE"), ..) => Ok(Request::Shape),
            (Some("READ"), Some(address), Some(size)) => Ok(Request::Read(address, size)),
            (Some("WRITE"), Some(address), Some(size)) => {
                let mut bytes = vec![0; size];
                rest.read_exact(&mut bytes).map(|()| Request::Write(address, bytes))
            }
            _ => refuse("The request makes no sense."),
        }
    }

    pub fn answer(self, machine: &mut Machine) -> Vec<u8> {
        let reply = match self {
            Request::Shape => Ok(format!(
                "SHAPE cr3={:#x} cr4={:#x} paging=long vtl_enabled=1 max_read={PAGE} max_write={PAGE} \
                 write_coherency=instruction_coherent\n",
                machine.root, machine.cr4
            )
            .into()),
            Request::Read(address, size) => {
                machine.read(address, size).map(|bytes| match bytes.len() == size {
                    true => [format!("OK {size}\n").into(), bytes].concat(),
                    false => "NOTPRESENT\n".into(),
                })
            }
            Request::Write(address, bytes) => {
                machine.write(address, &bytes).map(|()| format!("OK {}\n", bytes.len()).into())
            }
        };
        reply.unwrap_or_else(|error| format!("ERROR {error}\n").into())
    }
}
