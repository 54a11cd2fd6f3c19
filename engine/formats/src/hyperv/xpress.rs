//! Plain LZ77, as section 2.4 of MS-XCA has it.

use wdbg_model::ReadExt;

struct Input<'a> {
    bytes: &'a [u8],
    /// Two long matches share a byte for their lengths.
    spare_nibble: Option<u64>,
}

/// `None` unless the input comes to exactly `size` bytes.
pub fn expand(bytes: &[u8], size: usize) -> Option<Vec<u8>> {
    let (mut input, mut output) = (Input { bytes, spare_nibble: None }, Vec::with_capacity(size));
    loop {
        let flags = input.number(4)?;
        for bit in (0..32).rev() {
            if flags >> bit & 1 == 0 {
                output.push(input.number(1)? as u8);
            } else {
                let token = input.number(2)?;
                let start = output.len().checked_sub((token >> 3) as usize + 1)?;
                let length =
                    Some(input.length(token & 7)? + 3).filter(|&it| it <= (size - output.len()) as u64)?;
                (start..start + length as usize).for_each(|index| output.push(output[index]));
            }
            if output.len() >= size {
                return Some(output).filter(|it| it.len() == size);
            }
        }
    }
}

impl Input<'_> {
    fn number(&mut self, size: usize) -> Option<u64> {
        self.bytes.split_off(..size)?.uint(0, size as u64)
    }

    /// Less three. Each field that is full goes on in the next.
    fn length(&mut self, short: u64) -> Option<u64> {
        if short < 7 {
            return Some(short);
        }
        let nibble = match self.spare_nibble.take() {
            Some(nibble) => nibble,
            None => self.number(1).inspect(|byte| self.spare_nibble = Some(byte >> 4))? & 15,
        };
        if nibble < 15 {
            return Some(7 + nibble);
        }
        match self.number(1)? {
            byte @ ..255 => Some(7 + 15 + byte),
            _ => self.number(2).and_then(|word| if word == 0 { self.number(4) } else { Some(word) }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_specifications_examples_expand() {
        let letters = b"abcdefghijklmnopqrstuvwxyz";
        assert_eq!(expand(&[b"\x3f\0\0\0", &letters[..]].concat(), 26).unwrap(), letters);
        let repeats = b"\xff\xff\xff\x1fabc\x17\x00\x0f\xff\x26\x01";
        assert_eq!(expand(repeats, 300).unwrap(), b"abc".repeat(100));
        assert_eq!([299, 301].map(|size| expand(repeats, size)), [None, None]);
    }
}
