//! Which attributes hold types. The draft will write to them, so each needs strong evidence: a stamp in one of the
//! application's own attributes, such as the `type` of a booking, would invent data.

use std::collections::{BTreeMap, BTreeSet};

use typestamp_core::decide::stored_name;

use super::keys::pattern::{KeyPart, Shape};
use super::keys::tokens::{Row, holders};
use super::library::PYNAMO_CLASS;
use super::naming::name_for;
use crate::names::{LIKELY_NAMES, SURE_NAMES, is_named_like_a_type, is_named_like_an_index_key, is_short_for, plain};

pub const MAX_TYPES: usize = 300;

pub fn value(row: &Row<'_>, attribute: &str) -> Option<String> {
    stored_name(row.get(attribute)?).map(Into::into)
}

/// By row, the position of its shape.
pub fn shape_of_each(rows: &[Row<'_>], shapes: &[Shape]) -> Vec<Option<usize>> {
    let mut shape_of = vec![None; rows.len()];
    for (position, shape) in shapes.iter().enumerate() {
        shape.rows.iter().for_each(|&row| shape_of[row] = Some(position));
    }
    shape_of
}

#[derive(Default)]
pub struct TypeAttributes {
    /// In the order in which they decide.
    pub deciding: Vec<String>,
    /// These hold types too, on items that have a deciding one.
    pub redundant: Vec<String>,
    /// These only sound like one.
    pub decoys: Vec<String>,
}

/// `of_libraries` are taken on trust.
pub fn find(rows: &[Row<'_>], shapes: &[Shape], keys: &[String], of_libraries: Vec<String>) -> TypeAttributes {
    let (by_name, shape_of) = (holders(rows), shape_of_each(rows, shapes));
    let mut found = TypeAttributes { deciding: of_libraries, ..TypeAttributes::default() };
    let is_open = |name: &str| {
        !keys.iter().chain(&found.deciding).any(|taken| taken == name) && !is_named_like_an_index_key(name)
    };
    let mut candidates = Vec::new();
    for (&name, holders) in by_name.iter().filter(|(name, _)| is_open(name)) {
        match Evidence::of(rows, shapes, &shape_of, name, holders).and_then(|seen| seen.rank(name)) {
            Some(rank) => candidates.push((rank, holders.len(), name)),
            None if is_named_like_a_type(name) => found.decoys.push(name.to_owned()),
            None => {}
        }
    }
    candidates.sort_unstable_by(|one, other| other.cmp(one));
    for (rank, _, name) in candidates {
        let is_typed = |&&row: &&usize| found.deciding.iter().any(|earlier| rows[row].get(earlier).is_some());
        if 2 * by_name[name].iter().filter(is_typed).count() < by_name[name].len() {
            found.deciding.push(name.to_owned());
        } else if rank > Rank::Unnamed {
            found.redundant.push(name.to_owned());
        }
    }
    found
}

/// How much its name says for it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Unnamed,
    Likely,
    Sure,
}

/// How an attribute's values lie across the shapes. Shares are from 0 to 1.
struct Evidence {
    is_on_every_row: bool,
    values: usize,
    /// The shapes in which it occurs, and their share of all.
    shapes: usize,
    reach: f64,
    /// The share of its holders that have their shape's commonest value.
    purity: f64,
    has_a_pure_shape: bool,
    tells_shapes_apart: bool,
    /// The share of its values that are spelled like a fixed word of their items' keys.
    echo: f64,
    /// One of its values is the name of a shape that never has it, as the `entityType` of a like is `Post`.
    refers_to_others: bool,
    /// Most holders have a value of their own, as with a name or an id.
    hardly_repeats: bool,
    /// Its holders also have an id to go with it, as `entityId` does with `entityType`.
    has_an_id_beside_it: bool,
    /// Some shape has just one value, which starts as one of that shape's words does.
    names_a_shape: bool,
}

impl Evidence {
    fn of(
        rows: &[Row<'_>],
        shapes: &[Shape],
        shape_of: &[Option<usize>],
        attribute: &str,
        holders: &[usize],
    ) -> Option<Self> {
        let values: Vec<_> = holders
            .iter()
            .filter_map(|&row| Some((row, plain(without_namespace(&value(&rows[row], attribute)?)))))
            .collect();
        let distinct = values.iter().map(|(_, value)| value).collect::<BTreeSet<_>>().len();
        if values.is_empty() || distinct > MAX_TYPES {
            return None;
        }
        let mut counts_by_shape = BTreeMap::<usize, BTreeMap<&str, usize>>::new();
        for (row, value) in &values {
            if let Some(shape) = shape_of[*row] {
                *counts_by_shape.entry(shape).or_default().entry(value).or_default() += 1;
            }
        }
        let commonest =
            counts_by_shape.values().filter_map(|counts| counts.iter().map(|(&value, &count)| (count, value)).max());
        let commonest: Vec<_> = commonest.collect();
        let echoing = counts_by_shape
            .iter()
            .flat_map(|(&shape, counts)| counts.keys().filter(move |value| echoes(value, &shapes[shape])));
        let without_it = shapes.iter().enumerate().filter(|(position, _)| !counts_by_shape.contains_key(position));
        let others: BTreeSet<_> = without_it.map(|(_, shape)| plain(&name_for(shape, |_| false))).collect();
        let is_a_reference =
            |shape: usize, value: &str| others.contains(value) && plain(&name_for(&shapes[shape], |_| false)) != value;
        let its_id = format!("{}id", plain(attribute).trim_end_matches("type").trim_end_matches("name"));
        let is_named_so = |(&shape, counts): (&usize, &BTreeMap<&str, usize>)| {
            let mut words =
                shapes[shape].parts.iter().flat_map(KeyPart::fixed_texts).map(plain).filter(|word| !word.is_empty());
            counts.len() == 1
                && words.any(|word| {
                    counts.keys().all(|value| {
                        value.contains(&word)
                            || word.starts_with(value)
                            || (word.len() <= 3 && value.chars().next() == word.chars().next())
                    })
                })
        };
        Some(Self {
            hardly_repeats: distinct > 3 && 2 * distinct > values.len() && distinct > 2 * counts_by_shape.len(),
            has_an_id_beside_it: its_id != "id"
                && rows[values[0].0].names().into_iter().any(|name| plain(name) == its_id),
            names_a_shape: counts_by_shape.iter().any(is_named_so),
            refers_to_others: values
                .iter()
                .any(|(row, value)| shape_of[*row].is_some_and(|shape| is_a_reference(shape, value))),
            is_on_every_row: values.len() == rows.len(),
            values: distinct,
            shapes: commonest.len(),
            reach: commonest.len() as f64 / shapes.len().max(1) as f64,
            purity: commonest.iter().map(|(rows, _)| rows).sum::<usize>() as f64 / values.len() as f64,
            has_a_pure_shape: counts_by_shape.values().any(|counts| counts.len() == 1),
            tells_shapes_apart: commonest.iter().any(|(_, value)| *value != commonest[0].1),
            echo: echoing.collect::<BTreeSet<_>>().len() as f64 / distinct as f64,
        })
    }

    /// A real type attribute changes with the key's shape, and its values are the keys' own words. The less its name
    /// says, the more of that it must show.
    fn rank(&self, attribute: &str) -> Option<Rank> {
        if self.refers_to_others || self.hardly_repeats || (self.has_an_id_beside_it && self.purity < 0.8) {
            return None;
        }
        let name = plain(attribute);
        let is_spelled_like_keys = self.echo >= 0.5 && self.purity >= 0.8;
        if SURE_NAMES.contains(&name.as_str()) {
            // An audit log's `entityType` says what an entry is about, and a company's is `LLC`. Other shapes have neither.
            let follows_the_keys =
                self.has_a_pure_shape && (self.echo > 0.0 || self.names_a_shape || self.tells_shapes_apart);
            return (self.reach == 1.0 || follows_the_keys).then_some(Rank::Sure);
        }
        if LIKELY_NAMES.contains(&name.as_str()) {
            let is_everywhere = self.is_on_every_row && self.names_a_shape && self.tells_shapes_apart;
            let is_pynamo =
                attribute == PYNAMO_CLASS && self.purity >= 0.95 && (self.tells_shapes_apart || self.is_on_every_row);
            return (is_spelled_like_keys || is_everywhere || is_pynamo).then_some(Rank::Likely);
        }
        let follows_shapes = self.shapes >= 3 && self.values >= 3 && self.reach >= 0.9 && self.purity >= 0.98;
        (follows_shapes && self.echo >= 0.6 && !name.ends_with("id")).then_some(Rank::Unnamed)
    }
}

/// Java and .NET store a class: `com.acme.Order`, or `Acme.Order, Acme.Domain`.
pub fn without_namespace(class: &str) -> &str {
    class.split(',').next().and_then(|name| name.rsplit(['.', '+', '$']).next()).unwrap_or(class)
}

/// Whether a value, in plain letters, is made of the shape's fixed words, as `orderitem` is for `ORDER#1 / ITEM#2`.
fn echoes(value: &str, shape: &Shape) -> bool {
    let words = shape.parts.iter().flat_map(KeyPart::fixed_texts);
    let words: Vec<_> = words.map(plain).filter(|word| word.len() > 2).collect();
    let is_like = |text: &str, word: &String| {
        text.trim_end_matches('s') == word.trim_end_matches('s') || is_short_for(word, text) || is_short_for(text, word)
    };
    words.iter().any(|word| {
        is_like(value, word)
            || value.strip_prefix(word.as_str()).is_some_and(|rest| words.iter().any(|next| is_like(rest, next)))
    })
}
