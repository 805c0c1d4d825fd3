//! Chooses for each attribute the narrowest column that holds all of its values exactly.

use std::collections::BTreeMap;

use typestamp_core::item::{Item, Kind, Value};

/// Attributes past this many go, as one JSON object, into one more column.
const MAX_COLUMNS: usize = 500;
const MAX_DECIMAL_DIGITS: usize = 38;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Text,
    Binary,
    Boolean,
    Integer,
    Decimal {
        scale: usize,
    },
    /// Maps, lists, sets and mixed types, as plain JSON.
    Json,
}

#[derive(Clone, Copy)]
struct Seen {
    /// `None` when the values differ in type.
    kind: Option<Kind>,
    whole_digits: usize,
    scale: usize,
}

impl Seen {
    fn of(value: Value<'_>) -> Self {
        let digits = value.text().filter(|_| value.kind() == Kind::N).unwrap_or_default();
        let digits = digits.trim_start_matches(['-', '0']);
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        Self { kind: Some(value.kind()), whole_digits: whole.len(), scale: fraction.len() }
    }

    fn column(self) -> Column {
        match self.kind {
            Some(Kind::S) => Column::Text,
            Some(Kind::B) => Column::Binary,
            Some(Kind::Bool) => Column::Boolean,
            Some(Kind::N) if self.scale == 0 && self.whole_digits <= 18 => Column::Integer,
            Some(Kind::N) if self.whole_digits + self.scale <= MAX_DECIMAL_DIGITS => {
                Column::Decimal { scale: self.scale }
            }
            Some(Kind::N) => Column::Text,
            _ => Column::Json,
        }
    }
}

#[derive(Default)]
pub struct Columns {
    seen: BTreeMap<String, Seen>,
    overflows: bool,
}

impl Columns {
    pub fn add(&mut self, item: &Item<'_>) {
        for attribute in item.attributes().iter().filter(|attribute| attribute.value.kind() != Kind::Null) {
            let (new, has_room) = (Seen::of(attribute.value), self.seen.len() < MAX_COLUMNS);
            match self.seen.get_mut(&*attribute.name) {
                Some(seen) => {
                    let kind = seen.kind.filter(|_| seen.kind == new.kind);
                    *seen = Seen {
                        kind,
                        whole_digits: seen.whole_digits.max(new.whole_digits),
                        scale: seen.scale.max(new.scale),
                    };
                }
                None if has_room => drop(self.seen.insert(attribute.name.to_string(), new)),
                None => self.overflows = true,
            }
        }
    }

    pub fn named(&self) -> impl Iterator<Item = (&str, Column)> {
        self.seen.iter().map(|(name, seen)| (name.as_str(), seen.column()))
    }

    /// The name of the column for attributes that have none, if there are any.
    pub fn rest(&self) -> Option<String> {
        let mut names = std::iter::successors(Some("_rest".to_owned()), |name| Some(format!("_{name}")));
        names.find(|name| !self.has(name)).filter(|_| self.overflows)
    }

    pub fn has(&self, name: &str) -> bool {
        self.seen.contains_key(name)
    }
}

/// A canonical number times 10^scale.
pub fn unscaled(digits: &str, scale: usize) -> Option<i128> {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    format!("{whole}{fraction:0<scale$}").parse().ok()
}
