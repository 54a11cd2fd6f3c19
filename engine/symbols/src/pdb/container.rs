//! A PDB is a set of numbered streams, in one of two containers.

use std::rc::Rc;

use wdbg_model::{File, ReadAt, ReadExt, Window};

use super::{
    PdbError,
    msf::{self, Msf},
    msfz::{self, Msfz},
};

pub type Stream = Window<Rc<dyn ReadAt>>;

pub enum Container {
    Paged(Msf),
    Compressed(Msfz),
}

impl Container {
    pub fn open(file: File) -> Result<Self, PdbError> {
        match &file.bytes_up_to(0, msf::SIGNATURE.len() as u64)[..] {
            msf::SIGNATURE => Msf::open(file).map(Container::Paged),
            msfz::SIGNATURE => Msfz::open(file).map(Container::Compressed),
            [b'B', b'S', b'J', b'B', ..] => Err(PdbError::Portable),
            b"Microsoft C/C++ program database" => Err(PdbError::Unsupported("the PDB 2.0 format")),
            // The signature holds a CRLF, so that a copy made as text shows.
            start
                if start.starts_with(b"Microsoft C/C++ MSF 7.00") && start.len() == msf::SIGNATURE.len() =>
            {
                Err(PdbError::Damaged("signature"))
            }
            _ => Err(PdbError::NotAPdb),
        }
    }

    /// An absent stream reads as an empty one.
    pub fn stream(&self, index: impl Into<u32>) -> Stream {
        match self {
            Container::Paged(msf) => msf.stream(index.into()),
            Container::Compressed(msfz) => msfz.stream(index.into()),
        }
    }
}
