//! WinDbg's string patterns: `*`, `?`, `[a-z]`, `#` for any number of the last item, `+` for at least one.

use std::ops::RangeInclusive;

struct Item {
    /// Empty for any character.
    accepted: Vec<RangeInclusive<char>>,
    is_optional: bool,
    repeats: bool,
}

pub struct Pattern(Vec<Item>);

impl Pattern {
    pub fn new(pattern: &str) -> Self {
        let pattern = pattern.to_lowercase();
        let mut rest = pattern.chars().peekable();
        let mut items: Vec<Item> = Vec::new();
        while let Some(c) = rest.next() {
            let accepted = match (c, items.last_mut()) {
                ('#' | '+', Some(last)) => {
                    last.is_optional |= c == '#';
                    last.repeats = true;
                    continue;
                }
                ('*' | '?', _) => Vec::new(),
                ('[', _) => std::iter::from_fn(|| {
                    let first = rest.next().filter(|&c| c != ']')?;
                    Some(first..=rest.next_if_eq(&'-').and_then(|_| rest.next()).unwrap_or(first))
                })
                .collect(),
                // Elsewhere a backslash is itself, as in a path.
                ('\\', _) => {
                    Vec::from_iter(rest.next_if(|c| "*?[]#+\\ ".contains(*c)).or(Some(c)).map(|c| c..=c))
                }
                _ => Vec::from([c..=c]),
            };
            items.push(Item { accepted, is_optional: c == '*', repeats: c == '*' });
        }
        Pattern(items)
    }

    /// Ignores letter case. Follows every way through the pattern at once, so it never backtracks.
    pub fn matches(&self, text: &str) -> bool {
        let skip_optional = |reached: &mut [bool]| {
            (0..self.0.len())
                .for_each(|index| reached[index + 1] |= reached[index] && self.0[index].is_optional);
        };
        let [mut reached, mut next] = [(); 2].map(|()| vec![false; self.0.len() + 1]);
        reached[0] = true;
        skip_optional(&mut reached);
        for c in text.chars().flat_map(char::to_lowercase) {
            next.fill(false);
            for (index, item) in self.0.iter().enumerate().filter(|(index, _)| reached[*index]) {
                if item.accepted.is_empty() || item.accepted.iter().any(|range| range.contains(&c)) {
                    next[index] |= item.repeats;
                    next[index + 1] = true;
                }
            }
            if !next.contains(&true) {
                return false;
            }
            skip_optional(&mut next);
            std::mem::swap(&mut reached, &mut next);
        }
        reached[self.0.len()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_wildcard() {
        for (pattern, matching, other) in [
            ("k*3?", "KERNEL32", "kernel3"),
            ("[a-cx]z", "bz", "dz"),
            ("ab#c", "ac", "adc"),
            ("ab+c", "abbc", "ac"),
            (r"a\*", "a*", "ab"),
            (r"c:\win*", r"C:\Windows", "c:win"),
            ("*a*a*a*a*a*a*a*a*b", "aaaaaaaab", &"a".repeat(500)),
        ] {
            let compiled = Pattern::new(pattern);
            assert!(compiled.matches(matching) && !compiled.matches(other), "{pattern}");
        }
    }
}
