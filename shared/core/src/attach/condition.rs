//! Our part of an attached update's condition. It can be spelled for DynamoDB, and tested on an item here.

use std::ops::RangeInclusive;

use crate::expression::{Bound, Part, Writer, spell_as_seen};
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

#[derive(Debug)]
struct Test<'a> {
    path: Path<'a>,
    expectation: Expectation<'a>,
    /// Whether it is in the group of the test before it.
    is_an_alternative: bool,
}

/// Holds when one test of each group does.
#[derive(Debug, Default)]
pub(super) struct Guard<'a>(Vec<Test<'a>>);

impl<'a> Guard<'a> {
    /// With room for the tests of a usual update.
    pub fn with_usual_capacity() -> Self {
        Self(Vec::with_capacity(10))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Starts a group.
    #[inline(never)]
    pub fn expect(&mut self, path: Path<'a>, expectation: Expectation<'a>) {
        self.0.push(Test { path, expectation, is_an_alternative: false });
    }

    pub fn expect_absent(&mut self, attribute: &'a str) {
        self.expect(Path::top_level(attribute), Expectation::AsSeen(None));
    }

    /// Adds to the last group.
    #[inline(never)]
    pub fn or(&mut self, path: Path<'a>, expectation: Expectation<'a>) {
        self.0.push(Test { path, expectation, is_an_alternative: true });
    }

    fn groups(&self) -> impl Iterator<Item = &[Test<'a>]> {
        self.0.chunk_by(|_, next| next.is_an_alternative)
    }

    /// `None` is an item that does not exist.
    pub fn holds_on(&self, item: Option<&Item<'_>>) -> bool {
        let holds = |Test { path, expectation, .. }: &Test<'_>| {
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
        self.groups().all(|group| group.iter().any(holds))
    }

    /// Gives `write` the condition piece by piece.
    pub fn spell<'w>(&'w self, write: Writer<'_, 'w>) {
        for (number, group) in self.groups().enumerate() {
            let [open, close] = if group.len() > 1 { ["(", ")"] } else { ["", ""] };
            write(if number > 0 { " AND " } else { "" }, &[]);
            for (position, test) in group.iter().enumerate() {
                write(if position > 0 { " OR " } else { open }, &[]);
                spell_test(test, write);
            }
            write(close, &[]);
        }
    }
}

fn spell_test<'w>(Test { path, expectation, .. }: &'w Test<'_>, write: Writer<'_, 'w>) {
    let (own, built, text) =
        (Part::path(path), |value| Part::Value(Bound::Built(value)), |text| Part::Value(Bound::Text(text)));
    match expectation {
        Expectation::AsSeen(seen) => spell_as_seen(path, *seen, write),
        Expectation::Exists => write("attribute_exists(?)", &[own]),
        Expectation::Is(value) => write("?=?", &[own, built(value)]),
        Expectation::BeginsWith(start) => write("begins_with(?,?)", &[own, built(start)]),
        Expectation::BeginsWithADigit => write("? BETWEEN ? AND ?", &[own, text(DIGITS.start()), text(DIGITS.end())]),
        Expectation::Contains(part) => write("contains(?,?)", &[own, built(part)]),
        Expectation::HasKind(kind) => write("attribute_type(?,?)", &[own, text(kind.tag())]),
        Expectation::Equals(other) => write("?=?", &[own, Part::path(other)]),
    }
}

/// Appends the caller's condition, safe beside an `AND`. DynamoDB refuses doubled parentheses, so one that is wrapped
/// whole stays as it is. `None` if it is empty or its parentheses do not pair, which wrapping could hide.
pub(super) fn write_as_one_term(out: &mut String, condition: &str) -> Option<()> {
    let (condition, mut depth, mut first_closed_at) = (condition.trim_ascii(), 0_usize, None);
    for (at, sign) in condition.match_indices(['(', ')']) {
        depth = if sign == "(" { depth + 1 } else { depth.checked_sub(1)? };
        first_closed_at = first_closed_at.or((depth == 0).then_some(at));
    }
    let is_wrapped = condition.starts_with('(') && first_closed_at == Some(condition.len() - 1);
    let term = if is_wrapped { ["", condition, ""] } else { ["(", condition, ")"] };
    (depth == 0 && !condition.is_empty()).then(|| out.extend(term))
}
