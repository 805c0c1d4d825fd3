//! A bounded sample that keeps rare kinds of item: it is drawn per set of attribute names.

use std::collections::BTreeMap;
use std::hash::BuildHasher as _;

use foldhash::quality::FixedState;
use typestamp::internal::{Item, Kind, write_joined, write_string};

use super::library::DESCRIPTOR;

const MAX_ITEMS: usize = 20_000;
const MAX_STRATA: u64 = 1_000;
/// The longest key, with its name and JSON around it. Longer values tell nothing about a type.
const MAX_ATTRIBUTE_BYTES: usize = 2_400;

#[derive(Default)]
struct Stratum {
    seen: u64,
    /// Those with the lowest hashes, so that the order of reading does not matter. A count tells twins apart.
    kept: BTreeMap<(u64, u64), String>,
}

#[derive(Default)]
pub struct Sample(BTreeMap<u64, Stratum>);

impl Sample {
    pub fn add(&mut self, item: &Item<'_>) {
        let hasher = FixedState::default();
        let names =
            item.attributes().iter().fold(0u64, |sum, attribute| sum.wrapping_add(hasher.hash_one(&attribute.name)));
        let (hash, strata, room) = (hasher.hash_one(item.json()), self.0.len(), self.room());
        let stratum = self.0.entry(names % MAX_STRATA).or_default();
        stratum.seen += 1;
        if stratum.kept.len() < room || stratum.kept.last_key_value().is_some_and(|(&(highest, _), _)| hash < highest) {
            stratum.kept.insert((hash, stratum.seen), slim(item));
            if stratum.kept.len() > room || self.0.len() > strata {
                self.trim();
            }
        }
    }

    fn room(&self) -> usize {
        MAX_ITEMS / self.0.len().max(1)
    }

    fn trim(&mut self) {
        let room = self.room();
        for stratum in self.0.values_mut() {
            while stratum.kept.len() > room {
                stratum.kept.pop_last();
            }
        }
    }

    pub fn merge(mut self, other: Self) -> Self {
        for (names, more) in other.0 {
            let stratum = self.0.entry(names).or_default();
            stratum.seen += more.seen;
            stratum.kept.extend(more.kept);
        }
        self.trim();
        self
    }

    /// Each item, with the number of the source's items that it stands for.
    pub fn weighted(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.values().flat_map(|stratum| {
            stratum.kept.values().map(|json| (json.as_str(), stratum.seen as f64 / stratum.kept.len() as f64))
        })
    }
}

fn slim(item: &Item<'_>) -> String {
    let mut json = String::new();
    write_joined(&mut json, ['{', '}'], item.attributes(), |json, attribute| {
        let is_scalar = attribute.value.kind() <= Kind::Null;
        if (is_scalar && attribute.json().len() <= MAX_ATTRIBUTE_BYTES) || attribute.name == DESCRIPTOR {
            json.push_str(attribute.json());
        } else {
            write_string(json, &attribute.name);
            json.push_str(r#":{"L":[]}"#);
        }
    });
    json
}
