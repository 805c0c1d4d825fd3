//! Values in their order.

use std::cmp::Ordering;
use std::ops::Bound;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use jiff::Timestamp;

use crate::item::{Decimal, Kind, Scalar};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Comparable {
    /// By its UTF-8 bytes, as DynamoDB sorts.
    Text(String),
    Number(Decimal),
    Bytes(Vec<u8>),
    Time(Timestamp),
    Boolean(bool),
}

pub(super) type Range<T> = (Bound<T>, Bound<T>);
pub(super) const EVERYTHING: Range<Comparable> = (Bound::Unbounded, Bound::Unbounded);

impl Comparable {
    pub fn of(kind: Kind, text: &str) -> Option<Self> {
        match kind {
            Kind::S => Some(Self::Text(text.to_owned())),
            Kind::N => Decimal::parse(text).map(Self::Number),
            Kind::B => BASE64.decode(text).ok().map(Self::Bytes),
            _ => text.parse().ok().map(Self::Boolean),
        }
    }

    pub fn scalar(&self) -> Scalar {
        let (kind, text) = match self {
            Self::Text(text) => (Kind::S, text.clone()),
            Self::Number(number) => (Kind::N, number.to_string()),
            Self::Bytes(bytes) => (Kind::B, BASE64.encode(bytes)),
            Self::Time(time) => (Kind::S, time.to_string()),
            Self::Boolean(truth) => (Kind::Bool, truth.to_string()),
        };
        Scalar { kind, text }
    }

    /// `None` for values of two kinds.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        (std::mem::discriminant(self) == std::mem::discriminant(other)).then(|| self.cmp(other))
    }

    pub fn starts_with(&self, start: &Self) -> bool {
        match (self, start) {
            (Self::Text(text), Self::Text(start)) => text.starts_with(start),
            (Self::Bytes(bytes), Self::Bytes(start)) => bytes.starts_with(start),
            _ => false,
        }
    }

    /// The least value above all that start with this one. `None` if there is none.
    pub fn successor(&self) -> Option<Self> {
        match self {
            Self::Text(text) => {
                let mut text = text.trim_end_matches(char::MAX).to_owned();
                let next = (text.pop()?..=char::MAX).nth(1)?;
                text.push(next);
                Some(Self::Text(text))
            }
            Self::Bytes(bytes) => {
                let last = bytes.iter().rposition(|byte| *byte < u8::MAX)?;
                Some(Self::Bytes([&bytes[..last], &[bytes[last] + 1]].concat()))
            }
            _ => None,
        }
    }

    /// The upper end of all that starts with it.
    pub fn end_of_all_from(&self) -> Bound<Self> {
        self.successor().map_or(Bound::Unbounded, Bound::Excluded)
    }

    pub fn all_that_start_so(self) -> Range<Self> {
        let end = self.end_of_all_from();
        (Bound::Included(self), end)
    }

    /// Its start, if it is longer than a key may be.
    pub fn cut_to(&self, bytes: usize) -> Option<Self> {
        match self {
            Self::Text(text) if text.len() > bytes => {
                Some(Self::Text(text[..text.floor_char_boundary(bytes)].to_owned()))
            }
            Self::Bytes(all) if all.len() > bytes => Some(Self::Bytes(all[..bytes].to_vec())),
            _ => None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.cut_to(0).is_none() && matches!(self, Self::Text(_) | Self::Bytes(_))
    }
}

pub(super) fn value_of<T>(bound: &Bound<T>) -> Option<&T> {
    match bound {
        Bound::Included(value) | Bound::Excluded(value) => Some(value),
        Bound::Unbounded => None,
    }
}

/// Sorts the lower ends of ranges.
pub(super) fn as_start(low: &Bound<Comparable>) -> (Option<&Comparable>, bool) {
    (value_of(low), matches!(low, Bound::Excluded(_)))
}

/// Sorts their upper ends.
pub(super) fn as_end(high: &Bound<Comparable>) -> (bool, Option<&Comparable>, bool) {
    (*high == Bound::Unbounded, value_of(high), matches!(high, Bound::Included(_)))
}

pub(super) fn intersection(one: Range<Comparable>, other: Range<Comparable>) -> Range<Comparable> {
    let low = if as_start(&one.0) >= as_start(&other.0) { one.0 } else { other.0 };
    (low, if as_end(&one.1) <= as_end(&other.1) { one.1 } else { other.1 })
}
