//! Key templates such as `{$type}#{updatedAt|lower}`, which build a string.

use std::borrow::Cow;

use super::document::Name;
use super::filter::{self, Filter};
use super::placeholder::{self, Piece};
use super::problem::Mistake;

#[derive(Debug, PartialEq)]
pub enum Input {
    /// A capture of the type's `match` if it has one by this name, else an attribute.
    Named(Name),
    Type,
    Shard,
}

#[derive(Debug)]
pub struct Field {
    pub input: Input,
    filters: Vec<Filter>,
}

#[derive(Debug)]
enum Part {
    Literal(String),
    Field(Field),
}

/// Why a key has no value. The greater reason is the one reported.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyError {
    Illegal,
    Missing,
}

#[derive(Debug)]
pub struct Template(Vec<Part>);

impl Template {
    pub(super) fn parse(text: &str, locate: &dyn Fn(usize) -> usize) -> Result<Self, Vec<Mistake>> {
        let (mut parts, mut mistakes) = (Vec::new(), Vec::new());
        for piece in placeholder::split(text).map_err(|mistake| vec![mistake])? {
            match piece {
                Piece::Literal(literal) => parts.push(Part::Literal(literal)),
                Piece::Placeholder(inside, offset) => match parse_field(inside, offset, locate(offset)) {
                    Ok(field) => parts.push(Part::Field(field)),
                    Err(mistake) => mistakes.push(mistake),
                },
            }
        }
        if text.is_empty() {
            mistakes.push(Mistake::new(
                0,
                "an index key cannot be empty",
                "write a template, such as \"WS#{workspace}\"",
            ));
        }
        if mistakes.is_empty() { Ok(Self(parts)) } else { Err(mistakes) }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.0.iter().filter_map(|part| match part {
            Part::Field(field) => Some(&field.input),
            Part::Literal(_) => None,
        })
    }

    pub fn build<'v>(&self, value_of: impl Fn(&Input) -> Result<Cow<'v, str>, KeyError>) -> Result<String, KeyError> {
        let (mut key, mut failure) = (String::with_capacity(48), None);
        for part in &self.0 {
            match part {
                Part::Literal(literal) => key.push_str(literal),
                Part::Field(field) => match value_of(&field.input).and_then(|text| field.filtered(text)) {
                    Ok(text) => key.push_str(&text),
                    Err(reason) => failure = failure.max(Some(reason)),
                },
            }
        }
        failure.map_or(Ok(key), Err)
    }
}

impl Field {
    fn filtered<'v>(&self, text: Cow<'v, str>) -> Result<Cow<'v, str>, KeyError> {
        self.filters.iter().try_fold(text, |text, filter| filter.apply(text))
    }
}

fn parse_field(inside: &str, offset: usize, at: usize) -> Result<Field, Mistake> {
    let mut words = inside.split('|');
    let input = match words.next().unwrap_or_default() {
        "$type" => Input::Type,
        "$shard" => Input::Shard,
        name if name.starts_with('$') => {
            return Err(Mistake::new(
                offset,
                format!("unknown name `{name}`"),
                "the built-in names are $type and $shard",
            ));
        }
        name if placeholder::is_name(name) && name != "_" => Input::Named(Name { text: name.to_owned(), at }),
        _ => {
            let remedy = "a template takes {name}, {name|filter}, {$type} and {$shard}; write {{ and }} for braces";
            return Err(Mistake::new(offset, format!("unknown placeholder `{{{inside}}}`"), remedy));
        }
    };
    let filter = |word| {
        Filter::parse(word).ok_or_else(|| Mistake::new(offset, format!("unknown filter `{word}`"), filter::USAGE))
    };
    Ok(Field { input, filters: words.map(filter).collect::<Result<_, _>>()? })
}
