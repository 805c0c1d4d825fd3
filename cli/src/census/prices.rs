//! What capacity costs.

use crate::flags::at_least;

#[derive(clap::Args, serde::Serialize, Clone, Copy)]
pub struct Prices {
    /// Dollars per million write units
    #[arg(long, value_name = "USD", default_value = "0.625", value_parser = at_least::<0>)]
    pub write_price: f64,
    /// Dollars per million read units
    #[arg(long, value_name = "USD", default_value = "0.125", value_parser = at_least::<0>)]
    pub read_price: f64,
}

impl Prices {
    pub fn dollars(self, read_units: f64, write_units: f64) -> f64 {
        (read_units * self.read_price + write_units * self.write_price) / 1e6
    }
}

/// Eventually consistent: half a unit per started 4 KB of one Query or Scan.
pub fn read_units(bytes: u64) -> f64 {
    bytes.div_ceil(4096) as f64 / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hundred_items_of_two_kilobytes_cost_25_units() {
        assert_eq!(read_units(100 * 2048), 25.0);
    }
}
