//! A scrollbar for an address space. To scale, all of a process would lie within one pixel, so each stretch
//! between two landmarks gets an equal share.

use super::rows::last_address;
use crate::Session;

/// Rising, from the first address to the last.
pub struct Track(Vec<u64>);

impl Track {
    pub fn of(session: &Session) -> Self {
        let (target, last) = (&session.target, last_address(session));
        let modules = session.modules.loaded.iter().map(|module| module.info.range());
        let threads = target.threads().map(|it| it.threads()).unwrap_or_default();
        let ranges = modules.chain(threads.iter().map(|thread| thread.stack.clone()));
        let mut landmarks = Vec::from_iter(ranges.flat_map(|it| [it.start, it.end]).filter(|&it| it < last));
        landmarks.extend([0, last]);
        landmarks.sort_unstable();
        landmarks.dedup();
        Track(landmarks)
    }

    pub fn position(&self, address: u64) -> f64 {
        let index = self.0.partition_point(|&landmark| landmark <= address).min(self.stretches()) - 1;
        let (start, end) = (self.0[index], self.0[index + 1]);
        (index as f64 + (address - start) as f64 / (end - start) as f64) / self.stretches() as f64
    }

    /// A multiple of 16.
    pub fn address(&self, position: f64) -> u64 {
        let scaled = position.clamp(0.0, 1.0) * self.stretches() as f64;
        let index = (scaled as usize).min(self.stretches() - 1);
        let (start, length) = (self.0[index], self.0[index + 1] - self.0[index]);
        (start + length.min(((scaled - index as f64) * length as f64) as u64)) & !0xf
    }

    fn stretches(&self) -> usize {
        self.0.len() - 1
    }
}
