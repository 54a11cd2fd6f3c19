use std::io::{self, PipeReader, PipeWriter, Read};
use std::{mem, thread};

use encoding_rs::{Decoder, UTF_8};

use super::api;

/// The program waits when it is this far ahead.
const BACKLOG: u32 = 1 << 20;

/// What a program prints. It is read without a thread, so all that came before a stop is there at that stop.
pub struct Output {
    pipe: Option<PipeReader>,
    decoder: Decoder,
    text: String,
}

impl Output {
    pub fn new() -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = api::pipe(BACKLOG)?;
        Ok((Output { pipe: Some(reader), decoder: UTF_8.new_decoder(), text: String::new() }, writer))
    }

    pub fn take(&mut self) -> String {
        if let Some(pipe) = &mut self.pipe {
            let mut bytes = vec![0; api::waiting_bytes(pipe)];
            if pipe.read_exact(&mut bytes).is_ok() {
                self.text.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
                _ = self.decoder.decode_to_string(&bytes, &mut self.text, false);
            }
        }
        mem::take(&mut self.text)
    }

    /// Lets the program go on printing when nobody listens any more.
    pub fn discard_the_rest(&mut self) {
        self.text = self.take();
        if let Some(mut pipe) = self.pipe.take() {
            thread::spawn(move || io::copy(&mut pipe, &mut io::sink()));
        }
    }
}
