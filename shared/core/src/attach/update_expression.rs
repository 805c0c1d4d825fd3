//! Reads an update expression.

use super::request::WriteRequest;
use crate::item::{Path, Step, Value};

pub(super) const MAX_EXPRESSION_BYTES: usize = 4_096;
/// Far more than any library writes, and little enough for the stack.
const MAX_NESTING: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
pub(super) enum Clause {
    Set,
    Remove,
    Add,
    Delete,
}

pub(super) enum Operand<'a> {
    /// With its placeholder.
    Value(&'a str, Value<'a>),
    Path(Path<'a>),
    IfNotExists(Path<'a>, Box<Self>),
    ListAppend(Box<[Self; 2]>),
    Sum(Box<[Self; 2]>),
    Difference(Box<[Self; 2]>),
}

pub(super) struct Action<'a> {
    pub clause: Clause,
    pub path: Path<'a>,
    /// `None` in `REMOVE`.
    pub operand: Option<Operand<'a>>,
    /// As the caller wrote it.
    pub text: &'a str,
}

impl<'a> Action<'a> {
    /// The values of the item that its operand reads.
    pub fn sources(&self) -> Vec<&Path<'a>> {
        let (mut sources, mut open) = (Vec::new(), Vec::from_iter(&self.operand));
        while let Some(operand) = open.pop() {
            match operand {
                Operand::Value(..) => {}
                Operand::Path(path) => sources.push(path),
                Operand::IfNotExists(path, fallback) => {
                    sources.push(path);
                    open.push(fallback);
                }
                Operand::ListAppend(both) | Operand::Sum(both) | Operand::Difference(both) => open.extend(&**both),
            }
        }
        sources
    }

    /// Whether it leaves the same at its path, whatever the item held.
    pub fn is_constant(&self) -> bool {
        matches!(self.clause, Clause::Set | Clause::Remove) && self.operand.as_ref().is_none_or(Operand::is_constant)
    }
}

impl Operand<'_> {
    fn is_constant(&self) -> bool {
        match self {
            Self::Value(..) => true,
            Self::Path(_) | Self::IfNotExists(..) => false,
            Self::ListAppend(both) | Self::Sum(both) | Self::Difference(both) => both.iter().all(Self::is_constant),
        }
    }
}

/// `None` for an expression that DynamoDB would refuse too.
pub(super) fn parse<'a>(text: &'a str, request: &'a WriteRequest<'_>) -> Option<Vec<Action<'a>>> {
    let mut parser = Parser { rest: text.trim_ascii_start(), request, depth: 0 };
    let mut actions = Vec::<Action<'_>>::new();
    while !parser.rest.is_empty() && text.len() <= MAX_EXPRESSION_BYTES {
        let is_new = |clause: &Clause| actions.iter().all(|action| action.clause != *clause);
        let clause = parser.word()?.parse().ok().filter(is_new)?;
        loop {
            actions.push(parser.action(clause)?);
            if !parser.takes(',') {
                break;
            }
        }
    }
    (!actions.is_empty()).then_some(actions)
}

/// The names and values that an expression mentions, as in `#a` and `:v`.
pub(super) fn placeholders_in(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(['#', ':']).map(|(at, _)| &text[at..=at + word_length(&text[at + 1..])])
}

fn word_length(text: &str) -> usize {
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}

struct Parser<'a> {
    /// It never starts with white space.
    rest: &'a str,
    request: &'a WriteRequest<'a>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn takes(&mut self, sign: char) -> bool {
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest.trim_ascii_start()).is_some()
    }

    fn expects(&mut self, sign: char) -> Option<()> {
        self.takes(sign).then_some(())
    }

    /// With its `#` or `:`.
    fn word(&mut self) -> Option<&'a str> {
        let sign = usize::from(self.rest.starts_with(['#', ':']));
        let (word, rest) = self.rest.split_at(sign + word_length(&self.rest[sign..]));
        self.rest = rest.trim_ascii_start();
        (word.len() > sign).then_some(word)
    }

    fn action(&mut self, clause: Clause) -> Option<Action<'a>> {
        let (start, first) = (self.rest, self.word()?);
        let path = self.path(first)?;
        let operand = match clause {
            Clause::Remove => None,
            Clause::Set => Some(self.expects('=').and_then(|()| self.sum())?),
            Clause::Add | Clause::Delete => Some(self.word().and_then(|word| self.value(word))?),
        };
        Some(Action { clause, path, operand, text: start[..start.len() - self.rest.len()].trim_ascii_end() })
    }

    fn name(&self, word: &'a str) -> Option<&'a str> {
        match word.as_bytes()[0] {
            b'#' => self
                .request
                .names
                .as_ref()?
                .iter()
                .find(|(placeholder, _)| placeholder == word)
                .map(|(_, name)| &**name),
            first => first.is_ascii_alphabetic().then_some(word),
        }
    }

    fn value(&self, word: &'a str) -> Option<Operand<'a>> {
        self.request.values.as_ref()?.stored(word).map(|value| Operand::Value(word, value))
    }

    fn path(&mut self, first: &'a str) -> Option<Path<'a>> {
        let (root, mut steps) = (self.name(first)?, Vec::new());
        while steps.len() < MAX_NESTING {
            if self.takes('.') {
                let word = self.word()?;
                steps.push(Step::Member(self.name(word)?));
            } else if self.takes('[') {
                steps.push(Step::Position(self.word()?.parse().ok()?));
                self.expects(']')?;
            } else {
                return Some(Path { root, steps });
            }
        }
        None
    }

    fn sum(&mut self) -> Option<Operand<'a>> {
        self.depth += 1;
        let first = (self.depth <= MAX_NESTING).then(|| self.operand())??;
        let whole = if self.takes('+') {
            Operand::Sum(Box::new([first, self.operand()?]))
        } else if self.takes('-') {
            Operand::Difference(Box::new([first, self.operand()?]))
        } else {
            first
        };
        self.depth -= 1;
        Some(whole)
    }

    fn operand(&mut self) -> Option<Operand<'a>> {
        if self.takes('(') {
            return self.sum().filter(|_| self.takes(')'));
        }
        let word = self.word()?;
        if word.starts_with(':') {
            return self.value(word);
        } else if !self.takes('(') {
            return self.path(word).map(Operand::Path);
        }
        let first = self.sum().filter(|_| self.takes(','))?;
        let second = self.sum().filter(|_| self.takes(')'))?;
        match (word, first) {
            ("if_not_exists", Operand::Path(path)) => Some(Operand::IfNotExists(path, Box::new(second))),
            ("list_append", first) => Some(Operand::ListAppend(Box::new([first, second]))),
            _ => None,
        }
    }
}
