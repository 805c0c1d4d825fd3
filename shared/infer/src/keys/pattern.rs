//! A key shape, and its text as a `match`.

use std::ops::Range;

use super::families::Style;
use super::pieces::Class;
use super::tokens::Row;
use crate::syntax::{toml_key, toml_string};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyPart {
    Word(String),
    Id {
        prefix: String,
        class: Class,
    },
    /// The same text as the token at this position.
    Same(usize),
    /// Fixed texts with an id between each two, as in `order-…-line-…`. The first and the last may be empty.
    Outline(Vec<String>),
}

#[derive(Debug, Clone)]
pub struct Shape {
    pub parts: Vec<KeyPart>,
    pub lengths: [usize; 2],
    pub styles: [Style; 2],
    /// By position, the name that an id is captured under.
    pub names: Vec<Option<String>>,
    /// The rows that it was learned from.
    pub rows: Vec<usize>,
    /// Per key, narrower shapes of other types that it must not take.
    pub excluded: [Vec<Vec<KeyPart>>; 2],
}

impl KeyPart {
    pub fn id(prefix: &str, class: Class) -> Self {
        Self::Id { prefix: prefix.to_owned(), class }
    }

    pub fn word(&self) -> Option<&str> {
        if let Self::Word(word) = self { Some(word.as_str()).filter(|word| !word.is_empty()) } else { None }
    }

    pub fn fixed_texts(&self) -> impl Iterator<Item = &str> {
        let texts = match self {
            Self::Word(text) | Self::Id { prefix: text, .. } => std::slice::from_ref(text),
            Self::Outline(texts) => texts,
            Self::Same(_) => &[],
        };
        texts.iter().map(String::as_str).filter(|text| !text.is_empty())
    }

    fn takes(&self, row: &Row<'_>, position: usize) -> bool {
        let token = &row.tokens[position];
        match self {
            Self::Word(word) => token == word,
            Self::Outline(texts) => fits(texts, token),
            Self::Same(earlier) => *token == row.tokens[*earlier],
            Self::Id { prefix, class } => token.strip_prefix(prefix).is_some_and(|id| {
                !id.is_empty()
                    && (matches!(class, Class::Any | Class::Rest | Class::Version) || Class::of(id) == *class)
            }),
        }
    }
}

impl Shape {
    pub fn span(&self, key: usize) -> Range<usize> {
        let start = self.lengths[..key].iter().sum();
        start..start + self.lengths[key]
    }

    pub fn style_at(&self, position: usize) -> Style {
        self.styles[usize::from(position >= self.lengths[0])]
    }

    /// Whether `parts` take one key of a row that has this shape's lengths.
    pub fn key_fits(&self, parts: &[KeyPart], key: usize, row: &Row<'_>) -> bool {
        self.span(key).all(|position| parts[position].takes(row, position))
    }

    pub fn takes(&self, row: &Row<'_>) -> bool {
        let fits = |key| {
            self.key_fits(&self.parts, key, row)
                && !self.excluded[key].iter().any(|parts| self.key_fits(parts, key, row))
        };
        (row.lengths, row.styles) == (self.lengths, self.styles) && fits(0) && fits(1)
    }

    /// Whether anything in it is fixed.
    pub fn is_telling(&self) -> bool {
        self.parts.iter().flat_map(KeyPart::fixed_texts).next().is_some()
    }

    /// The word just before a position, in the same key.
    pub fn tag(&self, position: usize) -> Option<&str> {
        tag_before(&self.parts, self.lengths, position)
    }

    /// A TOML inline table. `separator` is that of `[table]`.
    pub fn to_match(&self, keys: &[String], separator: char) -> String {
        let tests = keys.iter().enumerate().filter(|(key, _)| self.lengths[*key] > 0).map(|(key, name)| {
            let wanted = self.pattern(&self.parts, key, separator, true);
            let test = match &self.excluded[key]
                .iter()
                .map(|parts| self.pattern(parts, key, separator, false))
                .collect::<Vec<_>>()[..]
            {
                [] => wanted,
                [one] => format!("{{ one_of = [{wanted}], not = {one} }}"),
                several => format!("{{ one_of = [{wanted}], not = {{ one_of = [{}] }} }}", several.join(", ")),
            };
            format!("{} = {test}", toml_key(name))
        });
        format!("{{ {} }}", tests.collect::<Vec<_>>().join(", "))
    }

    fn pattern(&self, parts: &[KeyPart], key: usize, separator: char, captures: bool) -> String {
        let (names, own_separator) = (&self.names, self.styles[key].separator);
        // A bare placeholder would stop at the table's separator, and not at this family's.
        let up_to_own = (own_separator != separator).then(|| {
            format!(
                "[^{}]+",
                if "\\]^-[".contains(own_separator) { format!("\\{own_separator}") } else { own_separator.to_string() }
            )
        });
        let hole = |part: &KeyPart, name: Option<&String>| match part {
            KeyPart::Id { prefix, class } => {
                let regex = class.regex().or(up_to_own.as_deref()).map(|regex| format!(":{regex}")).unwrap_or_default();
                format!("{}{{{}{regex}}}", literal(prefix), name.map_or("_", String::as_str))
            }
            KeyPart::Word(word) => literal(word),
            KeyPart::Same(_) => "{_}".to_owned(),
            KeyPart::Outline(texts) => {
                let id = up_to_own.as_ref().map_or("{_}".to_owned(), |regex| format!("{{_:{regex}}}"));
                Vec::from_iter(texts.iter().map(|text| literal(text))).join(&id)
            }
        };
        let pieces = self.span(key).map(|position| match &parts[position] {
            KeyPart::Same(earlier) => hole(&self.parts[*earlier], names.get(*earlier).and_then(Option::as_ref)),
            part => hole(part, names.get(position).and_then(Option::as_ref).filter(|_| captures)),
        });
        toml_string(&pieces.collect::<Vec<_>>().join(&literal(&own_separator.to_string())))
    }
}

fn fits(outline: &[String], token: &str) -> bool {
    let [first, inner @ .., last] = outline else { return false };
    let ids = token.strip_prefix(first.as_str()).and_then(|rest| rest.strip_suffix(last.as_str()));
    let after = |rest: &'_ str, text: &String| rest.match_indices(text.as_str()).map(|(at, _)| at).find(|&at| at > 0);
    let last_id =
        ids.and_then(|ids| inner.iter().try_fold(ids, |rest, text| Some(&rest[after(rest, text)? + text.len()..])));
    last_id.is_some_and(|id| !id.is_empty())
}

pub fn tag_before(parts: &[KeyPart], lengths: [usize; 2], position: usize) -> Option<&str> {
    parts[position.checked_sub(1).filter(|_| position != lengths[0])?].word()
}

/// Text that a pattern or template takes as it is.
pub fn literal(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}
