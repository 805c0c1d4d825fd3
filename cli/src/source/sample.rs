//! From the counts of a sample to the whole table.

use typestamp_core::words::count;

/// For a margin that holds in 19 samples of 20.
const Z: f64 = 1.96;

#[derive(Debug, Clone, Copy)]
pub struct Sample {
    pub items: u64,
    /// Of the whole source, if it tells.
    pub of: Option<u64>,
}

impl Sample {
    /// How many items of the table one sampled item stands for.
    pub fn factor(self) -> f64 {
        self.of.map_or(1.0, |all| all as f64 / self.items.max(1) as f64)
    }

    pub fn scale(self, count: u64) -> u64 {
        (count as f64 * self.factor()).round() as u64
    }

    /// As in `≈ 1,200 ± 90`.
    pub fn estimate(self, items: u64) -> String {
        if items == 0 { count(0) } else { format!("≈ {} ± {}", count(self.scale(items)), count(self.margin(items))) }
    }

    /// How far the table's count may be from `scale(count)`, by Wilson's interval. It assumes that the sampled items
    /// are independent. Those of one partition are not, so a table of few, large partitions can be further off.
    pub fn margin(self, count: u64) -> u64 {
        let (sampled, all) = (self.items.max(1) as f64, self.of.unwrap_or(self.items).max(1) as f64);
        let (share, spread) = ((count as f64 / sampled).min(1.0), Z * Z / sampled);
        let centre = (share + spread / 2.0) / (1.0 + spread);
        let half_width = Z * (share * (1.0 - share) / sampled + spread / sampled / 4.0).sqrt() / (1.0 + spread);
        let unseen = (1.0 - sampled / all).max(0.0).sqrt();
        (((centre - share).abs() + half_width) * unseen * all).round() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_margin_covers_the_true_count_in_most_random_samples() {
        let mut random = fastrand::Rng::with_seed(7);
        let sample = Sample { items: 1_000, of: Some(1_000_000) };
        for per_mille in [1, 100, 500] {
            let is_covered = |_: &u32| {
                let count = (0..sample.items).filter(|_| random.u64(..1_000) < per_mille).count() as u64;
                sample.scale(count).abs_diff(per_mille * 1_000) <= sample.margin(count)
            };
            assert!((0..200).filter(is_covered).count() >= 185, "{per_mille}");
        }
        assert_eq!([sample.margin(500), Sample { items: 9, of: Some(9) }.margin(4)], [30_915, 0]);
    }
}
