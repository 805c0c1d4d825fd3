//! A query's `where`. It tests what values mean to the index's keys: `Ann` is `ann` under `lower`, and a date is an instant.

use std::cmp::Ordering;
use std::ops::Bound;

use jiff::Timestamp;

use super::QueryError;
use super::comparable::{Comparable, Range};
use super::filters::{date_of, means_the_same, normalisers, reads_a_number};
use super::layout::{KeyLayout, Layout};
use crate::decide::Class;
use crate::item::{Item, Kind, Scalar, Value};
use crate::rules::{Filter, Operand, TypeRule};
use crate::time::EpochUnit;

const OPERATORS: &str = "one_of, lt, le, gt, ge and begins_with";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Domain {
    AsStored,
    Number,
    Time(EpochUnit),
}

/// How the keys read one input.
#[derive(Debug)]
pub(super) struct Reading {
    pub normalisers: Vec<Filter>,
    pub domain: Domain,
    default: Option<String>,
    pub is_capture: bool,
    /// The only kind that can be in the index, where the keys copy it.
    copied_as: Option<Kind>,
}

impl Reading {
    /// A partition must be found by its value, so where one is built from this input, the partitions alone decide.
    pub fn of(name: &str, entity: &TypeRule, layouts: &[Layout<'_>]) -> Self {
        let uses = |in_partitions: bool| {
            let keys = layouts.iter().flat_map(|layout| if in_partitions { layout.partition() } else { layout.sort() });
            let of_key = |key: &KeyLayout<'_>| {
                Vec::from_iter(
                    key.inputs()
                        .filter(|(input, _)| *input == name)
                        .map(|(_, filters)| (filters.to_vec(), key.built_as)),
                )
            };
            Vec::from_iter(keys.flat_map(of_key))
        };
        let (in_partitions, in_sort_keys) = (uses(true), uses(false));
        let deciding = if in_partitions.is_empty() { &in_sort_keys } else { &in_partitions };
        let all = || in_partitions.iter().chain(&in_sort_keys).map(|(filters, _)| filters);
        let spellings =
            |uses: &[(Vec<Filter>, _)]| Vec::from_iter(uses.iter().map(|(filters, _)| normalisers(filters)));
        let (of_deciding, of_sort_keys) = (spellings(deciding), spellings(&in_sort_keys));
        let common = of_deciding.first().filter(|first| of_deciding.iter().all(|each| each == *first));
        // `lower` and `upper` take the same values for equal. The sort key's own lets a bound narrow it.
        let of_sort_key = of_sort_keys.first().filter(|own| common.is_some_and(|common| means_the_same(own, common)));
        let copies = layouts.iter().map(|layout| {
            layout.keys.iter().filter(|key| key.inputs().any(|(input, _)| input == name)).find_map(|key| key.copied_as)
        });
        let copied_as = copies.reduce(|one, other| one.filter(|_| one == other)).flatten();
        let is_a_number = |(filters, kind): &(Vec<Filter>, _)| {
            reads_a_number(filters) || (filters.is_empty() && *kind == Some(Kind::N))
        };
        let domain = match all().find_map(|filters| date_of(filters)) {
            Some((_, unit)) if in_partitions.iter().all(|(filters, _)| date_of(filters).is_some()) => {
                Domain::Time(unit)
            }
            _ if !deciding.is_empty() && deciding.iter().all(is_a_number) => Domain::Number,
            _ => Domain::AsStored,
        };
        Self {
            copied_as,
            normalisers: of_sort_key.or(common).cloned().unwrap_or_default(),
            domain,
            default: all()
                .flatten()
                .find_map(|filter| if let Filter::Default(text) = filter { Some(text.clone()) } else { None }),
            is_capture: entity.captures(name),
        }
    }

    pub fn is_as_stored(&self) -> bool {
        self.normalisers.is_empty() && self.domain == Domain::AsStored
    }

    /// `kind` is `None` for a capture or a default.
    fn spelled(&self, kind: Option<Kind>, text: &str) -> Option<Comparable> {
        match kind {
            None | Some(Kind::S) => {
                let normalised = self
                    .normalisers
                    .iter()
                    .try_fold(Operand::untyped(text), |operand, filter| filter.apply(operand))?;
                Some(Comparable::Text(normalised.text.into_owned()))
            }
            Some(kind) => Comparable::of(kind, text),
        }
    }

    fn meaning(&self, kind: Option<Kind>, text: &str) -> Option<Comparable> {
        let spelled = self.spelled(kind, text)?;
        match self.domain {
            Domain::AsStored => Some(spelled),
            Domain::Number => Comparable::of(Kind::N, &spelled.scalar().text),
            Domain::Time(unit) => Operand::of_kind(&spelled.scalar().text, kind).time(unit).map(Comparable::Time),
        }
    }
}

/// One value that an input may have.
#[derive(Debug, Clone)]
pub(super) struct Wanted {
    /// What goes through a key's filters.
    pub given: Scalar,
    pub meaning: Comparable,
}

/// All that `where` asks of one name.
#[derive(Debug)]
pub(super) struct InputTest {
    pub name: String,
    pub reading: Reading,
    pub one_of: Option<Vec<Wanted>>,
    pub range: Range<Comparable>,
    pub start: Option<Comparable>,
    /// Whether an item without it passes, by its key's `default`.
    pub accepts_absent: bool,
}

impl InputTest {
    pub fn new(name: &str, asked: Value<'_>, reading: Reading) -> Result<Self, QueryError> {
        let range = (Bound::Unbounded, Bound::Unbounded);
        let mut test = Self { name: name.to_owned(), reading, one_of: None, range, start: None, accepts_absent: false };
        match asked.map() {
            None => test.set_values(vec![asked])?,
            Some(operators) if operators.attributes().is_empty() => {
                return Err(test.mistake(format!("has no test; give a value, or {OPERATORS}")));
            }
            Some(operators) => operators.attributes().iter().try_for_each(|each| test.set(&each.name, each.value))?,
        }
        test.accepts_absent |= test.reading.default.as_ref().is_some_and(|default| test.passes(None, default));
        let possible = test.one_of.take().map(|values| {
            Vec::from_iter(
                values
                    .into_iter()
                    .filter(|value| test.is_within(Some(value.given.kind), &value.given.text, &value.meaning)),
            )
        });
        Ok(Self { one_of: possible, ..test })
    }

    fn mistake(&self, problem: impl std::fmt::Display) -> QueryError {
        QueryError::new(format!("`{}` in `where` {problem}", self.name))
    }

    fn set(&mut self, operator: &str, value: Value<'_>) -> Result<(), QueryError> {
        match operator {
            "one_of" if matches!(value.kind(), Kind::L | Kind::Ss | Kind::Ns | Kind::Bs) => {
                self.set_values(value.members())?
            }
            "one_of" => return Err(self.mistake("needs a list for one_of")),
            "begins_with" | "beginsWith" => {
                let given = Scalar::of(value).filter(|given| matches!(given.kind, Kind::S | Kind::B));
                given.iter().try_for_each(|given| self.require_the_copys_kind(given))?;
                let start = given.and_then(|given| self.reading.spelled(Some(given.kind), &given.text));
                self.start = Some(start.ok_or_else(|| self.mistake("needs text or binary for begins_with"))?);
            }
            "gt" | "ge" | "lt" | "le" => {
                let given = self.scalar(value)?;
                // The usual way to write "no end" lies just past the last instant that a key can hold.
                let is_for_ever =
                    matches!(self.reading.domain, Domain::Time(_)) && given.text.starts_with("9999-12-31");
                let limit = if is_for_ever { Comparable::Time(Timestamp::MAX) } else { self.wanted(&given)?.meaning };
                let end = if operator.starts_with('g') { &mut self.range.0 } else { &mut self.range.1 };
                let limit = if operator.ends_with('e') { Bound::Included(limit) } else { Bound::Excluded(limit) };
                if std::mem::replace(end, limit) != Bound::Unbounded {
                    return Err(self.mistake("has two bounds on one side; keep one"));
                }
            }
            other => {
                return Err(self.mistake(format!(
                    "has the unknown test `{other}`; the tests are {OPERATORS}. Name a path with dots"
                )));
            }
        }
        Ok(())
    }

    fn scalar(&self, value: Value<'_>) -> Result<Scalar, QueryError> {
        Scalar::of(value)
            .ok_or_else(|| self.mistake("needs a string, number, boolean or binary; for several, give one_of"))
    }

    fn set_values(&mut self, values: Vec<Value<'_>>) -> Result<(), QueryError> {
        let mut wanted = Vec::new();
        for value in values {
            let mut given = self.scalar(value)?;
            // A capture is text, whatever it spells.
            if self.reading.is_capture && given.kind != Kind::B && self.reading.domain == Domain::AsStored {
                given.kind = Kind::S;
            }
            match self.wanted(&given) {
                Err(_) if self.reading.default.as_ref() == Some(&given.text) => self.accepts_absent = true,
                found => wanted.push(found?),
            }
        }
        wanted.sort_by(|one, other| one.meaning.cmp(&other.meaning));
        wanted.dedup_by(|one, other| one.meaning == other.meaning);
        self.one_of = Some(wanted);
        Ok(())
    }

    fn require_the_copys_kind(&self, given: &Scalar) -> Result<(), QueryError> {
        match self.reading.copied_as.filter(|kind| *kind != given.kind && self.reading.domain == Domain::AsStored) {
            Some(kind) => {
                Err(self.mistake(format!("is of type {}, and its key of type {}", given.kind.tag(), kind.tag())))
            }
            None => Ok(()),
        }
    }

    fn wanted(&self, given: &Scalar) -> Result<Wanted, QueryError> {
        self.require_the_copys_kind(given)?;
        let kind = Some(given.kind).filter(|kind| !self.reading.is_capture || *kind != Kind::S);
        let meaning = self.reading.meaning(kind, &given.text).ok_or_else(|| match self.reading.domain {
            Domain::Time(EpochUnit::Seconds) => self.mistake("is no time; give ISO 8601 text, or epoch seconds"),
            Domain::Time(EpochUnit::Milliseconds) => {
                self.mistake("is no time; give ISO 8601 text, or epoch milliseconds")
            }
            _ => self.mistake("is no number, and its key is built from one"),
        })?;
        Ok(Wanted {
            given: if self.reading.domain == Domain::Number { meaning.scalar() } else { given.clone() },
            meaning,
        })
    }

    pub fn holds(&self, item: &Item<'_>, class: &Class<'_, '_>) -> bool {
        match (class.captured(&self.name), item.read(&self.name)) {
            (Some(captured), _) => self.passes(None, captured),
            (None, Some(stored)) => {
                Scalar::of(stored).is_some_and(|stored| self.passes(Some(stored.kind), &stored.text))
            }
            (None, None) => self.accepts_absent,
        }
    }

    /// `kind` is `None` for a capture or a default.
    pub fn passes(&self, kind: Option<Kind>, text: &str) -> bool {
        let Some(meaning) = self.reading.meaning(kind, text) else { return false };
        let is_among = |values: &Vec<Wanted>| match kind {
            Some(_) => values.binary_search_by(|value| value.meaning.cmp(&meaning)).is_ok(),
            None => values.iter().any(|value| compare(kind, &meaning, &value.meaning) == Some(Ordering::Equal)),
        };
        self.one_of.as_ref().is_none_or(is_among) && self.is_within(kind, text, &meaning)
    }

    fn is_within(&self, kind: Option<Kind>, text: &str, meaning: &Comparable) -> bool {
        let kind = kind.filter(|kind| !self.reading.is_capture || *kind != Kind::S);
        let is_inside = |bound: &Bound<Comparable>, side: Ordering| match bound {
            Bound::Unbounded => true,
            Bound::Included(limit) => compare(kind, meaning, limit).is_some_and(|order| order != side.reverse()),
            Bound::Excluded(limit) => compare(kind, meaning, limit) == Some(side),
        };
        let starts_so =
            |start: &Comparable| self.reading.spelled(kind, text).is_some_and(|spelled| spelled.starts_with(start));
        is_inside(&self.range.0, Ordering::Greater)
            && is_inside(&self.range.1, Ordering::Less)
            && self.start.as_ref().is_none_or(starts_so)
    }
}

/// Text without a kind is read as whatever it is compared with.
fn compare(kind: Option<Kind>, value: &Comparable, wanted: &Comparable) -> Option<Ordering> {
    match (kind, value, wanted) {
        (None, Comparable::Text(text), Comparable::Number(_) | Comparable::Boolean(_)) => {
            Comparable::of(wanted.scalar().kind, text)?.compare(wanted)
        }
        _ => value.compare(wanted),
    }
}
