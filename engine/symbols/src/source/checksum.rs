//! What a compiler recorded of a source file's bytes.

use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};
use sha1::Sha1;
use sha2::Sha256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Checksum {
    Md5([u8; 16]),
    Sha1([u8; 20]),
    Sha256([u8; 32]),
}

/// How a file compares with the one that was compiled, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Differs,
    Unchecked,
    /// The same but for LF and CRLF, as after a checkout on another system.
    OtherLineEnds,
    Same,
}

impl Checksum {
    /// `kind` is CodeView's `CV_SourceChksum_t`.
    pub(crate) fn new(kind: u8, digest: &[u8]) -> Option<Self> {
        match kind {
            1 => digest.try_into().ok().map(Checksum::Md5),
            2 => digest.try_into().ok().map(Checksum::Sha1),
            3 => digest.try_into().ok().map(Checksum::Sha256),
            _ => None,
        }
    }

    pub fn digest(&self) -> &[u8] {
        match self {
            Checksum::Md5(digest) => digest,
            Checksum::Sha1(digest) => digest,
            Checksum::Sha256(digest) => digest,
        }
    }

    pub fn fit(checksum: Option<Self>, bytes: &[u8]) -> Fit {
        let Some(checksum) = checksum else { return Fit::Unchecked };
        match () {
            _ if checksum.is_of(bytes) => Fit::Same,
            _ if ["\n", "\r\n"].iter().any(|end| checksum.is_of(&with_ends(bytes, end))) => {
                Fit::OtherLineEnds
            }
            _ => Fit::Differs,
        }
    }

    fn is_of(&self, bytes: &[u8]) -> bool {
        match self {
            Checksum::Md5(digest) => Md5::digest(bytes) == *digest,
            Checksum::Sha1(digest) => Sha1::digest(bytes) == *digest,
            Checksum::Sha256(digest) => Sha256::digest(bytes) == *digest,
        }
    }
}

fn with_ends(bytes: &[u8], end: &str) -> Vec<u8> {
    let mut changed = Vec::with_capacity(bytes.len());
    for (index, &byte) in bytes.iter().enumerate() {
        match byte {
            b'\r' if bytes.get(index + 1) == Some(&b'\n') => {}
            b'\r' | b'\n' => changed.extend(end.as_bytes()),
            _ => changed.push(byte),
        }
    }
    changed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_is_checked_with_its_own_hash() {
        // The published digests of "abc".
        for (kind, digits) in [
            (1, "900150983cd24fb0d6963f7d28e17f72"),
            (2, "a9993e364706816aba3e25717850c26c9cd0d89d"),
            (3, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"),
        ] {
            let byte = |at: usize| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
            let checksum = Checksum::new(kind, &Vec::from_iter((0..digits.len()).step_by(2).map(byte)));
            assert_eq!([b"abc", b"abd"].map(|it| Checksum::fit(checksum, it)), [Fit::Same, Fit::Differs]);
        }
    }
}
