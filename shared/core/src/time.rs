//! Points in time, as records and items spell them.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::item::Decimal;

/// As seconds this is the year 5138, so a larger number counts something finer.
const MAX_EPOCH_SECONDS: f64 = 1e11;
/// One year. Seconds that are read as milliseconds stay below it, and so does a day written as 20260105.
const MIN_EPOCH_SECONDS: u128 = 365 * 24 * 3_600;

/// ISO 8601 text: a date, or a time, which is UTC unless it has an offset.
pub fn parse_iso(text: &str) -> Option<Timestamp> {
    // A zone in brackets without an offset would be dropped, and the time taken for UTC.
    let without_offset =
        || Offset::UTC.to_timestamp(text.parse::<DateTime>().ok().filter(|_| !text.contains('['))?).ok();
    text.parse().ok().or_else(without_offset)
}

/// What an epoch number counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EpochUnit {
    Seconds,
    Milliseconds,
}

/// Exact. `None` for a number that is probably in another unit: one so large that it counts something finer, or one
/// that lands within a year of the epoch. Zero is the same in every unit.
pub fn parse_epoch(number: &Decimal, unit: EpochUnit) -> Option<Timestamp> {
    const NANOSECONDS: u128 = 1_000_000_000;
    let places = if unit == EpochUnit::Seconds { 9 } else { 6 };
    let text = number.to_string();
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let nanoseconds: i128 = format!("{whole}{fraction:0<places$.places$}").parse().ok()?;
    let plausible = MIN_EPOCH_SECONDS * NANOSECONDS..MAX_EPOCH_SECONDS as u128 * NANOSECONDS;
    (text == "0" || plausible.contains(&nanoseconds.unsigned_abs()))
        .then(|| Timestamp::from_nanosecond(nanoseconds).ok())?
}

/// A stream record's time in epoch seconds. It may come as seconds, as milli-, micro- or nanoseconds, or as ISO text.
pub fn record_seconds(text: &str) -> Option<i64> {
    let seconds = match text.parse::<f64>() {
        Ok(number) => [1.0, 1e3, 1e6, 1e9].iter().map(|unit| number / unit).find(|n| *n < MAX_EPOCH_SECONDS)? as i64,
        Err(_) => parse_iso(text)?.as_second(),
    };
    // aws_lambda_events writes an absent time as 1970.
    (seconds > 0).then_some(seconds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_records_time_gives_the_same_second() {
        let numbers = ["1767225600", "1767225600.9", "1.7672256E9", "1767225600123", "1767225600123456"];
        let texts = ["2026-01-01T00:00:00.000Z", "2026-01-01T01:00:00+01:00", "2026-01-01 00:00:00", "2026-01-01"];
        for text in numbers.iter().chain(&texts) {
            assert_eq!(record_seconds(text), Some(1_767_225_600), "{text}");
        }
        for text in ["0", "-5", "", "soon", "NaN", "1e300", "{}"] {
            assert_eq!(record_seconds(text), None, "{text}");
        }
    }
}
