//! Which attribute holds the type, and which of its values are spellings of one type.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use typestamp_core::decide::stored_name;
use typestamp_core::item::Value;

use super::index_names::is_named_like_an_index_key;
use super::pattern::Shape;
use super::tokens::{Row, group, holders, likeness, plain};

const MAX_TYPES: usize = 300;
const SURE_NAMES: [&str; 13] = [
    "entitytype",
    "entity",
    "entityname",
    "typename",
    "recordtype",
    "rowtype",
    "objecttype",
    "modeltype",
    "discriminator",
    "edbe",
    "et",
    "en",
    "cls",
];
const LIKELY_NAMES: [&str; 8] = ["type", "kind", "itemtype", "doctype", "model", "class", "t", "tp"];

pub fn is_named_like_a_type(name: &str) -> bool {
    let name = plain(name);
    SURE_NAMES.contains(&name.as_str()) || LIKELY_NAMES.contains(&name.as_str())
}

fn value(row: &Row<'_>, attribute: &str) -> Option<String> {
    stored_name(row.get(attribute)?).map(Into::into)
}

/// The best attribute, and those that only sound like one.
pub fn find(rows: &[Row<'_>], shapes: &[Shape], keys: &[String]) -> (Option<String>, Vec<String>) {
    let mut by_name = holders(rows);
    by_name.retain(|name, _| !keys.iter().any(|key| key == name));
    let shape_of = shape_of_each(rows, shapes);
    let scored = by_name.iter().filter_map(|(&name, holders)| {
        let seen = Evidence::of(rows, &shape_of, name, holders)?;
        Some((score(&seen, rows.len(), shapes.len(), name)?, name))
    });
    let best = scored.max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, name)| name);
    let decoys = by_name.keys().filter(|&&name| Some(name) != best && ["type", "kind"].contains(&plain(name).as_str()));
    (best.map(str::to_owned), decoys.map(ToString::to_string).collect())
}

/// By row, the position of its shape.
fn shape_of_each(rows: &[Row<'_>], shapes: &[Shape]) -> Vec<Option<usize>> {
    let mut shape_of = vec![None; rows.len()];
    for (position, shape) in shapes.iter().enumerate() {
        shape.rows.iter().for_each(|&row| shape_of[row] = Some(position));
    }
    shape_of
}

/// How an attribute's values lie across the shapes.
struct Evidence {
    /// The rows that have it, and their different values.
    holders: usize,
    distinct: usize,
    /// The shapes in which it occurs.
    shapes: usize,
    /// The share of the holders that have their shape's commonest value.
    purity: f64,
    has_a_pure_shape: bool,
    tells_shapes_apart: bool,
    /// The holders whose value starts with a word of their keys.
    echoes: usize,
    /// Whether every value is a string with a letter in it.
    is_text: bool,
}

impl Evidence {
    fn of(rows: &[Row<'_>], shape_of: &[Option<usize>], attribute: &str, holders: &[usize]) -> Option<Self> {
        let values: Vec<_> =
            holders.iter().filter_map(|&row| Some((row, plain(&value(&rows[row], attribute)?)))).collect();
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
        let commonest: Vec<_> = counts_by_shape
            .values()
            .filter_map(|counts| counts.iter().map(|(&value, &count)| (count, value)).max())
            .collect();
        let echoes_a_key = |(row, value): &&(usize, String)| {
            let mut words = rows[*row].tokens.iter().map(|token| plain(token)).filter(|word| word.len() > 2);
            words.any(|word| value.starts_with(&word))
        };
        let is_text = |value: Value<'_>| value.string().is_some_and(|text| text.contains(char::is_alphabetic));
        Some(Self {
            holders: values.len(),
            distinct,
            shapes: commonest.len(),
            purity: commonest.iter().map(|(rows, _)| rows).sum::<usize>() as f64 / values.len() as f64,
            has_a_pure_shape: counts_by_shape.values().any(|counts| counts.len() == 1),
            tells_shapes_apart: commonest.iter().any(|(_, value)| *value != commonest[0].1),
            echoes: values.iter().filter(echoes_a_key).count(),
            is_text: holders.iter().filter_map(|&row| rows[row].get(attribute)).all(is_text),
        })
    }
}

/// A real type attribute is found across shapes, and changes with the shape. A decoy, such as the kind of a
/// shipment, lives in one shape or varies inside each. The less its name says, the more it must show.
fn score(seen: &Evidence, all_rows: usize, all_shapes: usize, attribute: &str) -> Option<f64> {
    let name = plain(attribute);
    let reach = seen.shapes as f64 / all_shapes.max(1) as f64;
    let fit = reach * seen.purity;
    if SURE_NAMES.contains(&name.as_str()) && (name.len() > 3 || attribute.starts_with('_')) {
        return Some(fit + 1.0);
    }
    if LIKELY_NAMES.contains(&name.as_str()) {
        let follows_shapes =
            seen.tells_shapes_apart && (seen.purity >= 0.8 || (reach >= 0.99 && seen.has_a_pure_shape));
        let is_everywhere = seen.holders == all_rows && all_shapes <= 1;
        return (follows_shapes || is_everywhere || seen.echoes == seen.holders).then_some(fit + 0.5);
    }
    // A `status` can follow the shapes as well, and stamping that would invent data.
    let is_a_name = 2 * seen.echoes > seen.holders && seen.is_text;
    let is_an_id = is_named_like_an_index_key(attribute) || name.ends_with("id") || seen.holders < 3 * seen.distinct;
    let follows_shapes =
        seen.tells_shapes_apart && seen.purity >= 0.9 && reach >= 0.6 && 2 * seen.distinct > seen.shapes;
    (follows_shapes && is_a_name && !is_an_id).then_some(fit)
}

/// Labels the rows, and returns each type's other spellings.
pub fn label(rows: &mut [Row<'_>], shapes: &[Shape], attribute: &str) -> BTreeMap<String, Vec<String>> {
    let shape_of = shape_of_each(rows, shapes);
    let mut spellings: Vec<_> = group(0..rows.len(), |row| value(&rows[row], attribute))
        .into_iter()
        .filter_map(|(name, rows)| Some((name?, rows)))
        .collect();
    let weight = |of: &[usize]| of.iter().map(|&row| rows[row].weight).sum::<f64>().round() as u64;
    spellings.sort_by_key(|(name, of)| Reverse((weight(of), name.len())));
    spellings.truncate(MAX_TYPES);

    let mut types: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut labels = Vec::new();
    for (position, (name, of)) in spellings.iter().enumerate() {
        let shares_a_shape = |others: &[usize]| {
            let theirs: BTreeSet<_> = others.iter().map(|&row| shape_of[row]).collect();
            of.iter().any(|&row| theirs.contains(&shape_of[row]))
        };
        let is_alike = |others: &[usize]| likeness(&rows[of[0]].names(), &rows[others[0]].names()) >= 0.5;
        let is_it = |(other, others): &&(String, Vec<usize>)| {
            let is_respelled = plain(name).trim_end_matches('s') == plain(other).trim_end_matches('s');
            let is_shortened = is_short_for(name, other) || is_short_for(other, name);
            types.contains_key(other) && (is_respelled || (is_shortened && is_alike(others))) && shares_a_shape(others)
        };
        let main = spellings[..position].iter().find(is_it).map_or(name, |(main, _)| main);
        types.entry(main.clone()).or_default().extend((main != name).then(|| name.clone()));
        labels.extend(of.iter().map(|&row| (row, main.clone())));
    }
    labels.into_iter().for_each(|(row, label)| rows[row].label = Some(label));
    types
}

/// `Doc` is short for `Document`. `User` is not for `UserAdmin`, where another word follows, nor `car` for `cart`.
fn is_short_for(short: &str, long: &str) -> bool {
    let rest = long.get(..short.len()).filter(|start| start.eq_ignore_ascii_case(short)).map(|_| &long[short.len()..]);
    let is_one_case = !long.contains(char::is_lowercase);
    short.len() >= 3
        && rest.is_some_and(|rest| {
            rest.len() >= 3
                && rest.chars().all(|letter| letter.is_lowercase() || (is_one_case && letter.is_alphabetic()))
        })
}
