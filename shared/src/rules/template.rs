//! Key templates such as `{$type}#{updatedAt|lower}`, which build a string.

use std::borrow::Cow;

use super::document::Name;
use super::placeholder::{self, Piece};
use super::problem::Flaw;

#[derive(Debug, PartialEq)]
pub enum Input {
    /// A capture of the type's `match` if it has one by this name, else an attribute.
    Named(Name),
    Type,
    Shard,
}

#[derive(Debug)]
enum Filter {
    Lower,
    Upper,
    Pad(usize),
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
pub enum Unbuilt {
    Illegal,
    Missing,
}

#[derive(Debug)]
pub struct Template(Vec<Part>);

impl Template {
    pub(super) fn parse(text: &str, locate: &dyn Fn(usize) -> usize) -> Result<Self, Vec<Flaw>> {
        let (mut parts, mut flaws) = (Vec::new(), Vec::new());
        for piece in placeholder::split(text).map_err(|flaw| vec![flaw])? {
            match piece {
                Piece::Literal(literal) => parts.push(Part::Literal(literal)),
                Piece::Placeholder(inside, offset) => match parse_field(inside, offset, locate(offset)) {
                    Ok(field) => parts.push(Part::Field(field)),
                    Err(flaw) => flaws.push(flaw),
                },
            }
        }
        if text.is_empty() {
            flaws.push(Flaw::new(0, "an index key cannot be empty", "write a template, such as \"WS#{workspace}\""));
        }
        if flaws.is_empty() { Ok(Self(parts)) } else { Err(flaws) }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.0.iter().filter_map(|part| match part {
            Part::Field(field) => Some(&field.input),
            Part::Literal(_) => None,
        })
    }

    pub fn build<'v>(&self, value_of: impl Fn(&Input) -> Result<Cow<'v, str>, Unbuilt>) -> Result<String, Unbuilt> {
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
    fn filtered<'v>(&self, text: Cow<'v, str>) -> Result<Cow<'v, str>, Unbuilt> {
        self.filters.iter().try_fold(text, |text, filter| match *filter {
            Filter::Lower => Ok(text.to_lowercase().into()),
            Filter::Upper => Ok(text.to_uppercase().into()),
            Filter::Pad(width)
                if (1..=width).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit()) =>
            {
                Ok(format!("{text:0>width$}").into())
            }
            Filter::Pad(_) => Err(Unbuilt::Illegal),
        })
    }
}

fn parse_field(inside: &str, offset: usize, at: usize) -> Result<Field, Flaw> {
    let mut words = inside.split('|');
    let input = match words.next().unwrap_or_default() {
        "$type" => Input::Type,
        "$shard" => Input::Shard,
        name if name.starts_with('$') => {
            return Err(Flaw::new(offset, format!("unknown name `{name}`"), "the built-in names are $type and $shard"));
        }
        name if placeholder::is_name(name) && name != "_" => Input::Named(Name { text: name.to_owned(), at }),
        _ => {
            let remedy = "a template takes {name}, {name|filter}, {$type} and {$shard}; write {{ and }} for braces";
            return Err(Flaw::new(offset, format!("unknown placeholder `{{{inside}}}`"), remedy));
        }
    };
    let filter = |word: &str| match (word, word.strip_prefix("pad:").and_then(|width| width.parse().ok())) {
        ("lower", _) => Ok(Filter::Lower),
        ("upper", _) => Ok(Filter::Upper),
        (_, Some(width @ 1..=1024)) => Ok(Filter::Pad(width)),
        _ => Err(Flaw::new(
            offset,
            format!("unknown filter `{word}`"),
            "the filters are lower, upper and pad:1 to pad:1024",
        )),
    };
    Ok(Field { input, filters: words.map(filter).collect::<Result<_, _>>()? })
}
