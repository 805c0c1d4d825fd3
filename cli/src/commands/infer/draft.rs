//! The draft: shapes with their types' names.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use typestamp_core::item::Item;
use typestamp_core::rules::is_legal_name;

use super::library::{self, ELECTRO_DB, Library};
use super::pattern::{Part, Shape};
use super::separate::{exclude_narrower, labels, split_by_label};
use super::shapes::Learner;
use super::tokens::{self, Row, group, likeness, plain};
use super::{Args, index_names, type_field};
use crate::source::{IndexSchema, Schema};

const MAX_SHAPES: usize = 300;
/// Items that share less of their attribute names than this are probably of different types.
const UNLIKE: f64 = 0.25;
/// Words that say "the item itself", so the partition key names the type.
const SELF_WORDS: [&str; 9] = ["meta", "metadata", "info", "profile", "details", "data", "root", "self", "a"];

#[derive(Default)]
pub struct DraftType {
    pub aliases: Vec<String>,
    /// The name is in the data, and not our proposal.
    pub is_stored: bool,
    pub shapes: Vec<Shape>,
    /// Why its `match` is only a comment.
    pub doubt: Option<String>,
    pub notes: Vec<String>,
}

pub struct Draft<'a> {
    pub keys: Vec<String>,
    pub separator: char,
    pub library: Library,
    pub type_field: String,
    pub decoys: Vec<String>,
    pub rows: Vec<Row<'a>>,
    pub ignored: f64,
    pub types: BTreeMap<String, DraftType>,
    pub uses_depth: bool,
    pub indexes: Vec<IndexSchema>,
}

/// In items of the source.
#[derive(Serialize, Default)]
pub struct Coverage {
    pub items: u64,
    pub sampled: usize,
    pub ignored: u64,
    /// These get a type from their keys alone.
    pub covered: u64,
    pub with_stored_type: u64,
    pub agreeing: u64,
}

impl<'a> Draft<'a> {
    pub fn new(keys: Vec<String>, items: Vec<(Item<'a>, f64)>, schema: Option<&Schema>, args: &Args) -> Self {
        let library = library::detect(&items, &keys[0]).unwrap_or_default();
        let (kept_by_library, items): (Vec<_>, Vec<_>) =
            items.into_iter().partition(|(item, _)| library.keeps(item, &keys[0]));
        let separator = args.separator.or(library.separator).unwrap_or_else(|| tokens::separator(&items, &keys));
        let mut rows: Vec<_> =
            items.into_iter().map(|(item, weight)| Row::new(item, weight, &keys, separator)).collect();
        tokens::join_ragged_tails(&mut rows, separator);
        rows.sort_by(|one, other| one.tokens.cmp(&other.tokens));
        let mut shapes =
            Learner { rows: &rows, keys: &keys, separator, has_labels: library.name == ELECTRO_DB }.shapes();
        shapes.sort_by_key(|shape| std::cmp::Reverse(shape.rows.len()));
        shapes.truncate(MAX_SHAPES);

        let (found, mut decoys) = type_field::find(&rows, &shapes, &keys);
        let is_free = |name: &String| rows.iter().all(|row| row.item.get(name).is_none());
        let new_name =
            || std::iter::successors(Some("EntityType".to_owned()), |name| Some(format!("_{name}"))).find(is_free);
        let type_field =
            args.type_field.clone().or(library.type_field.clone()).or(found).or_else(new_name).unwrap_or_default();
        decoys.retain(|decoy| *decoy != type_field);
        let stored = type_field::label(&mut rows, &shapes, &type_field);
        let mut shapes: Vec<_> = shapes.into_iter().flat_map(|shape| split_by_label(&rows, shape)).collect();
        exclude_narrower(&rows, &mut shapes);

        let mut draft = Self {
            types: stored
                .into_iter()
                .map(|(name, aliases)| (name, DraftType { aliases, is_stored: true, ..DraftType::default() }))
                .collect(),
            indexes: index_names::indexes(schema, &rows, &keys),
            ignored: kept_by_library.iter().map(|(_, weight)| weight).sum(),
            uses_depth: library.depth.is_some(),
            keys,
            separator,
            library,
            type_field,
            decoys,
            rows,
        };
        let is_the_only_shape = shapes.len() == 1;
        shapes.sort_by_key(|shape| shape.parts.len());
        shapes.into_iter().for_each(|shape| draft.place(shape, is_the_only_shape));
        draft
    }

    fn place(&mut self, shape: Shape, is_the_only_shape: bool) {
        let counts = labels(&self.rows, &shape.rows);
        if counts.is_empty() {
            let doubt = self.doubt_about_unnamed(&shape, is_the_only_shape);
            self.types.insert(self.name_for(&shape), DraftType { shapes: vec![shape], doubt, ..DraftType::default() });
            return;
        }
        let shares = counts.iter().map(|(name, count)| format!("{count} {name}")).collect::<Vec<_>>().join(", ");
        let note = format!(
            "No pattern for {}: keys cannot tell its types apart ({shares}).",
            shape.to_match(&self.keys, self.separator)
        );
        let is_a_number = shape
            .rows
            .iter()
            .filter_map(|&row| self.rows[row].item.get(&self.type_field))
            .any(|value| value.string().is_none());
        let (typed, untyped): (Vec<usize>, Vec<_>) =
            shape.rows.iter().partition(|&&row| self.rows[row].label.is_some());
        let known: BTreeSet<_> = typed.iter().map(|&row| self.own_names(row)).collect();
        let is_unlike = |names: BTreeSet<&str>| {
            names.len() >= 2 && known.iter().take(MAX_SHAPES).all(|known| likeness(known, &names) < UNLIKE)
        };
        let has_strangers = untyped.iter().any(|&row| is_unlike(self.own_names(row)));
        for name in counts.keys() {
            let entry = self.types.entry((*name).to_owned()).or_default();
            if counts.len() > 1 {
                entry.notes.push(note.clone());
                continue;
            }
            entry.shapes.push(shape.clone());
            if is_a_number || !is_legal_name(name) {
                entry.doubt = Some("A stamp would not be spelled as your writers spell this type.".to_owned());
            } else if has_strangers {
                entry.doubt = Some(
                    "Some untyped items of this shape have unlike attributes, and may be of another type.".to_owned(),
                );
            }
        }
    }

    fn own_names(&self, row: usize) -> BTreeSet<&str> {
        self.rows[row]
            .names()
            .into_iter()
            .filter(|&name| name != self.type_field && !self.keys.iter().any(|key| key == name))
            .collect()
    }

    fn doubt_about_unnamed(&self, shape: &Shape, is_the_only_shape: bool) -> Option<String> {
        let kinds = group(shape.rows.iter().copied(), |row| self.own_names(row));
        let common: Vec<_> = kinds
            .iter()
            .filter(|(names, rows)| names.len() >= 2 && rows.len() * 10 >= shape.rows.len())
            .map(|(names, _)| names)
            .collect();
        let reason = if self.types.values().any(|each| each.is_stored) || self.uses_depth {
            "No item of this shape has a type. Give it the name that your code expects."
        } else if common.iter().any(|one| common.iter().any(|other| likeness(one, other) < UNLIKE)) {
            "Items of this shape have unlike attributes. They may be several types, which keys cannot tell apart."
        } else if !shape.is_telling() && !is_the_only_shape {
            "Nothing is fixed in these keys, so the pattern could take items of any type."
        } else {
            return None;
        };
        Some(reason.to_owned())
    }

    /// The partition key's words, then the sort key's first, or all of them if that name is taken.
    fn name_for(&self, shape: &Shape) -> String {
        let words_of = |key| -> Vec<String> {
            let words = shape.parts[shape.span(key)].iter().filter_map(|part| {
                if let Part::Id { prefix, .. } = part { Some(prefix.as_str()) } else { part.word() }
            });
            words.map(pascal_case).filter(|word| !word.is_empty()).collect()
        };
        let (partition, mut sort) = (words_of(0), words_of(1));
        sort.retain(|word| !SELF_WORDS.contains(&plain(word).as_str()) && !partition.contains(word));
        let first_only = partition.concat() + sort.first().map_or("", String::as_str);
        if !self.types.contains_key(&first_only) {
            sort.truncate(1);
        }
        let is_an_entry = shape.parts[shape.span(1)].iter().all(|part| matches!(part, Part::Id { .. }))
            && sort.is_empty()
            && shape.lengths[1] > 0;
        let stem = partition.concat() + &sort.concat() + if is_an_entry { "Item" } else { "" };
        let stem = if stem.is_empty() { "Item" } else { &stem[..stem.len().min(60)] };
        let mut numbered = std::iter::once(stem.to_owned()).chain((2..).map(|number| format!("{stem}{number}")));
        numbered
            .find(|name| self.types.iter().all(|(taken, each)| taken != name && !each.aliases.contains(name)))
            .unwrap_or_default()
    }
}

fn pascal_case(word: &str) -> String {
    let pieces = word.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|piece| !piece.is_empty());
    let capitalised = |piece: &str| {
        piece[..1].to_uppercase()
            + &if piece.contains(char::is_lowercase) { piece[1..].to_owned() } else { piece[1..].to_lowercase() }
    };
    pieces.map(capitalised).collect()
}
