//! Which of several exports at one address WinDbg shows, such as `NtClose` or `ZwClose`, depends on where an
//! unstable quicksort happens to leave them. To show the same one, this sorts by the same moves.

const SHORT_RUN: usize = 8;
/// Real tables need about 40 levels. One built to defeat the pivot is finished by a sort that it cannot slow.
const DEPTH_LIMIT: usize = 100;

pub fn sort<T>(items: &mut [T], key: impl Fn(&T) -> u32) {
    let mut runs = vec![(0..items.len(), 0)];
    while let Some((range, depth)) = runs.pop() {
        let run = &mut items[range.clone()];
        if depth > DEPTH_LIMIT {
            run.sort_by_key(&key);
        } else if run.len() <= SHORT_RUN {
            for end in (1..run.len()).rev() {
                let first_greatest = (0..=end).rev().max_by_key(|&index| key(&run[index]));
                run.swap(first_greatest.unwrap_or(end), end);
            }
        } else {
            let (below, above) = partition(run, &key);
            runs.push((range.start..range.start + below + 1, depth + 1));
            runs.push((range.start + above..range.end, depth + 1));
        }
    }
}

/// Splits around the median of three. Returns the last index of the lower part and the first of the upper.
fn partition<T>(run: &mut [T], key: impl Fn(&T) -> u32) -> (usize, usize) {
    let (last, mut middle) = (run.len() - 1, run.len() / 2);
    for (a, b) in [(0, middle), (0, last), (middle, last)] {
        if key(&run[a]) > key(&run[b]) {
            run.swap(a, b);
        }
    }
    let pivot = key(&run[middle]);
    let (mut low, mut high) = (0, last);
    loop {
        low = (low + 1..run.len()).find(|&index| key(&run[index]) > pivot).unwrap_or(run.len());
        high = (middle + 1..high).rfind(|&index| key(&run[index]) <= pivot).unwrap_or(middle.min(high - 1));
        if high < low {
            break;
        }
        run.swap(low, high);
        if middle == high {
            middle = low;
        }
    }
    ((1..=high).rfind(|&index| key(&run[index]) != pivot).unwrap_or(0), low)
}

#[cfg(test)]
mod tests {
    #[test]
    fn sorts_tables_with_many_equal_keys() {
        for (count, distinct) in [(0, 1), (5, 2), (9, 1), (9, 9), (100, 3), (1000, 700), (5000, 5000)] {
            let mut keys: Vec<u32> =
                (0..count).map(|n: u32| (n.wrapping_mul(2_654_435_761) >> 7) % distinct).collect();
            let mut expected = keys.clone();
            expected.sort();
            super::sort(&mut keys, |&key| key);
            assert_eq!(keys, expected);
        }
    }
}
