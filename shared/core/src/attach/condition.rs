//! Our part of an attached update's condition. It can be spelled for DynamoDB, and tested on an item here.

use std::ops::RangeInclusive;

use crate::expression::{Bound, Placeholders};
use crate::item::{Item, Kind, Path, Scalar, Value};

/// The colon follows 9.
const DIGITS: RangeInclusive<&str> = "0"..=":";

#[derive(Debug)]
pub(super) enum Expectation<'a> {
    /// `None` is absent.
    AsSeen(Option<Value<'a>>),
    Exists,
    Is(Scalar),
    BeginsWith(Scalar),
    BeginsWithADigit,
    Contains(Scalar),
    HasKind(Kind),
    Equals(Path<'a>),
}

pub(super) type Test<'a> = (Path<'a>, Expectation<'a>);

/// Holds when one test of each group does.
#[derive(Debug, Default)]
pub(super) struct Guard<'a>(pub Vec<Vec<Test<'a>>>);

impl<'a> Guard<'a> {
    pub fn expect(&mut self, path: Path<'a>, expectation: Expectation<'a>) {
        self.0.push(vec![(path, expectation)]);
    }

    pub fn expect_absent_or(&mut self, attribute: &'a str, others: impl IntoIterator<Item = Test<'a>>) {
        self.0.push([(Path::top_level(attribute), Expectation::AsSeen(None))].into_iter().chain(others).collect());
    }

    /// `None` is an item that does not exist.
    pub fn holds_on(&self, item: Option<&Item<'_>>) -> bool {
        let holds = |(path, expectation): &Test<'_>| {
            let find = |path: &Path<'_>| path.find(item?);
            let Some(value) = find(path) else { return matches!(expectation, Expectation::AsSeen(None)) };
            match expectation {
                Expectation::AsSeen(seen) => seen.is_some_and(|seen| seen.same_as(value)),
                Expectation::Exists => true,
                Expectation::Is(wanted) => wanted.is(value),
                Expectation::BeginsWith(start) => value.string().is_some_and(|text| text.starts_with(&start.text)),
                Expectation::BeginsWithADigit => value.string().is_some_and(|text| DIGITS.contains(&&*text)),
                Expectation::Contains(part) => value.string().is_some_and(|text| text.contains(&part.text)),
                Expectation::HasKind(kind) => value.kind() == *kind,
                Expectation::Equals(other) => find(other).is_some_and(|other| other.same_as(value)),
            }
        };
        self.0.iter().all(|group| group.iter().any(holds))
    }

    /// Each group, ready to be joined by `AND`.
    pub fn spelled<'w>(&'w self, placeholders: &mut Placeholders<'w>) -> Vec<String> {
        let mut groups = Vec::new();
        for group in &self.0 {
            let tests = Vec::from_iter(group.iter().map(|test| spell(test, placeholders))).join(" OR ");
            groups.push(if group.len() > 1 { format!("({tests})") } else { tests });
        }
        groups
    }
}

fn spell<'w>((path, expectation): &'w Test<'_>, placeholders: &mut Placeholders<'w>) -> String {
    let path = placeholders.path(path);
    match expectation {
        Expectation::AsSeen(seen) => {
            let mut test = String::new();
            placeholders.write_as_seen(&mut test, &path, *seen);
            test
        }
        Expectation::Exists => format!("attribute_exists({path})"),
        Expectation::Is(value) => format!("{path}={}", placeholders.value(Bound::Built(value))),
        Expectation::BeginsWith(start) => format!("begins_with({path},{})", placeholders.value(Bound::Built(start))),
        Expectation::BeginsWithADigit => {
            let [low, high] = [DIGITS.start(), DIGITS.end()].map(|end| placeholders.value(Bound::Text(end)));
            format!("{path} BETWEEN {low} AND {high}")
        }
        Expectation::Contains(part) => format!("contains({path},{})", placeholders.value(Bound::Built(part))),
        Expectation::HasKind(kind) => format!("attribute_type({path},{})", placeholders.value(Bound::Text(kind.tag()))),
        Expectation::Equals(other) => format!("{path}={}", placeholders.path(other)),
    }
}

/// The caller's condition, safe to put beside an `AND`. DynamoDB refuses doubled parentheses, so one that is wrapped
/// whole stays as it is. `None` if it is empty or its parentheses do not pair, which wrapping could hide.
pub(super) fn as_one_term(condition: &str) -> Option<String> {
    let (condition, mut depth, mut first_closed_at) = (condition.trim(), 0_usize, None);
    for (at, sign) in condition.match_indices(['(', ')']) {
        depth = if sign == "(" { depth + 1 } else { depth.checked_sub(1)? };
        first_closed_at = first_closed_at.or((depth == 0).then_some(at));
    }
    let is_wrapped = condition.starts_with('(') && first_closed_at == Some(condition.len() - 1);
    (depth == 0 && !condition.is_empty())
        .then(|| if is_wrapped { condition.to_owned() } else { format!("({condition})") })
}
