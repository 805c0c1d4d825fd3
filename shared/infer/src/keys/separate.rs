//! Makes shapes tell stored types apart, where the keys allow it.

use std::collections::{BTreeMap, BTreeSet};

use super::pattern::{KeyPart, Shape};
use super::pieces::{Class, is_capitals, is_word, prefix};
use super::tokens::{Row, group, likeness};

/// The stored types among some rows, with their counts.
pub fn labels<'r>(rows: &'r [Row<'_>], of: &[usize]) -> BTreeMap<&'r str, usize> {
    let mut counts = BTreeMap::new();
    of.iter().filter_map(|&row| rows[row].label.as_deref()).for_each(|label| *counts.entry(label).or_default() += 1);
    counts
}

/// Narrower ways to read one id.
type Reading = fn(&Row<'_>, usize) -> Option<KeyPart>;

const READINGS: [Reading; 6] = [
    // A history often keeps its latest version under this number, as a type of its own.
    |row, position| {
        let rest = row.tokens[position].strip_prefix(['v', 'V'])?.strip_prefix('0')?;
        (rest.is_empty() || is_word(rest)).then(|| KeyPart::Word(row.tokens[position].clone()))
    },
    |row, position| Some(KeyPart::Word(row.tokens[position].clone())).filter(|_| is_capitals(&row.tokens[position])),
    |row, position| Some(KeyPart::id(prefix(&row.tokens[position])?, Class::Any)),
    |row, position| (0..position).find(|&earlier| row.tokens[earlier] == row.tokens[position]).map(KeyPart::Same),
    |row, position| Some(KeyPart::id("", Class::of(&row.tokens[position]))),
    |row, position| {
        Some(KeyPart::Word(row.tokens[position].clone()))
            .filter(|_| position >= row.lengths[0] && is_word(&row.tokens[position]))
    },
];

/// Splits a shape that holds several types for as long as some reading of an id sets one apart.
pub fn split_by_label(rows: &[Row<'_>], shape: Shape) -> Vec<Shape> {
    let types = labels(rows, &shape.rows).len();
    if types < 2 {
        return vec![shape];
    }
    let ids = || {
        (0..shape.parts.len()).filter(|&position| {
            matches!(shape.parts[position], KeyPart::Id { .. }) && !shape.style_at(position).is_electro
        })
    };
    let mut tries = READINGS.iter().flat_map(|reading| ids().map(move |position| (reading, position)));
    let found = tries.find_map(|(reading, position)| {
        let groups = group(shape.rows.iter().copied(), |row| {
            reading(&rows[row], position).unwrap_or_else(|| shape.parts[position].clone())
        });
        let helps = groups.values().all(|group| labels(rows, group).len() < types);
        let is_sound = |(part, group): (&KeyPart, &Vec<usize>)| {
            *part == shape.parts[position] || is_no_accident(rows, group, part, position)
        };
        (helps && groups.len() <= 2 * types && groups.iter().all(is_sound)).then_some((position, groups))
    });
    let Some((position, groups)) = found else { return vec![shape] };
    let narrowed = groups.into_iter().map(|(part, group)| {
        let mut narrowed = Shape { rows: group, ..shape.clone() };
        narrowed.parts[position] = part;
        narrowed
    });
    narrowed.flat_map(|narrowed| split_by_label(rows, narrowed)).collect()
}

/// One item, or one customer's items, can differ from the rest by chance.
fn is_no_accident(rows: &[Row<'_>], group: &[usize], part: &KeyPart, position: usize) -> bool {
    let distinct =
        |of: &dyn Fn(&Row<'_>) -> String| group.iter().map(|&row| of(&rows[row])).collect::<BTreeSet<_>>().len();
    let tokens = distinct(&|row| row.tokens[position].clone());
    match part {
        KeyPart::Word(_) if position < rows[group[0]].lengths[0] => false,
        KeyPart::Word(word) => {
            distinct(&|row| row.tokens[..row.lengths[0]].concat()) >= if is_capitals(word) { 2 } else { 3 }
        }
        KeyPart::Id { prefix, .. } if prefix.is_empty() => tokens >= 3,
        KeyPart::Id { .. } | KeyPart::Same(_) | KeyPart::Outline(_) => tokens >= 2,
    }
}

/// Keeps a wide shape off the rows of narrower ones, by excluding their pattern for one key.
pub fn exclude_narrower(rows: &[Row<'_>], shapes: &mut [Shape]) {
    for wide in 0..shapes.len() {
        for narrow in (0..shapes.len()).filter(|&narrow| narrow != wide) {
            let (ours, theirs) = (&shapes[wide], &shapes[narrow]);
            if (ours.lengths, ours.styles) != (theirs.lengths, theirs.styles)
                || !theirs.rows.iter().any(|&row| ours.takes(&rows[row]))
            {
                continue;
            }
            let own_labels = labels(rows, &ours.rows);
            let is_one_type = !own_labels.is_empty() && own_labels.keys().eq(labels(rows, &theirs.rows).keys());
            let spares_our_rows =
                |&key: &usize| !ours.rows.iter().any(|&row| ours.key_fits(&theirs.parts, key, &rows[row]));
            if let Some(key) = [1, 0].into_iter().find(spares_our_rows).filter(|_| !is_one_type) {
                let parts = theirs.parts.clone();
                shapes[wide].excluded[key].push(parts);
            }
        }
    }
}

/// Whether a shape is only some odd ids of a common one, such as an id that holds the separator.
pub fn is_odd_variant(rows: &[Row<'_>], rare: &Shape, common: &Shape) -> bool {
    const RARER_BY: usize = 20;
    let is_rare = common.rows.len() >= 5 && (rare.rows.len() == 1 || rare.rows.len() * RARER_BY <= common.rows.len());
    let words = |shape: &Shape| {
        BTreeSet::from_iter(
            shape
                .parts
                .iter()
                .filter(|part| !matches!(part, KeyPart::Id { .. }))
                .flat_map(KeyPart::fixed_texts)
                .map(str::to_owned),
        )
    };
    let adds_no_tag =
        || words(rare).difference(&words(common)).all(|word| !is_capitals(word) && !word.starts_with('$'));
    let (own, theirs) = (labels(rows, &rare.rows), labels(rows, &common.rows));
    let is_alike = |&row: &usize| {
        common.rows.iter().take(RARER_BY).any(|&other| likeness(&rows[row].names(), &rows[other].names()) >= 0.9)
    };
    is_rare
        && words(common).is_subset(&words(rare))
        && adds_no_tag()
        && own.keys().all(|label| theirs.contains_key(label))
        && rare.rows.iter().take(RARER_BY).all(is_alike)
}
