//! Which attribute holds the type, and which of its values are spellings of one type.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use typestamp::internal::stored_name;

use super::index_rules::is_named_like_an_index_key;
use super::pattern::Shape;
use super::tokens::{Row, group, likeness, plain};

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
    stored_name(row.item.get(attribute)?).map(Into::into)
}

/// The best attribute, and those that only sound like one.
pub fn find(rows: &[Row<'_>], shapes: &[Shape], keys: &[String]) -> (Option<String>, Vec<String>) {
    let names: BTreeSet<_> =
        rows.iter().flat_map(Row::names).filter(|name| !keys.iter().any(|key| key == name)).collect();
    let scored = names.iter().filter_map(|&name| Some((score(rows, shapes, name)?, name)));
    let best = scored.max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, name)| name);
    let decoys = names.iter().filter(|&&name| Some(name) != best && ["type", "kind"].contains(&plain(name).as_str()));
    (best.map(str::to_owned), decoys.map(ToString::to_string).collect())
}

/// A real type attribute is found across shapes, and changes with the shape. A decoy, such as the kind of a
/// shipment, lives in one shape or varies inside each.
fn score(rows: &[Row<'_>], shapes: &[Shape], attribute: &str) -> Option<f64> {
    let values: Vec<_> = rows.iter().map(|row| value(row, attribute).map(|text| plain(&text))).collect();
    let (holders, distinct) = (values.iter().flatten().count(), values.iter().flatten().collect::<BTreeSet<_>>().len());
    if holders == 0 || distinct > MAX_TYPES {
        return None;
    }
    let commonest = shapes.iter().filter_map(|shape| {
        let held = shape.rows.iter().copied().filter(|&row| values[row].is_some());
        group(held, |row| &values[row]).into_iter().map(|(value, rows)| (rows.len(), value)).max()
    });
    let commonest: Vec<_> = commonest.collect();
    let reach = commonest.len() as f64 / shapes.len().max(1) as f64;
    let purity = commonest.iter().map(|(rows, _)| rows).sum::<usize>() as f64 / holders as f64;
    let tells_shapes_apart = commonest.iter().map(|(_, value)| value).collect::<BTreeSet<_>>().len() >= 2;
    let is_text = rows
        .iter()
        .filter_map(|row| row.item.get(attribute))
        .all(|value| value.string().is_some_and(|text| text.contains(char::is_alphabetic)));
    let echoes_a_key = |row: &Row<'_>, value: &str| {
        row.tokens.iter().map(|token| plain(token)).any(|word| word.len() > 2 && value.starts_with(&word))
    };
    let echoes = rows
        .iter()
        .zip(&values)
        .filter(|(row, value)| value.as_ref().is_some_and(|value| echoes_a_key(row, value)))
        .count();
    let is_pure =
        |shape: &Shape| shape.rows.iter().filter_map(|&row| values[row].as_ref()).collect::<BTreeSet<_>>().len() == 1;

    let name = plain(attribute);
    let (fits, bonus) = if SURE_NAMES.contains(&name.as_str()) && (name.len() > 3 || attribute.starts_with('_')) {
        (true, 1.0)
    } else if LIKELY_NAMES.contains(&name.as_str()) {
        let is_everywhere = holders == rows.len() && shapes.len() <= 1;
        (
            (tells_shapes_apart && (purity >= 0.8 || (reach >= 0.99 && shapes.iter().any(is_pure))))
                || is_everywhere
                || echoes == holders,
            0.5,
        )
    } else {
        // A `status` can follow the shapes as well, and stamping that would invent data.
        let is_a_name = is_text && 2 * echoes > holders;
        let is_an_id = is_named_like_an_index_key(attribute) || name.ends_with("id") || holders < 3 * distinct;
        (
            tells_shapes_apart
                && is_a_name
                && purity >= 0.9
                && reach >= 0.6
                && 2 * distinct > commonest.len()
                && !is_an_id,
            0.0,
        )
    };
    fits.then_some(reach * purity + bonus)
}

/// Labels the rows, and returns each type's other spellings.
pub fn label(rows: &mut [Row<'_>], shapes: &[Shape], attribute: &str) -> BTreeMap<String, Vec<String>> {
    let mut shape_of = vec![None; rows.len()];
    shapes
        .iter()
        .enumerate()
        .for_each(|(position, shape)| shape.rows.iter().for_each(|&row| shape_of[row] = Some(position)));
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
