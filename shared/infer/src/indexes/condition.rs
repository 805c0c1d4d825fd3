//! Finds the attribute that decides whether an item is in a sparse index.

use std::collections::BTreeMap;

use typestamp_core::item::{Kind, Value};

use super::inputs::readable_names;
use crate::keys::pattern::literal;
use crate::keys::tokens::Row;
use crate::syntax::{toml_key, toml_string};

/// With fewer rows on either side, some attribute divides them by chance.
const FEWEST_ROWS: usize = 4;
/// An attribute with more values than this is tested only for being there.
pub const MAX_VALUES: usize = 8;

/// What an attribute holds. A value is spelled as a test in TOML.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Content {
    Nothing,
    Anything,
    Value(String),
}

impl Content {
    pub fn of(row: &Row<'_>, name: &str) -> Self {
        let spelled = |value: Value<'_>| match value.kind() {
            Kind::S => value.string().map(|text| toml_string(&literal(&text))),
            Kind::N => value.text().filter(|digits| digits.len() < 16).map(Into::into),
            _ => value.boolean().map(|truth| truth.to_string()),
        };
        row.item.read(name).map_or(Self::Nothing, |value| spelled(value).map_or(Self::Anything, Self::Value))
    }

    fn test(&self) -> String {
        match self {
            Self::Nothing => "{ exists = false }".to_owned(),
            Self::Anything => "{ exists = true }".to_owned(),
            Self::Value(value) => value.clone(),
        }
    }
}

fn one_of(options: &[Content]) -> String {
    match options {
        [only] => only.test(),
        _ => format!("{{ one_of = [{}] }}", options.iter().map(Content::test).collect::<Vec<_>>().join(", ")),
    }
}

pub fn holds_one_of(name: &str, options: &[Content]) -> String {
    format!("{{ {} = {} }}", toml_key(name), one_of(options))
}

pub fn holds_none_of(name: &str, options: &[Content]) -> String {
    format!("{{ {} = {{ not = {} }} }}", toml_key(name), one_of(options))
}

/// One attribute that divides two sets of rows.
pub struct Division {
    pub name: String,
    /// What nearly only the first set holds.
    pub inside: Vec<Content>,
    /// What only the second set holds.
    pub outside: Vec<Content>,
    /// Rows of the first set that hold nothing of `inside`.
    pub missed: usize,
    /// Rows of the second set that hold something of it.
    pub wrongly_taken: usize,
    /// Another attribute that divides them as well.
    pub rival: Option<String>,
}

impl Division {
    /// Whether nothing else can occur.
    pub fn is_complete(&self) -> bool {
        let all = [&self.inside[..], &self.outside].concat();
        let has = |value: &str| all.contains(&Content::Value(value.to_owned()));
        all.contains(&Content::Nothing) && (all.contains(&Content::Anything) || (has("true") && has("false")))
    }
}

/// A tenth of each set may go against it, so that a rule that nearly holds can still be offered.
pub fn division(first: &[&Row<'_>], second: &[&Row<'_>], is_usable: impl Fn(&str) -> bool) -> Option<Division> {
    if first.len().min(second.len()) < FEWEST_ROWS {
        return None;
    }
    let names = &readable_names(first) | &readable_names(second);
    let divisions = names.into_iter().filter(|name| is_usable(name)).map(|name| divide_by(name, [first, second]));
    let fitting = divisions.filter(|each| each.missed * 10 <= first.len() && each.wrongly_taken * 10 <= second.len());
    let (mut fitting, errors) = (Vec::from_iter(fitting), |each: &Division| each.missed + each.wrongly_taken);
    fitting.sort_by_key(|each| (errors(each), each.is_complete()));
    let mut fitting = fitting.into_iter();
    let best = fitting.next()?;
    Some(Division { rival: fitting.next().filter(|next| errors(next) == errors(&best)).map(|next| next.name), ..best })
}

fn divide_by(name: String, sets: [&[&Row<'_>]; 2]) -> Division {
    let mut counts = BTreeMap::<Content, [usize; 2]>::new();
    for (side, rows) in sets.into_iter().enumerate() {
        rows.iter().for_each(|row| counts.entry(Content::of(row, &name)).or_default()[side] += 1);
    }
    // Values that hardly repeat are ids or times.
    let values = counts.keys().filter(|content| **content != Content::Nothing).count();
    if values > MAX_VALUES
        || counts.contains_key(&Content::Anything)
        || counts.values().filter(|[first, second]| first + second == 1).count() > 1
    {
        let present = counts
            .extract_if(.., |content, _| *content != Content::Nothing)
            .fold([0; 2], |sum, (_, more)| [sum[0] + more[0], sum[1] + more[1]]);
        counts.insert(Content::Anything, present);
    }
    let mut division =
        Division { name, inside: Vec::new(), outside: Vec::new(), missed: 0, wrongly_taken: 0, rival: None };
    for (content, [first, second]) in counts {
        if first > second {
            division.inside.push(content);
            division.wrongly_taken += second;
        } else {
            division.outside.extend((first == 0 && second > 1).then_some(content));
            division.missed += first;
        }
    }
    division
}
