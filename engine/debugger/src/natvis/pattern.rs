//! Names of types, with `*` for a template's arguments.

/// Without the spaces that compilers differ on.
pub struct Pattern(String);

impl Pattern {
    pub fn new(text: &str) -> Self {
        Pattern(tightened(text))
    }

    /// Of two that match, the longer says more.
    pub fn length(&self) -> usize {
        self.0.len()
    }

    /// What its stars stand for in a [`tightened`] name.
    pub fn captures<'a>(&self, name: &'a str) -> Option<Vec<&'a str>> {
        let mut captures = Vec::new();
        capture(&self.0, name, &mut captures).map(|()| captures)
    }
}

pub fn tightened(name: &str) -> String {
    let is_letter = |c: char| c.is_alphanumeric() || "_$".contains(c);
    name.split_whitespace().fold(String::new(), |mut all, word| {
        all.extend((all.ends_with(is_letter) && word.starts_with(is_letter)).then_some(' '));
        all + word
    })
}

fn capture<'a>(pattern: &str, name: &'a str, captures: &mut Vec<&'a str>) -> Option<()> {
    let Some(open) = pattern.find('<') else { return (pattern == name).then_some(()) };
    let (given, name) = arguments(name.strip_prefix(&pattern[..=open])?)?;
    let (wanted, pattern) = arguments(&pattern[open + 1..])?;
    // A last star takes all the arguments that are left.
    let rest = given.get(wanted.len()..).filter(|rest| rest.is_empty() || wanted.last() == Some(&"*"))?;
    for (wanted, given) in wanted.iter().zip(&given) {
        match wanted.strip_prefix('*') {
            Some(ending) => captures.push(given.strip_suffix(ending)?),
            None => capture(wanted, given, captures)?,
        }
    }
    captures.extend(rest);
    capture(pattern, name, captures)
}

/// Given what follows a `<`: the arguments, and what follows their `>`.
fn arguments(text: &str) -> Option<(Vec<&str>, &str)> {
    let (mut all, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, c) in text.char_indices() {
        match c {
            ',' | '>' if depth == 0 => {
                all.extend(Some(&text[start..at]).filter(|it| !it.is_empty()));
                start = at + 1;
                if c == '>' {
                    return Some((all, &text[start..]));
                }
            }
            '<' | '(' => depth += 1,
            '>' | ')' => depth -= 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stars_stand_for_whole_arguments() {
        for (pattern, name, expected) in [
            ("A<*>", "A<int,B<x,y> >", Some("int|B<x,y>")),
            ("A<*, *>", "A<int>", None),
            ("A<*>", "A<int>::Node", None),
            ("A<*>::B<*>", "A<unsigned int>::B<void (*)(int,int)>", Some("unsigned int|void(*)(int,int)")),
            ("A<B<*>,*>", "A<B<char *>,3>", Some("char*|3")),
            ("A<* *>", "A<int *>", Some("int")),
            ("A<char,*>", "A<char8_t,x>", None),
            ("A<*>", "A<>", None),
            ("A<>", "A<>", Some("")),
        ] {
            let found = Pattern::new(pattern).captures(&tightened(name)).map(|it| it.join("|"));
            assert_eq!(found.as_deref(), expected, "{pattern} on {name}");
        }
    }
}
