//! Values of flags that several commands have.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

/// For clap: a rate or a price.
pub fn at_least<const MIN: u8>(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number >= MIN.into())
        .ok_or(format!("give a number of at least {MIN}"))
}

/// For clap: a length of time.
pub fn span(text: &str) -> Result<Duration, String> {
    let parsed = text.parse::<Span>().ok().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    parsed.and_then(|span| span.try_into().ok()).ok_or("give a span with its unit, such as 30s, 90m or 2h".to_owned())
}
