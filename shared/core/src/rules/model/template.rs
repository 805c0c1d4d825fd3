//! Key templates such as `{$type}#{updatedAt|lower}`, which build a string.

use super::filter::{Filter, Operand};
use super::placeholder::{self, Piece};
use crate::item::{Decimal, Kind, Path};
use crate::rules::name::Name;
use crate::rules::problem::Mistake;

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
    pub(crate) filters: Vec<Filter>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum TemplatePart {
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
pub struct Template(pub(crate) Vec<TemplatePart>);

impl Template {
    pub(crate) fn parse(text: &str, locate: &dyn Fn(usize) -> usize) -> Result<Self, Vec<Mistake>> {
        let (mut parts, mut mistakes) = (Vec::new(), Vec::new());
        for piece in placeholder::split(text).map_err(|mistake| vec![mistake])? {
            match piece {
                Piece::Literal(literal) => parts.push(TemplatePart::Literal(literal)),
                Piece::Placeholder(inside, offset) => match parse_field(inside, offset, locate(offset)) {
                    Ok(field) => parts.push(TemplatePart::Field(field)),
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

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.0.iter().filter_map(|part| if let TemplatePart::Field(field) = part { Some(field) } else { None })
    }

    /// False when what it builds is never a number that DynamoDB can hold.
    pub(crate) fn can_be_a_number(&self) -> bool {
        let is_numeric = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
        let ends_numeric = |last: &Filter| {
            *last != Filter::Sortable && last.sample().is_none_or(|sample| Decimal::parse(&sample.text).is_some())
        };
        self.literals().all(is_numeric) && self.fields().filter_map(|field| field.filters.last()).all(ends_numeric)
    }

    fn literals(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| if let TemplatePart::Literal(text) = part { Some(text.as_str()) } else { None })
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
                TemplatePart::Literal(literal) => key.push_str(literal),
                TemplatePart::Field(field) => match field.filtered(value_of(&field.input)) {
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
    pub(crate) fn default(&self) -> Option<(&str, &[Filter])> {
        self.filters.iter().enumerate().find_map(|(position, filter)| match filter {
            Filter::Default(text) => Some((text.as_str(), &self.filters[position + 1..])),
            _ => None,
        })
    }

    pub(crate) fn filtered<'v>(&'v self, input: Result<Operand<'v>, KeyError>) -> Result<Operand<'v>, KeyError> {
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
