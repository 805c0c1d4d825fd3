//! Gives each row its stored type, and finds the values that are spellings of one type.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use typestamp_core::rules::is_legal_name;

use super::keys::pattern::Shape;
use super::keys::tokens::{Row, group, likeness};
use super::type_field::{MAX_TYPES, shape_of_each, value, without_namespace};
use crate::names::{is_short_for, plain};

/// Labels the rows, and returns each type's other spellings.
pub fn label(rows: &mut [Row<'_>], shapes: &[Shape], attributes: &[String]) -> BTreeMap<String, Vec<String>> {
    for row in rows.iter_mut() {
        row.type_attribute = attributes.iter().find(|name| row.get(name).is_some()).cloned();
    }
    let shape_of = shape_of_each(rows, shapes);
    let mut spellings: Vec<_> = group(0..rows.len(), |row| value(&rows[row], rows[row].type_attribute.as_ref()?))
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
        // .NET's `Acme.Order, Acme` is no legal name, so it becomes an alias of `Order`.
        let is_unique =
            |class: &&str| spellings.iter().all(|(other, _)| other == name || without_namespace(other) != *class);
        let class = Some(without_namespace(main)).filter(|class| main.contains(',') && is_legal_name(class));
        let main = class.filter(is_unique).unwrap_or(main);
        types.entry(main.to_owned()).or_default().extend((main != name).then(|| name.clone()));
        labels.extend(of.iter().map(|&row| (row, main.to_owned())));
    }
    labels.into_iter().for_each(|(row, label)| rows[row].label = Some(label));
    types
}
