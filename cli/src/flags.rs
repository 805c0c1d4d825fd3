//! Values of flags that several commands have.

/// For clap: a rate or a price.
pub fn at_least<const MIN: u8>(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number >= MIN.into())
        .ok_or(format!("give a number of at least {MIN}"))
}
