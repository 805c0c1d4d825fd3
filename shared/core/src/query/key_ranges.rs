//! From a range of an input to the ranges of the key that is built from it. They may be too wide, and never too narrow.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use jiff::civil::date;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::choices::{Choice, instants};
use super::comparable::{Comparable, EVERYTHING, Range, as_end, intersection, value_of};
use super::conditions::{Domain, Reading};
use super::filters::{date_of, is_descending, normalisers, reads_a_number, shaping};
use super::layout::{Piece, filters_of};
use crate::item::{Decimal, Kind};
use crate::rules::{Field, Filter};
use crate::time::EpochUnit;

/// One input's place in a key.
pub(super) struct Place<'p> {
    /// `None` for a copy.
    pub built_as: Option<Kind>,
    /// The key's text before it.
    pub prefix: &'p str,
    pub field: Option<&'p Field>,
    pub next: Option<&'p Piece<'p>>,
}

/// What a bound of the input gives in a key, and whether that text itself is left out.
type Limit = Option<(String, bool)>;

impl Place<'_> {
    /// For an input of which nothing is known.
    pub fn whole(&self) -> Range<Comparable> {
        if self.built_as == Some(Kind::S) { self.key("").all_that_start_so() } else { EVERYTHING }
    }

    /// An absent input has the key of its default, which may be in no order with the others.
    pub fn of_absent(&self) -> Range<Comparable> {
        let default = Choice::Absent.text(self.field, Kind::S).filter(|_| self.built_as == Some(Kind::S));
        default.map_or_else(|| self.whole(), |text| (Included(self.key(&text)), self.end_of(&text)))
    }

    fn key(&self, text: &str) -> Comparable {
        Comparable::Text([self.prefix, text].concat())
    }

    /// The upper end of the keys that have this text here.
    fn end_of(&self, text: &str) -> Bound<Comparable> {
        match self.next {
            None => Included(self.key(text)),
            Some(Piece::Text(following)) => self.key(&[text, following].concat()).end_of_all_from(),
            Some(_) => self.key(text).end_of_all_from(),
        }
    }

    pub fn ranges(
        &self,
        reading: &Reading,
        range: &Range<Comparable>,
        start: Option<&Comparable>,
    ) -> Vec<Range<Comparable>> {
        let (filters, ends) = (filters_of(self.field), || value_of(&range.0).into_iter().chain(value_of(&range.1)));
        let is_as_stored = shaping(filters).is_empty() && normalisers(filters) == reading.normalisers;
        let is_whole_number = self.built_as == Some(Kind::N) && self.prefix.is_empty() && self.next.is_none();
        let narrowed = match (self.built_as, reading.domain) {
            (None | Some(Kind::S), Domain::Time(unit)) if is_as_stored => self.of_stored_times(range, unit),
            (None, Domain::AsStored) if is_as_stored && ends().all(|end| end.scalar().kind.is_key_type()) => Some(
                vec![intersection(range.clone(), start.cloned().map_or(EVERYTHING, Comparable::all_that_start_so))],
            ),
            (None, _) => None,
            (Some(Kind::N), _) if !is_whole_number => None,
            (Some(Kind::N), _) if filters.is_empty() => {
                ends().all(|end| matches!(end, Comparable::Number(_))).then(|| vec![range.clone()])
            }
            (Some(kind), domain) if is_descending(filters).is_some() => self.of_even_width(range, kind, domain),
            (Some(Kind::S), Domain::AsStored) if normalisers(filters) == reading.normalisers => {
                self.of_text(range, start)
            }
            _ => None,
        };
        let ranges = narrowed.unwrap_or_else(|| vec![EVERYTHING]);
        ranges.into_iter().map(|range| intersection(range, self.whole())).collect()
    }

    fn of_text(&self, (low, high): &Range<Comparable>, start: Option<&Comparable>) -> Option<Vec<Range<Comparable>>> {
        let letters = match shaping(filters_of(self.field)) {
            [] => usize::MAX,
            [Filter::First(letters)] => *letters,
            _ => return None,
        };
        let text = |value: &Comparable| {
            if let Comparable::Text(text) = value { Some(String::from_iter(text.chars().take(letters))) } else { None }
        };
        let is_exact = self.next.is_none() && letters == usize::MAX;
        let low = match (low, value_of(low).and_then(text)) {
            (Excluded(_), Some(text)) if is_exact => Excluded(self.key(&text)),
            (_, text) => text.map_or(Unbounded, |text| Included(self.key(&text))),
        };
        let high = value_of(high).and_then(text).map_or(Unbounded, |text| {
            let own = if matches!(high, Excluded(_)) && letters == usize::MAX {
                Excluded(self.key(&text))
            } else {
                self.end_of(&text)
            };
            // `a` is below `a!`, and yet `a#1` is above it. So each shorter value has its say.
            let shorter = text.char_indices().take(1_024).map(|(at, _)| self.end_of(&text[..at]));
            shorter.chain([own]).max_by(|one, other| as_end(one).cmp(&as_end(other))).unwrap_or(Unbounded)
        });
        let starting = start.and_then(text).map_or(EVERYTHING, |start| self.key(&start).all_that_start_so());
        Some(vec![intersection((low, high), starting)])
    }

    fn of_even_width(&self, range: &Range<Comparable>, kind: Kind, domain: Domain) -> Option<Vec<Range<Comparable>>> {
        let filters = filters_of(self.field);
        let [mut low, mut high] = match domain {
            Domain::Time(_) if date_of(filters).is_some() => {
                instants(range).map(|time| Some((Choice::During(time?, time?).text(self.field, kind)?, false)))
            }
            Domain::AsStored | Domain::Number if reads_a_number(filters) => match self.of_numbers(range, kind) {
                Some(limits) => limits,
                None => return Some(Vec::new()),
            },
            _ => return None,
        };
        if is_descending(filters)? {
            std::mem::swap(&mut low, &mut high);
        }
        if kind == Kind::N {
            let number =
                |limit: Limit| limit.and_then(|(text, _)| Comparable::of(Kind::N, &text)).map_or(Unbounded, Included);
            return Some(vec![(number(low), number(high))]);
        }
        let low = low.and_then(
            |(text, is_left_out)| if is_left_out { self.key(&text).successor() } else { Some(self.key(&text)) },
        );
        let high = high.map_or(
            Unbounded,
            |(text, is_left_out)| if is_left_out { Excluded(self.key(&text)) } else { self.end_of(&text) },
        );
        Some(vec![(low.map_or(Unbounded, Included), high)])
    }

    /// `None` if no number in the range fits the filter.
    fn of_numbers(&self, (low, high): &Range<Comparable>, kind: Kind) -> Option<[Limit; 2]> {
        let number = |bound: &Bound<Comparable>| {
            if let Some(Comparable::Number(number)) = value_of(bound) { Some(number.clone()) } else { None }
        };
        let text = |number: Decimal| Choice::of(Comparable::Number(number).scalar())?.text(self.field, kind);
        let shaping = shaping(filters_of(self.field));
        if let [Filter::Sortable, later @ ..] = shaping {
            return Some(
                [low, high]
                    .map(|bound| Some((text(number(bound)?)?, later.is_empty() && matches!(bound, Excluded(_))))),
            );
        }
        // `pad` and `desc` take whole numbers from 0.
        let (zero, one) = (Decimal::parse("0")?, Decimal::parse("1")?);
        let whole_part = |number: &Decimal| Decimal::parse(number.to_string().split('.').next()?);
        let lowest = number(low).filter(|low| *low >= zero).and_then(|number| {
            let whole = whole_part(&number)?;
            if whole == number && matches!(low, Included(_)) {
                Some(whole)
            } else {
                whole.checked_add(&one).or(Some(whole))
            }
        });
        let highest = number(high).and_then(|number| {
            let whole = whole_part(&number)?;
            if (whole == number && matches!(high, Excluded(_))) || whole > number {
                whole.checked_add(&one.negated()).or(Some(whole))
            } else {
                Some(whole)
            }
        });
        let lowest = match lowest {
            Some(lowest) => Some((text(lowest)?, false)),
            None => None,
        };
        highest
            .as_ref()
            .is_none_or(|highest| *highest >= zero)
            .then(|| [lowest, highest.and_then(text).map(|text| (text, false))])
    }

    /// A time that is in a key just as it was stored can be spelled in three ways, and in any time zone.
    fn of_stored_times(&self, range: &Range<Comparable>, unit: EpochUnit) -> Option<Vec<Range<Comparable>>> {
        const MAX_SPELLINGS: usize = 11;
        const WIDEST_OFFSET: SignedDuration = SignedDuration::from_hours(26);
        let [Some(first), Some(last)] = instants(range) else { return None };
        let days = [first.checked_sub(WIDEST_OFFSET).ok()?, last.checked_add(WIDEST_OFFSET).ok()?];
        let epoch = |time: Timestamp| if unit == EpochUnit::Seconds { time.as_second() } else { time.as_millisecond() };
        let [first_day, last_day] = days.map(|day| Offset::UTC.to_datetime(day).date());
        let mut spellings = vec![[first, last].map(|time| epoch(time).to_string())];
        // The two spellings of a date take turns, year by year.
        for year in first_day.year()..=last_day.year() {
            let days = [first_day.max(date(year, 1, 1)), last_day.min(date(year, 12, 31))];
            spellings.extend(["%Y-%m-%d", "%Y%m%d"].map(|format| days.map(|day| day.strftime(format).to_string())));
        }
        let is_in_order = |[low, high]: &[String; 2]| low.len() == high.len() && !low.starts_with('-');
        let as_range = |[low, high]: &[String; 2]| (Included(self.key(low)), self.key(high).end_of_all_from());
        // A copy may be a number, which no range of text finds.
        (self.built_as.is_some() && spellings.len() <= MAX_SPELLINGS && spellings.iter().all(is_in_order))
            .then(|| spellings.iter().map(as_range).collect())
    }
}
