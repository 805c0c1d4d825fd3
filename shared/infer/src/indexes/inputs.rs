//! What a template could name, and the filters that are worth trying on each.

use std::collections::BTreeSet;

use typestamp_core::decide::classify;
use typestamp_core::item::{Item, Kind, Value};
use typestamp_core::rules::{Filter, Operand, Rules};
use typestamp_core::time::EpochUnit;

use crate::keys::captures::is_simple_name;
use crate::keys::tokens::Row;

/// More names than this are data.
const MAX_INPUTS: usize = 120;
const MAX_DEPTH: usize = 3;
/// The rows in which names are looked for.
const FIRST_ROWS: usize = 10;
const DATE_FORMATS: [&str; 10] = [
    "%Y-%m-%dT%H:%M:%S%.3fZ",
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y-%m-%d",
    "%Y-%m",
    "%Y",
    "%Y%m%d",
    "%Y%m",
    "%Y/%m/%d",
    "%s",
    "%s%3f",
];

/// A capture, an attribute or a path, with its value in each row.
pub struct Input<'r> {
    pub name: String,
    /// It is one of the table's keys, or a part of one, so it never changes.
    pub is_of_the_key: bool,
    pub is_text: bool,
    /// Of a capture: the attributes that repeat it. A key may be labelled after one of them.
    pub copies: Vec<String>,
    pub values: Vec<Option<Operand<'r>>>,
}

/// Top-level names and paths to the values that a key or a condition could use.
pub fn readable_names(rows: &[&Row<'_>]) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    rows.iter().take(FIRST_ROWS).for_each(|row| add_members(&mut names, "", &row.item, 0));
    names
}

fn add_members(names: &mut BTreeSet<String>, path: &str, members: &Item<'_>, depth: usize) {
    for member in members.attributes().iter().filter(|member| is_simple_name(&member.name.replace('-', "_"))) {
        add_value(names, format!("{path}{}", member.name), member.value, depth);
    }
}

fn add_value(names: &mut BTreeSet<String>, path: String, value: Value<'_>, depth: usize) {
    match value.kind() {
        _ if names.len() >= MAX_INPUTS || depth > MAX_DEPTH => {}
        Kind::M => value.map().iter().for_each(|map| add_members(names, &format!("{path}."), map, depth + 1)),
        Kind::L => value
            .members()
            .into_iter()
            .take(1)
            .for_each(|first| add_value(names, format!("{path}[0]"), first, depth + 1)),
        Kind::S | Kind::N | Kind::Bool => _ = names.insert(path),
        _ => {}
    }
}

/// `matching` has the type alone, with its `match`.
pub fn of_rows<'r>(
    rows: &[&'r Row<'r>],
    matching: &Rules,
    captures: &[String],
    is_usable: impl Fn(&str) -> bool,
) -> Vec<Input<'r>> {
    let classes: Vec<_> = rows.iter().map(|row| classify(matching, &row.item)).collect();
    let captured = captures.iter().map(|name| {
        let values = classes.iter().map(|class| class.captured(name).map(|text| Operand::untyped(text.to_owned())));
        Input { name: name.clone(), is_of_the_key: true, is_text: true, copies: Vec::new(), values: values.collect() }
    });
    let names = readable_names(rows).into_iter().filter(|name| is_usable(name) && !captures.contains(name));
    let stored = names.map(|name| Input {
        is_of_the_key: matching.table.is_key(&name),
        is_text: rows.iter().filter_map(|row| row.item.read(&name)).any(|value| value.kind() == Kind::S),
        values: rows.iter().map(|row| Operand::of(row.item.read(&name)?)).collect(),
        copies: Vec::new(),
        name,
    });
    let mut inputs = Vec::from_iter(captured);
    let captures = inputs.len();
    for mut input in stored {
        let repeats =
            |is_same: fn(&str, &str) -> bool| inputs[..captures].iter().any(|capture| input.repeats(capture, is_same));
        if !repeats(|one, other| one == other) {
            input.is_of_the_key |= repeats(|one, other| one.to_lowercase() == other.to_lowercase());
            inputs.push(input);
        } else if !input.is_text {
            // Filters for numbers and times need the attribute itself.
            inputs.push(Input { is_of_the_key: true, ..input });
        } else if let Some(capture) =
            inputs[..captures].iter_mut().find(|capture| input.repeats(capture, |one, other| one == other))
        {
            capture.copies.push(input.name);
        }
    }
    inputs
}

impl Input<'_> {
    /// Whether it is the capture's text wherever it is there, and that is on most rows.
    fn repeats(&self, capture: &Self, is_same: fn(&str, &str) -> bool) -> bool {
        let pairs = || {
            self.values.iter().zip(&capture.values).filter_map(|(own, captured)| own.as_ref().zip(captured.as_ref()))
        };
        2 * pairs().count() >= self.values.len() && pairs().all(|(own, captured)| is_same(&own.text, &captured.text))
    }

    pub fn filtered(&self, row: usize, filters: &[Filter]) -> Option<String> {
        let operand = filters.iter().try_fold(self.values[row].clone()?, |operand, filter| filter.apply(operand))?;
        Some(operand.text.into_owned())
    }

    /// The simplest first. `widths` are the lengths of what comes next in the key. `casing` is what a library does
    /// to every text, which lower-case values would not show.
    pub fn filters_to_try(&self, widths: &BTreeSet<usize>, casing: Option<&Filter>) -> Vec<Vec<Filter>> {
        let cased = |mut filters: Vec<Filter>| {
            filters.extend(casing.filter(|casing| self.is_text && !filters.contains(casing)).cloned());
            filters
        };
        let mut chains = vec![cased(Vec::new())];
        if self.is_text {
            let cases =
                [vec![Filter::Lower], vec![Filter::Upper], vec![Filter::Trim], vec![Filter::Trim, Filter::Lower]];
            chains.extend(cases.map(cased));
        }
        for unit in [EpochUnit::Seconds, EpochUnit::Milliseconds] {
            let date = |format: &str| Filter::Date(format.to_owned(), unit);
            if self.is_a_time(unit) {
                chains.extend(DATE_FORMATS.map(|format| vec![date(format)]));
                chains.extend([vec![date("%s"), Filter::Desc(10)], vec![date("%s%3f"), Filter::Desc(13)]]);
            }
        }
        for &width in widths {
            chains.extend([vec![Filter::Pad(width)], vec![Filter::Desc(width)]]);
            let starts = [
                vec![Filter::First(width)],
                vec![Filter::First(width), Filter::Lower],
                vec![Filter::First(width), Filter::Upper],
            ];
            chains.extend(starts.map(cased).into_iter().filter(|_| self.is_text));
        }
        chains.push(vec![Filter::Sortable]);
        chains
    }

    /// Whether its first value is a time from 1990 on, so that a count is not taken for one.
    fn is_a_time(&self, unit: EpochUnit) -> bool {
        let year = |row| self.filtered(row, &[Filter::Date("%Y".to_owned(), unit)]);
        let first = self.values.iter().position(Option::is_some);
        first.and_then(year).is_some_and(|year| year.as_str() >= "1990")
            && !(self.is_text && unit == EpochUnit::Milliseconds && !self.is_of_the_key)
    }
}
