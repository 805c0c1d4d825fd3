//! What it costs to read a group of items through the table, where a Query reads whole partitions and a
//! filter only hides the rest. Past a bound, a hash picks the partitions that stand for the others.

use std::hash::BuildHasher as _;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use smallvec::SmallVec;

use crate::census::read_units;

const MAX_PARTITIONS: usize = 20_000;

#[derive(Default)]
struct Partition {
    bytes: u64,
    /// In place, since a second fetch from memory for each item would show in an audit's time.
    groups: SmallVec<[u32; 6]>,
}

#[derive(Default)]
pub struct Partitions {
    by_hash: HashMap<u64, Partition>,
    /// One partition in 2^level is kept.
    level: u32,
}

impl Partitions {
    pub fn add(&mut self, key: &str, bytes: u64, groups: impl Iterator<Item = usize>) {
        self.insert(FixedState::default().hash_one(key), bytes, groups);
    }

    fn insert(&mut self, hash: u64, bytes: u64, groups: impl Iterator<Item = usize>) {
        if hash.trailing_zeros() < self.level {
            return;
        }
        let partition = self.by_hash.entry(hash).or_default();
        partition.bytes += bytes;
        for group in groups.map(|group| group as u32) {
            if !partition.groups.contains(&group) {
                partition.groups.push(group);
            }
        }
        if self.by_hash.len() > MAX_PARTITIONS {
            self.thin(self.level + 1);
        }
    }

    fn thin(&mut self, level: u32) {
        self.level = self.level.max(level);
        self.by_hash.retain(|hash, _| hash.trailing_zeros() >= self.level);
    }

    pub fn merge(&mut self, other: Self) {
        self.thin(other.level);
        other.by_hash.into_iter().for_each(|(hash, partition)| {
            self.insert(hash, partition.bytes, partition.groups.into_iter().map(|group| group as usize))
        });
    }

    pub fn is_exact(&self) -> bool {
        self.level == 0
    }

    /// By group, for one Query on each partition that holds an item of it.
    pub fn filtered_read_units(&self, groups: usize) -> Vec<f64> {
        let mut by_group = vec![0.0; groups];
        for partition in self.by_hash.values() {
            let units = read_units(partition.bytes) * f64::from(self.level).exp2();
            partition.groups.iter().for_each(|&group| by_group[group as usize] += units);
        }
        by_group
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_is_close_past_the_bound() {
        let mut partitions = Partitions::default();
        (0..200_000).for_each(|number| partitions.add(&format!("U#{number}"), 5_000, std::iter::once(number % 2)));
        let error = partitions.filtered_read_units(2)[0] / 100_000.0 - 1.0;
        assert!(!partitions.is_exact() && error.abs() < 0.05, "{error}");
    }
}
