//! The most frequent of any number of names, in bounded memory.

use foldhash::HashMap;

#[derive(Debug, Clone)]
pub struct Top {
    counts: HashMap<String, u64>,
    keep: usize,
    /// The occurrences of names that were let go. While this is zero, every count is exact; after that, a floor.
    pub forgotten: u64,
}

impl Top {
    pub fn new(keep: usize) -> Self {
        Self { counts: HashMap::default(), keep, forgotten: 0 }
    }

    pub fn add(&mut self, name: &str, times: u64) {
        if let Some(count) = self.counts.get_mut(name) {
            *count += times;
            return;
        }
        if self.counts.len() >= 2 * self.keep {
            let mut counts: Vec<_> = self.counts.values().copied().collect();
            let cut = *counts.select_nth_unstable(self.keep).1;
            self.forgotten += self.counts.extract_if(|_, count| *count <= cut).map(|(_, count)| count).sum::<u64>();
        }
        self.counts.insert(name.to_owned(), times);
    }

    pub fn merge(&mut self, other: Self) {
        self.forgotten += other.forgotten;
        other.counts.iter().for_each(|(name, &times)| self.add(name, times));
    }

    /// The most frequent first.
    pub fn ranked(&self) -> Vec<(&str, u64)> {
        let mut ranked: Vec<_> = self.counts.iter().map(|(name, &count)| (name.as_str(), count)).collect();
        ranked.sort_unstable_by_key(|&(name, count)| (std::cmp::Reverse(count), name));
        ranked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frequent_name_outlasts_many_rare_ones_and_nothing_goes_uncounted() {
        let mut top = Top::new(16);
        for number in 0..10_000 {
            top.add(&number.to_string(), 1);
            top.add("hot", u64::from(number % 5 == 0));
        }
        assert_eq!(top.ranked()[0], ("hot", 2_000));
        assert!(top.ranked().len() <= 32);
        assert_eq!(top.ranked().iter().map(|(_, count)| count).sum::<u64>() + top.forgotten, 12_000);
    }
}
