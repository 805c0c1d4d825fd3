//! Key templates such as `{$type}#{updatedAt|lower}`, which build a string.

use std::collections::BTreeSet;

use super::document::{Name, did_you_mean};
use super::filter::{Filter, Operand};
use super::placeholder::{self, Piece};
use super::problem::Mistake;
use crate::item::{Decimal, Kind, Path};

#[derive(Debug, PartialEq)]
pub enum Input {
    /// A capture of the type's `match` if it has one by this name, else an attribute or a path.
    Named(Name),
    Type,
    Shard,
}

impl Input {
    /// As a template spells it.
    pub fn name(&self) -> &str {
        match self {
            Self::Named(name) => name,
            Self::Type => "$type",
            Self::Shard => "$shard",
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct Field {
    pub input: Input,
    filters: Vec<Filter>,
}

#[derive(Debug, PartialEq)]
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

/// The input that keeps a key from being built.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct BadInput<'r> {
    pub error: KeyError,
    pub name: &'r str,
}

#[derive(Debug, PartialEq)]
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

    /// For `also_stamp`, whose strings may hold JSON: only braces around a name make a placeholder, and that name
    /// must be a capture. `None` when the text has no placeholder.
    pub(super) fn of_stamp(text: &str, at: usize, captures: &BTreeSet<&str>) -> Result<Option<Self>, Mistake> {
        let mut pieces = text.split('{');
        let first = pieces.next().unwrap_or_default();
        let (mut parts, mut offset, mut is_doubled) = (vec![Part::Literal(first.to_owned())], first.len(), false);
        for piece in pieces {
            match piece.split_once('}').filter(|(inside, _)| !is_doubled && starts_with_a_name(inside)) {
                Some((inside, rest)) => {
                    let field = parse_field(inside, offset, at)?;
                    require_capture(field.input.name(), captures, offset)?;
                    parts.extend([Part::Field(field), Part::Literal(rest.to_owned())]);
                }
                None => parts.push(Part::Literal(format!("{{{piece}"))),
            }
            (offset, is_doubled) = (offset + 1 + piece.len(), piece.is_empty());
        }
        Ok(Some(Self(parts)).filter(|template| template.fields().next().is_some()))
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.0.iter().filter_map(|part| if let Part::Field(field) = part { Some(field) } else { None })
    }

    /// False when what it builds is never a number that DynamoDB can hold.
    pub(super) fn can_be_a_number(&self) -> bool {
        let is_numeric = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
        let ends_numeric = |last: &Filter| {
            *last != Filter::Sortable && last.sample().is_none_or(|sample| Decimal::parse(&sample.text).is_some())
        };
        self.literals().all(is_numeric) && self.fields().filter_map(|field| field.filters.last()).all(ends_numeric)
    }

    fn literals(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| if let Part::Literal(text) = part { Some(text.as_str()) } else { None })
    }

    /// `kind` is that of the attribute which gets the text.
    pub fn build<'r, 'v>(
        &'r self,
        kind: Kind,
        value_of: impl Fn(&Input) -> Result<Operand<'v>, KeyError>,
    ) -> Result<String, BadInput<'r>> {
        let (mut key, mut failure) = (String::with_capacity(48), None);
        for part in &self.0 {
            match part {
                Part::Literal(literal) => key.push_str(literal),
                Part::Field(field) => match field.filtered(value_of(&field.input)) {
                    Ok(operand) if operand.sorts_as_text || kind == Kind::N => key.push_str(&operand.text),
                    unusable => {
                        let error = unusable.err().unwrap_or(KeyError::Illegal);
                        failure = failure.max(Some(BadInput { error, name: field.input.name() }));
                    }
                },
            }
        }
        failure.map_or(Ok(key), Err)
    }

    /// The input to blame when the key as a whole is illegal.
    pub fn longest_input<'v>(&self, value_of: impl Fn(&Input) -> Result<Operand<'v>, KeyError>) -> Option<&str> {
        let length = |field: &&Field| field.filtered(value_of(&field.input)).map_or(0, |operand| operand.text.len());
        self.fields().max_by_key(length).map(|field| field.input.name())
    }
}

impl Field {
    pub fn has_default(&self) -> bool {
        self.default().is_some()
    }

    /// Whether a filter refuses some strings.
    pub fn can_fail(&self) -> bool {
        self.filters.iter().any(Filter::can_fail)
    }

    /// The default's text, and the filters after it.
    fn default(&self) -> Option<(&str, &[Filter])> {
        self.filters.iter().enumerate().find_map(|(position, filter)| match filter {
            Filter::Default(text) => Some((text.as_str(), &self.filters[position + 1..])),
            _ => None,
        })
    }

    fn filtered<'v>(&'v self, input: Result<Operand<'v>, KeyError>) -> Result<Operand<'v>, KeyError> {
        let (operand, filters) = match input {
            Err(KeyError::Missing) => {
                let (text, later_filters) = self.default().ok_or(KeyError::Missing)?;
                (Operand::untyped(text), later_filters)
            }
            found => (found?, &self.filters[..]),
        };
        filters.iter().try_fold(operand, |operand, filter| filter.apply(operand)).ok_or(KeyError::Illegal)
    }
}

/// Whatever filters follow it, and whatever spaces or `$` stand around it.
fn starts_with_a_name(inside: &str) -> bool {
    let name = inside.split(['|', ':']).next().unwrap_or_default();
    is_input_name(name.trim().trim_start_matches('$'))
}

/// No later repair replaces a stamp, so a misspelt name must never reach an item.
fn require_capture(name: &str, captures: &BTreeSet<&str>, offset: usize) -> Result<(), Mistake> {
    if captures.contains(name) {
        return Ok(());
    }
    let remedy = did_you_mean(name, captures.iter().copied()).unwrap_or_else(|| {
        "capture it in `match`, or write { text = \"…\" } to stamp the braces themselves".to_owned()
    });
    Err(Mistake::new(offset, format!("the type's `match` captures no `{name}`"), remedy))
}

/// Like a capture's name, or a path with list positions.
fn is_input_name(name: &str) -> bool {
    let is_path = || Path::nested(name).is_some() && placeholder::is_name(&name.replace(['[', ']'], ""));
    name != "_" && (placeholder::is_name(name) || is_path())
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
        name if is_input_name(name) => Input::Named(Name { text: name.to_owned(), at }),
        _ => {
            let remedy = "a template takes {name}, {map.member}, {list[0]}, {name|filter}, {$type} and {$shard}; write {{ and }} for braces";
            return Err(Mistake::new(offset, format!("unknown placeholder `{{{inside}}}`"), remedy));
        }
    };
    let filter = |word| Filter::parse(word).map_err(|(message, remedy)| Mistake::new(offset, message, remedy));
    let filters: Vec<_> = words.map(filter).collect::<Result<_, _>>()?;
    for (position, earlier) in filters.iter().enumerate() {
        let Some(sample) = earlier.sample() else { continue };
        let shown = sample.text.to_string();
        if let Err(later) =
            filters[position + 1..].iter().try_fold(sample, |operand, later| later.apply(operand).ok_or(later))
        {
            let message = format!("`{earlier}` gives text such as `{shown}`, which does not fit `{later}`");
            return Err(Mistake::new(offset, message, "change one of the two, or their order"));
        }
    }
    Ok(Field { input, filters })
}
