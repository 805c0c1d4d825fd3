//! The values that a key's input can have under `where`, and the text that each gives.

use std::ops::Bound;

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Span, Timestamp, Unit};

use super::comparable::{Comparable, Range};
use super::conditions::{InputTest, Wanted};
use super::layout::Layout;
use crate::item::{Kind, Scalar};
use crate::rules::{Field, KeyError, Operand};

pub(super) const NANOSECOND: SignedDuration = SignedDuration::from_nanos(1);

#[derive(Debug, Clone)]
pub(super) enum Choice {
    Value(Wanted),
    Absent,
    /// From the first instant to the last, both included.
    During(Timestamp, Timestamp),
}

impl Choice {
    pub fn of(given: Scalar) -> Option<Self> {
        Some(Self::Value(Wanted { meaning: Comparable::of(given.kind, &given.text)?, given }))
    }

    /// What it puts into a key of this kind. `None` if no key is built from it.
    pub fn text(&self, field: Option<&Field>, kind: Kind) -> Option<String> {
        let given = match self {
            Self::Value(Wanted { meaning: Comparable::Time(time), .. }) | Self::During(time, _) => {
                Some(Scalar::string(time.to_string()))
            }
            Self::Value(Wanted { given, .. }) if given.kind == Kind::B => return None,
            Self::Value(Wanted { given, .. }) => Some(given.clone()),
            Self::Absent => None,
        };
        // Text may be a capture's, which `date` also reads as an epoch.
        let operand =
            given.as_ref().map(|given| Operand::of_kind(&given.text, Some(given.kind).filter(|kind| *kind != Kind::S)));
        let operand = match field {
            Some(field) => field.filtered(operand.ok_or(KeyError::Missing)).ok()?,
            None => operand?,
        };
        (operand.sorts_as_text || kind == Kind::N).then(|| operand.text.into_owned())
    }
}

/// The values, where `where` or the case's `when` lists them.
pub(super) fn listed(
    name: &str,
    test: Option<&InputTest>,
    layout: &Layout<'_>,
    is_capture: bool,
) -> Option<Vec<Choice>> {
    if let Some((test, values)) = test.and_then(|test| Some((test, test.one_of.as_ref()?))) {
        return Some(
            values.iter().cloned().map(Choice::Value).chain(test.accepts_absent.then_some(Choice::Absent)).collect(),
        );
    }
    let of_the_case = layout.case?.1.when.as_ref().filter(|_| !is_capture)?.values_of(name)?;
    let possible =
        of_the_case.into_iter().filter(|value| test.is_none_or(|test| test.passes(Some(value.kind), &value.text)));
    Some(possible.filter_map(Choice::of).collect())
}

/// The first and the last instant of a range of times.
pub(super) fn instants((low, high): &Range<Comparable>) -> [Option<Timestamp>; 2] {
    [(low, NANOSECOND), (high, -NANOSECOND)].map(|(bound, inwards)| match bound {
        Bound::Included(Comparable::Time(time)) => Some(*time),
        Bound::Excluded(Comparable::Time(time)) => time.checked_add(inwards).ok(),
        _ => None,
    })
}

/// Cuts a stretch of time wherever `bucket_of` changes, which is at most once a `unit`. `None` past `most` buckets.
pub(super) fn buckets<T: PartialEq>(
    first: Timestamp,
    last: Timestamp,
    unit: Unit,
    most: usize,
    bucket_of: impl Fn(Timestamp) -> T,
) -> Option<Vec<Choice>> {
    // A week's format is walked by the day, and one that is cut short by still finer steps.
    const STEPS_A_BUCKET: usize = 40;
    let (mut buckets, mut from, mut previous) = (Vec::new(), Some(first), None);
    for _ in 0..most * STEPS_A_BUCKET {
        let Some(start) = from.filter(|start| *start <= last) else { return Some(buckets) };
        from = start_of_next(start, unit);
        let (end, bucket) = (from.map_or(last, |next| last.min(next - NANOSECOND)), Some(bucket_of(start)));
        match buckets.last_mut() {
            Some(Choice::During(_, until)) if bucket == previous => *until = end,
            _ => buckets.push(Choice::During(start, end)),
        }
        previous = bucket;
        if buckets.len() > most {
            break;
        }
    }
    None
}

fn start_of_next(time: Timestamp, unit: Unit) -> Option<Timestamp> {
    let now = Offset::UTC.to_datetime(time);
    let at = |hour, minute, second| now.date().at(hour, minute, second, 0);
    let (start, step): (DateTime, _) = match unit {
        Unit::Year => (now.first_of_year().start_of_day(), Span::new().years(1)),
        Unit::Month => (now.first_of_month().start_of_day(), Span::new().months(1)),
        Unit::Day => (now.start_of_day(), Span::new().days(1)),
        Unit::Hour => (at(now.hour(), 0, 0), Span::new().hours(1)),
        Unit::Minute => (at(now.hour(), now.minute(), 0), Span::new().minutes(1)),
        Unit::Second => (at(now.hour(), now.minute(), now.second()), Span::new().seconds(1)),
        _ => (now, Span::new().nanoseconds(1)),
    };
    Offset::UTC.to_timestamp(start.checked_add(step).ok()?).ok()
}
