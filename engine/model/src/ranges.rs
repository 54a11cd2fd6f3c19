use std::ops::Range;

/// Values by address range. Where ranges overlap, the one that starts lower keeps the shared part; of two
/// that start together, the one given first does.
pub struct RangeMap<T>(Vec<(Range<u64>, T)>);

impl<T> RangeMap<T> {
    /// The entry at `address`, with the part of its range that it kept.
    pub fn get(&self, address: u64) -> Option<&(Range<u64>, T)> {
        self.at_or_after(address).filter(|(range, _)| range.start <= address)
    }

    /// The lowest covered address that is not below `address`.
    pub fn next_covered(&self, address: u64) -> Option<u64> {
        self.at_or_after(address).map(|(range, _)| range.start.max(address))
    }

    fn at_or_after(&self, address: u64) -> Option<&(Range<u64>, T)> {
        self.0.get(self.0.partition_point(|(range, _)| range.end <= address))
    }
}

impl<T> FromIterator<(Range<u64>, T)> for RangeMap<T> {
    fn from_iter<I: IntoIterator<Item = (Range<u64>, T)>>(entries: I) -> Self {
        let mut entries = Vec::from_iter(entries);
        entries.sort_by_key(|(range, _)| range.start);
        let mut covered = 0;
        entries.retain_mut(|(range, _)| {
            range.start = range.start.max(covered);
            let kept = !range.is_empty();
            covered = if kept { range.end } else { covered };
            kept
        });
        RangeMap(entries)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lower_range_wins_and_the_rest_of_the_other_survives() {
        let map = RangeMap::from_iter([(5..20, 'b'), (0..10, 'a'), (0..4, 'x'), (6..8, 'y'), (30..31, 'c')]);
        let owners = [0, 9, 10, 19, 20, 30].map(|address| map.get(address).map(|entry| entry.1));
        assert_eq!(owners, [Some('a'), Some('a'), Some('b'), Some('b'), None, Some('c')]);
        assert_eq!([7, 20, 31].map(|address| map.next_covered(address)), [Some(7), Some(30), None]);
    }
}
