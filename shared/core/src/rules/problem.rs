//! Mistakes in a rules file, with where they are and what to do about them.

use std::fmt;

use serde::Serialize;

use crate::text::printable;

/// Characters of the line shown on each side of the mistake.
const CONTEXT: usize = 70;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub message: String,
    pub remedy: String,
    #[serde(skip)]
    before: String,
    #[serde(skip)]
    after: String,
}

impl Problem {
    pub(crate) fn new(source: &str, origin: &str, at: usize, message: String, remedy: String) -> Self {
        let (head, tail) = source.split_at(source.floor_char_boundary(at));
        let before = head.rsplit('\n').next().unwrap_or_default();
        let column = before.chars().count() + 1;
        Self {
            file: origin.to_owned(),
            line: head.matches('\n').count() + 1,
            column,
            message,
            remedy,
            before: before.chars().skip(column.saturating_sub(CONTEXT)).collect(),
            after: tail.lines().next().unwrap_or_default().chars().take(CONTEXT).collect(),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |text: &str| printable(&text.replace('\t', " ")).into_owned();
        let before = shown(&self.before);
        writeln!(f, "{}:{}:{}: {}", shown(&self.file), self.line, self.column, shown(&self.message))?;
        writeln!(f, "    {before}{}", shown(&self.after))?;
        write!(f, "    {}^ {}", " ".repeat(before.chars().count()), shown(&self.remedy))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum RulesError {
    #[error("the rules file {origin} is over the limit of 1 MiB; check that this is the right file")]
    TooLarge { origin: String },
    #[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
    Refused(Vec<Problem>),
}

/// A problem that has no line yet, at a byte offset into a string or the file.
#[derive(Debug)]
pub(crate) struct Mistake {
    pub offset: usize,
    pub message: String,
    pub remedy: String,
}

impl Mistake {
    pub fn new(offset: usize, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { offset, message: message.into(), remedy: remedy.into() }
    }
}

/// Locating a mistake reads the file up to it, so a file of nothing but mistakes needs a bound.
pub(crate) const MAX_PROBLEMS: usize = 200;
