//! The fields that `dt` is asked for, such as `links.Flink`, `flags.`, `tp_*` and `items[2]`.

use crate::wildcard::Pattern;

#[derive(Clone, Default)]
pub struct FieldPath {
    /// One for each level, and never none.
    pub steps: Vec<Step>,
    /// How many of an array's items get a line each.
    pub items: Option<u64>,
}

#[derive(Clone, Default)]
pub struct Step {
    /// Empty for every field.
    pub name: String,
    pub index: Option<u64>,
    is_prefix: bool,
}

impl FieldPath {
    /// A path that ends in a dot is made of prefixes.
    pub fn new(text: &str, is_prefix: bool) -> Self {
        let step = |part: &str| {
            let subscript = part.strip_suffix(']').and_then(|it| it.split_once('['));
            let subscript = subscript.and_then(|(name, index)| Some((name, index.parse().ok()?)));
            Step {
                name: subscript.map_or(part, |it| it.0).into(),
                index: subscript.map(|it| it.1),
                is_prefix: is_prefix || text.ends_with('.'),
            }
        };
        FieldPath { steps: text.replace("->", ".").split('.').map(step).collect(), items: None }
    }

    /// A field that is shown as the way into others, though none of those is.
    pub fn way_into(field: &str) -> Self {
        let mut path = FieldPath::new(field, false);
        path.steps.push(Step { name: ".".into(), ..Step::default() });
        path
    }

    /// What it asks of the fields within the one that it names.
    pub fn rest(&self) -> Option<Self> {
        (self.steps.len() > 1).then(|| FieldPath { steps: self.steps[1..].to_vec(), items: self.items })
    }

    pub fn starts_at(&self, field: &str) -> bool {
        let Step { name, is_prefix, .. } = &self.steps[0];
        name.is_empty()
            || Pattern::new(&format!("{name}{}", if *is_prefix { "*" } else { "" })).matches(field)
    }
}
