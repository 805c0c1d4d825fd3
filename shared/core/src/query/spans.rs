//! The stretches of an index that can hold an item which meets `where`. Each is one Query.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::RangeBounds as _;

use super::choices::{Choice, listed};
use super::comparable::{Comparable, EVERYTHING, Range, as_end, as_start, intersection, value_of};
use super::conditions::{Domain, InputTest};
use super::filters::{date_of, normalisers, reads_a_number};
use super::key_ranges::Place;
use super::layout::{Layout, Piece, filters_of};
use super::partitions::Chosen;
use crate::item::Kind;
use crate::rules::TypeRule;

/// A longer bound is cut, with room for its last letter to grow.
const MAX_BOUND_BYTES: usize = 1_020;
const MAX_SORT_KEY_BYTES: usize = 1_024;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Span {
    pub partition: Vec<Comparable>,
    /// The first attributes of the sort key.
    pub equal: Vec<Comparable>,
    /// Of the next one.
    pub range: Range<Comparable>,
}

impl Span {
    /// With bounds that DynamoDB takes. `None` if no key lies in it.
    pub fn checked(self) -> Option<Self> {
        let cut = |value: &Comparable| value.cut_to(MAX_SORT_KEY_BYTES).and_then(|_| value.cut_to(MAX_BOUND_BYTES));
        let (low, high) = self.range;
        let low = value_of(&low).and_then(cut).map_or(low, Included);
        let low = if value_of(&low).is_some_and(Comparable::is_empty) { Unbounded } else { low };
        let high = value_of(&high).and_then(cut).map_or(high, |start| start.end_of_all_from());
        let is_empty = match (&low, &high) {
            (_, Included(high) | Excluded(high)) if high.is_empty() => true,
            (Included(low), Included(high)) => low.compare(high).is_none_or(|order| order.is_gt()),
            (Included(low) | Excluded(low), Included(high) | Excluded(high)) => {
                low.compare(high).is_none_or(|order| order.is_ge())
            }
            _ => false,
        };
        let is_legal = |value: &Comparable| !value.is_empty() && value.cut_to(MAX_SORT_KEY_BYTES).is_none();
        (!is_empty && self.equal.iter().all(is_legal)).then_some(Self { range: (low, high), ..self })
    }

    /// `position` has every attribute of the sort key.
    pub fn contains(&self, position: &[Comparable]) -> bool {
        position.starts_with(&self.equal) && position.get(self.equal.len()).is_none_or(|next| self.range.contains(next))
    }

    /// The same keys, told by fewer equal attributes. It may gain others.
    fn widened_to(mut self, equal: usize) -> Self {
        if let Some(next) = self.equal.drain(equal..).next() {
            self.range = (Included(next.clone()), Included(next));
        }
        self
    }

    /// What is left of it behind a position. A Query has only one range, so a sort key of several attributes needs several.
    pub fn behind(&self, position: &[Comparable], takes_ties: bool, is_reversed: bool) -> Vec<Self> {
        let fixed = self.equal.len();
        let order = self.equal[..].cmp(&position[..fixed]);
        if order.is_ne() || fixed == position.len() {
            let is_behind = if order.is_eq() { takes_ties } else { order.is_gt() != is_reversed };
            return Vec::from_iter(is_behind.then(|| self.clone()));
        }
        let depths = (fixed..position.len()).filter(|depth| *depth == fixed || self.range.contains(&position[fixed]));
        let from = |depth: usize| {
            let value = position[depth].clone();
            let bound = if takes_ties && depth + 1 == position.len() { Included(value) } else { Excluded(value) };
            let behind = if is_reversed { (Unbounded, bound) } else { (bound, Unbounded) };
            let own = if depth == fixed { self.range.clone() } else { EVERYTHING };
            Self {
                partition: self.partition.clone(),
                equal: position[..depth].to_vec(),
                range: intersection(own, behind),
            }
            .checked()
        };
        depths.filter_map(from).collect()
    }
}

/// Sorted, and with no key in two of them.
pub(super) fn merged(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by(|one, other| one.partition.cmp(&other.partition));
    let mut merged: Vec<Span> = Vec::new();
    for of_partition in spans.chunk_by(|one, next| one.partition == next.partition) {
        let equal = of_partition.iter().map(|span| span.equal.len()).min().unwrap_or_default();
        let mut spans = Vec::from_iter(of_partition.iter().map(|span| span.clone().widened_to(equal)));
        spans.sort_by(|one, other| (&one.equal, as_start(&one.range.0)).cmp(&(&other.equal, as_start(&other.range.0))));
        for span in spans {
            let meets = |last: &&mut Span| {
                let (end, start) = (value_of(&last.range.1), value_of(&span.range.0));
                (&last.partition, &last.equal) == (&span.partition, &span.equal)
                    && end.zip(start).is_none_or(|(end, start)| start <= end)
            };
            match merged.last_mut().filter(meets) {
                Some(last) if as_end(&last.range.1) < as_end(&span.range.1) => last.range.1 = span.range.1,
                Some(_) => {}
                None => merged.push(span),
            }
        }
    }
    merged
}

/// Walks the sort key from the left, for as long as `where` tells its text.
pub(super) struct Narrowing<'n, 'r> {
    pub entity: &'n TypeRule,
    pub layout: &'n Layout<'r>,
    pub tests: &'n [InputTest],
    pub partition: &'n [Comparable],
    pub chosen: &'n Chosen<'r>,
}

impl Narrowing<'_, '_> {
    /// It branches into about `most` spans at most.
    pub fn spans(&self, most: usize) -> Vec<Span> {
        self.from(Vec::new(), String::new(), 0, most).into_iter().filter_map(Span::checked).collect()
    }

    fn span(&self, equal: &[Comparable], range: Range<Comparable>) -> Span {
        Span { partition: self.partition.to_vec(), equal: equal.to_vec(), range }
    }

    fn from(&self, equal: Vec<Comparable>, prefix: String, at: usize, most: usize) -> Vec<Span> {
        let Some(key) = self.layout.sort().get(equal.len()) else { return vec![self.span(&equal, EVERYTHING)] };
        let next_key = |value: Option<Comparable>, most| {
            value.map_or_else(Vec::new, |value| self.from([&equal[..], &[value]].concat(), String::new(), 0, most))
        };
        let mut place = Place { built_as: key.built_as, prefix: &prefix, field: None, next: key.pieces.get(at + 1) };
        let name = match key.pieces.get(at) {
            None => return next_key(key.built_as.and_then(|kind| Comparable::of(kind, &prefix)), most),
            Some(Piece::Text(text)) => return self.from(equal.clone(), prefix.clone() + text, at + 1, most),
            Some(Piece::Unknown) => return vec![self.span(&equal, place.whole())],
            Some(Piece::Input(name, field)) => {
                place.field = *field;
                *name
            }
        };
        let test = self.tests.iter().find(|test| test.name == name);
        let within = |range: &Range<Comparable>, start| {
            let Some(test) = test else { return vec![self.span(&equal, place.whole())] };
            let ranges = place.ranges(&test.reading, range, start);
            let of_absent = test.accepts_absent.then(|| place.of_absent());
            Vec::from_iter(ranges.into_iter().chain(of_absent).map(|range| self.span(&equal, range)))
        };
        let choices = self
            .chosen
            .get(name)
            .map(|chosen| vec![chosen.clone()])
            .or_else(|| listed(name, test, self.layout, self.entity.captures(name)));
        // A partition by first letters, or by a case's values, tells less than `where` does.
        let is_told_more =
            test.is_some_and(|test| test.one_of.is_none() && !matches!(test.reading.domain, Domain::Time(_)));
        let Some(choices) = choices.filter(|choices| choices.len() <= most && !is_told_more) else {
            return within(test.map_or(&EVERYTHING, |test| &test.range), test.and_then(|test| test.start.as_ref()));
        };
        let most = most / choices.len().max(1);
        let of_choice = |choice: &Choice| match (choice, key.built_as) {
            (Choice::During(first, last), _) => {
                within(&(Included(Comparable::Time(*first)), Included(Comparable::Time(*last))), None)
            }
            (Choice::Value(wanted), _) if !test.is_none_or(|test| gives_one_text(test, &place)) => {
                within(&(Included(wanted.meaning.clone()), Included(wanted.meaning.clone())), None)
            }
            (Choice::Value(wanted), None) => next_key(
                Comparable::of(wanted.given.kind, &wanted.given.text).filter(|_| wanted.given.kind.is_key_type()),
                most,
            ),
            (_, None) => Vec::new(),
            (_, Some(kind)) => choice
                .text(place.field, kind)
                .map_or_else(Vec::new, |text| self.from(equal.clone(), prefix.clone() + &text, at + 1, most)),
        };
        choices.iter().flat_map(of_choice).collect()
    }
}

/// Whether all values that mean the same to `where` give the same text in this place.
fn gives_one_text(test: &InputTest, place: &Place<'_>) -> bool {
    let filters = filters_of(place.field);
    match test.reading.domain {
        Domain::AsStored => test.reading.normalisers.is_empty() || test.reading.normalisers == normalisers(filters),
        Domain::Number => reads_a_number(filters) || (filters.is_empty() && place.built_as == Some(Kind::N)),
        Domain::Time(_) => date_of(filters).is_some(),
    }
}
