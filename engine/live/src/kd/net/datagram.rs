//! KDNET's keys, and its datagrams: a header, the encrypted sequence number and body, and a tag.

use std::{fmt, str::FromStr};

use aes::Aes256;
use cbc::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit, block_padding::NoPadding};
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use crate::kd::link::End;

const MAGIC: &[u8] = b"MDBG";
const HEADER_SIZE: usize = 6;
const BLOCK_SIZE: usize = 16;
const FROM_HOST: u64 = 0x80;

/// What `bcdedit` calls the key.
#[derive(Clone, PartialEq, Eq)]
pub struct Key([u8; 32]);

impl FromStr for Key {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number =
            |group: &str| u64::from_str_radix(group.trim(), 36).ok().filter(|_| !group.contains('+'));
        let groups: Option<Vec<_>> = text.split('.').map(|it| Some(number(it)?.to_le_bytes())).collect();
        groups.and_then(|it| it.concat().try_into().ok()).map(Key).ok_or(
            "A key is four groups of up to 13 letters and digits, with dots between them. Copy it again from \
             bcdedit /dbgsettings on the target.",
        )
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(..)")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Data,
    /// For the handshake.
    Control,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Datagram {
    pub version: u8,
    pub sender: End,
    pub sequence: u64,
    pub body: Vec<u8>,
}

/// Seals and opens the datagrams of one channel.
pub struct Cipher {
    channel: Channel,
    encryption_key: [u8; 32],
    mac: Hmac<Sha256>,
}

impl Channel {
    /// `None` if it is not KDNET's. Nothing vouches for this until the datagram has been opened.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        [Channel::Data, Channel::Control].get(usize::from(*bytes.strip_prefix(MAGIC)?.get(1)?)).copied()
    }
}

impl Cipher {
    pub fn control(Key(key): &Key) -> Self {
        let mac = Hmac::new_from_slice(&key.map(|it| !it)).expect("HMAC takes a key of any size");
        Cipher { channel: Channel::Control, encryption_key: *key, mac }
    }

    /// That of the session which a host's answer on this channel starts.
    pub fn data(&self, answer: &[u8]) -> Self {
        let key = Sha256::new().chain_update(self.encryption_key).chain_update(answer).finalize();
        Cipher { channel: Channel::Data, encryption_key: key.into(), mac: self.mac.clone() }
    }

    pub fn seal(&self, Datagram { version, sender, sequence, body }: &Datagram) -> Vec<u8> {
        let size = (8 + body.len()).next_multiple_of(BLOCK_SIZE);
        let direction = if *sender == End::Host { FROM_HOST } else { 0 };
        let word = sequence << 8 | direction | (size - 8 - body.len()) as u64;
        let mut bytes = [MAGIC, &[*version, self.channel as u8], &word.to_be_bytes(), body].concat();
        bytes.resize(HEADER_SIZE + size, 0);
        let digest = self.mac.clone().chain_update(&bytes).finalize().into_bytes();
        let tag: [u8; BLOCK_SIZE] = std::array::from_fn(|index| digest[index]);
        cbc::Encryptor::<Aes256>::new(&self.encryption_key.into(), &tag.into())
            .encrypt_padded::<NoPadding>(&mut bytes[HEADER_SIZE..], size)
            .expect("it is in whole blocks");
        bytes.extend(tag);
        bytes
    }

    /// `None` unless it was sealed with the same key, and has not changed since.
    pub fn open(&self, bytes: &[u8]) -> Option<Datagram> {
        let (sealed, &tag) = bytes.split_last_chunk::<BLOCK_SIZE>()?;
        let (header, mut plain) = sealed.split_at_checked(HEADER_SIZE).map(|it| (it.0, it.1.to_vec()))?;
        cbc::Decryptor::<Aes256>::new(&self.encryption_key.into(), &tag.into())
            .decrypt_padded::<NoPadding>(&mut plain)
            .ok()?;
        self.mac.clone().chain_update(header).chain_update(&plain).verify_truncated_left(&tag).ok()?;
        let (word, padded) = plain.split_first_chunk().map(|it| (u64::from_be_bytes(*it.0), it.1))?;
        Some(Datagram {
            version: header[MAGIC.len()],
            sender: if word & FROM_HOST == 0 { End::Target } else { End::Host },
            sequence: word >> 8,
            body: padded[..padded.len().checked_sub(word as usize % BLOCK_SIZE)?].into(),
        })
    }
}
