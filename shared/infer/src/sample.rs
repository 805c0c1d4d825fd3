//! A bounded sample that keeps rare kinds of item: it is drawn per set of attribute names.

use std::collections::BTreeMap;
use std::hash::BuildHasher as _;
use std::sync::{Mutex, PoisonError};

use foldhash::quality::FixedState;
use typestamp_core::item::{Item, Kind, write_joined, write_string};

use super::library::DESCRIPTOR;

const MAX_ITEMS: usize = 20_000;
const MAX_BYTES: usize = 64 << 20;
const MAX_STRATA: u64 = 1_000;
/// Every stratum keeps one item whatever its size, so items too large for a stratum's share get only a few strata.
const LARGE_ITEM_BYTES: usize = MAX_BYTES / MAX_STRATA as usize;
const MAX_STRATA_OF_LARGE_ITEMS: u64 = 16;
/// What an attribute takes in memory once it is parsed, beside its text.
const PARSED_ATTRIBUTE_BYTES: usize = 64;
/// The longest key, with its name and JSON around it. Longer values tell nothing about a type.
const MAX_ATTRIBUTE_BYTES: usize = 2_400;

#[derive(Default)]
struct Stratum {
    seen: u64,
    /// Those with the lowest hashes, so that the order of reading does not matter. A count tells twins apart.
    kept: BTreeMap<(u64, u64), Kept>,
    bytes: usize,
    /// The lowest hash that was let go. Taking small items above it would favour them.
    ceiling: Option<u64>,
}

struct Kept {
    json: String,
    bytes: usize,
}

impl Stratum {
    /// To its share among this many strata.
    fn trim(&mut self, strata: usize) {
        while self.kept.len() > 1
            && (self.kept.len() > MAX_ITEMS / strata || self.bytes > MAX_BYTES / strata)
            && let Some(((hash, _), dropped)) = self.kept.pop_last()
        {
            self.bytes -= dropped.bytes;
            self.ceiling = Some(hash);
        }
    }
}

/// All workers share one, so that its bounds hold however many there are.
#[derive(Default)]
pub struct Sample(Mutex<BTreeMap<u64, Stratum>>);

impl Sample {
    pub fn add(&self, item: &Item<'_>) {
        let (hash, bytes) = (FixedState::default().hash_one(item.json()), bytes_when_kept(item));
        let number = stratum_number(item, bytes);
        let mut strata = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let count = strata.len() + usize::from(!strata.contains_key(&number));
        if count > strata.len() {
            strata.values_mut().for_each(|stratum| stratum.trim(count));
        }
        let stratum = strata.entry(number).or_default();
        stratum.seen += 1;
        if stratum.ceiling.is_none_or(|ceiling| hash < ceiling) {
            stratum.kept.insert((hash, stratum.seen), Kept { json: slim(item), bytes });
            stratum.bytes += bytes;
            stratum.trim(count);
        }
    }

    /// Each item, with the number of the source's items that it stands for.
    pub fn into_weighted(self) -> Vec<(String, f64)> {
        let mut items = Vec::new();
        for stratum in self.0.into_inner().unwrap_or_else(PoisonError::into_inner).into_values() {
            let weight = stratum.seen as f64 / stratum.kept.len() as f64;
            items.extend(stratum.kept.into_values().map(|kept| (kept.json, weight)));
        }
        items
    }
}

fn stratum_number(item: &Item<'_>, bytes: usize) -> u64 {
    let hashes = item.attributes().iter().map(|attribute| FixedState::default().hash_one(&attribute.name));
    let names = hashes.fold(0, u64::wrapping_add);
    if bytes > LARGE_ITEM_BYTES { MAX_STRATA + names % MAX_STRATA_OF_LARGE_ITEMS } else { names % MAX_STRATA }
}

fn bytes_when_kept(item: &Item<'_>) -> usize {
    let mut bytes = item.attributes().len() * PARSED_ATTRIBUTE_BYTES;
    for attribute in item.attributes() {
        let keeps_value = keeps_value(&attribute.name, attribute.value.kind(), attribute.json());
        bytes += if keeps_value { attribute.json().len() } else { attribute.name.len() };
    }
    bytes
}

fn keeps_value(name: &str, kind: Kind, json: &str) -> bool {
    // An index key may be built from a value inside a map or a list.
    let is_useful = kind <= Kind::L;
    (is_useful && json.len() <= MAX_ATTRIBUTE_BYTES) || name == DESCRIPTOR
}

fn slim(item: &Item<'_>) -> String {
    let mut json = String::new();
    write_joined(&mut json, ['{', '}'], item.attributes(), |json, attribute| {
        if keeps_value(&attribute.name, attribute.value.kind(), attribute.json()) {
            json.push_str(attribute.json());
        } else {
            // By hand, since the other attributes are copied as bytes.
            write_string(json, &attribute.name);
            json.push_str(r#":{"L":[]}"#);
        }
    });
    json
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An item of 100 KB whose attribute names follow from `kind`.
    fn large_item(number: usize, kind: usize) -> String {
        let value = "x".repeat(2_000);
        let body: String = (0..50).map(|field| format!(r#","f{kind}_{field}":{{"S":"{value}"}}"#)).collect();
        format!(r#"{{"PK":{{"S":"{number}"}}{body}}}"#)
    }

    #[test]
    fn large_items_stay_within_the_bytes_and_all_are_accounted_for() {
        for kinds in [1, 800] {
            let sample = Sample::default();
            (0..800).for_each(|number| sample.add(&Item::parse(&large_item(number, number % kinds)).unwrap()));
            let items = sample.into_weighted();
            let bytes: usize = items.iter().map(|(json, _)| json.len()).sum();
            assert!((MAX_BYTES / 2..=MAX_BYTES).contains(&bytes), "{bytes}");
            assert_eq!(items.iter().map(|(_, weight)| weight).sum::<f64>().round(), 800.0);
        }
    }
}
