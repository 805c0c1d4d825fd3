//! The filters of a key template, such as `lower` in `{email|lower}`. Users store what they give, so none may change.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use jiff::Timestamp;
use jiff::fmt::strtime;

use crate::item::{Decimal, Kind, Value, nines_complement};
use crate::time::{EpochUnit, parse_epoch, parse_iso};

const USAGE: &str = "the filters are lower, upper, trim, first:N, pad:N, desc:N, sortable, default:TEXT, date:FORMAT and date_ms:FORMAT";
const MAX_WIDTH: usize = 1024;

/// It displays as a template spells it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Filter {
    Lower,
    Upper,
    Trim,
    First(usize),
    Pad(usize),
    Desc(usize),
    Sortable,
    Default(String),
    Date(String, EpochUnit),
}

/// A value on its way through the filters.
#[derive(Debug, Clone)]
pub struct Operand<'v> {
    pub text: Cow<'v, str>,
    /// The type that it was stored with. A capture or a default has none.
    kind: Option<Kind>,
    /// False for a time whose text has a minus sign, or more digits than its neighbours'. It sorts only as a number.
    pub(crate) sorts_as_text: bool,
}

impl<'v> Operand<'v> {
    pub fn untyped(text: impl Into<Cow<'v, str>>) -> Self {
        Self { text: text.into(), kind: None, sorts_as_text: true }
    }

    /// `None` is the kind of a capture or a default.
    pub(crate) fn of_kind(text: &'v str, kind: Option<Kind>) -> Self {
        Self { kind, ..Self::untyped(text) }
    }

    /// `None` for binary and for collections, which have no text in a key.
    pub fn of(value: Value<'v>) -> Option<Self> {
        let text = match value.kind() {
            Kind::S | Kind::N => value.text()?,
            _ => value.boolean()?.to_string().into(),
        };
        Some(Self { text, kind: Some(value.kind()), sorts_as_text: true })
    }

    /// A stored string of digits could as well be `2026010112` for noon, so it is never taken for an epoch.
    pub(crate) fn time(&self, unit: EpochUnit) -> Option<Timestamp> {
        let epoch = || parse_epoch(&Decimal::parse(&self.text)?, unit);
        match self.kind {
            Some(Kind::N) => epoch(),
            Some(_) => parse_iso(&self.text),
            None => parse_iso(&self.text).or_else(|| self.looks_like_an_epoch(unit).then(epoch)?),
        }
    }

    /// Zero, or a time from 1973 on. Shorter digits are more likely a month or a mistyped date.
    fn looks_like_an_epoch(&self, unit: EpochUnit) -> bool {
        let fewest_digits = if unit == EpochUnit::Seconds { 9 } else { 12 };
        self.text == "0" || self.text.bytes().take_while(u8::is_ascii_digit).count() >= fewest_digits
    }
}

impl Filter {
    /// Fails with the mistake and its remedy.
    pub(crate) fn parse(word: &str) -> Result<Self, (String, &'static str)> {
        let width = |digits: &str| {
            let width = digits.parse().ok().filter(|width| (1..=MAX_WIDTH).contains(width));
            width.ok_or_else(|| {
                (format!("`{word}` needs a length"), "write a whole number from 1 to 1024 after the colon")
            })
        };
        let date = |format: &str, unit| match format_time(Timestamp::UNIX_EPOCH, format) {
            Some(text) if text != format => Ok(Self::Date(format.to_owned(), unit)),
            _ => Err((format!("`{format}` is not a date format"), "write it as for strftime, such as %Y-%m-%d or %s")),
        };
        match word.split_once(':') {
            None if word == "lower" => Ok(Self::Lower),
            None if word == "upper" => Ok(Self::Upper),
            None if word == "trim" => Ok(Self::Trim),
            None if word == "sortable" => Ok(Self::Sortable),
            Some(("first", digits)) => width(digits).map(Self::First),
            Some(("pad", digits)) => width(digits).map(Self::Pad),
            Some(("desc", digits)) => width(digits).map(Self::Desc),
            Some(("default", text)) => Ok(Self::Default(text.to_owned())),
            Some(("date", format)) => date(format, EpochUnit::Seconds),
            Some(("date_ms", format)) => date(format, EpochUnit::Milliseconds),
            _ => Err((format!("unknown filter `{word}`"), USAGE)),
        }
    }

    /// Whether some string does not fit it.
    pub(crate) fn can_fail(&self) -> bool {
        !matches!(self, Self::Lower | Self::Upper | Self::Trim | Self::First(_) | Self::Default(_))
    }

    /// Text of the kind that it gives, where the rules alone tell.
    pub(crate) fn sample(&self) -> Option<Operand<'_>> {
        const SOME_TIME: &str = "2001-10-10T10:10:10Z";
        match self {
            Self::Default(text) => Some(Operand::untyped(text)),
            Self::Date(..) => self.apply(Operand::untyped(SOME_TIME)),
            _ => None,
        }
    }

    /// `None` when the value does not fit the filter.
    pub fn apply<'v>(&self, operand: Operand<'v>) -> Option<Operand<'v>> {
        let text = &*operand.text;
        let filtered = match self {
            Self::Lower => text.to_lowercase(),
            Self::Upper => text.to_uppercase(),
            Self::Trim => text.trim().to_owned(),
            Self::First(count) => text.chars().take(*count).collect(),
            Self::Pad(width) => padded(text, *width)?,
            Self::Desc(width) => nines_complement(&padded(without_leading_zeros(text), *width)?),
            Self::Sortable => Decimal::parse(text)?.sortable(),
            Self::Default(_) => return Some(operand),
            Self::Date(format, unit) => return date_operand(operand.time(*unit)?, format),
        };
        let sorts_as_text = operand.sorts_as_text || matches!(self, Self::Pad(_) | Self::Desc(_) | Self::Sortable);
        Some(Operand { text: filtered.into(), kind: operand.kind, sorts_as_text })
    }
}

fn padded(digits: &str, width: usize) -> Option<String> {
    let fits = (1..=width).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit());
    fits.then(|| format!("{digits:0>width$}"))
}

fn without_leading_zeros(text: &str) -> &str {
    match text.trim_start_matches('0') {
        "" if !text.is_empty() => "0",
        rest => rest,
    }
}

/// strftime gives epoch seconds and fractions as few digits as they need, and text of uneven width does not sort.
fn date_operand(time: Timestamp, format: &str) -> Option<Operand<'static>> {
    const TEN_DIGITS: Range<i64> = 0..10_000_000_000;
    const START_OF_YEAR_0: i64 = -62_167_219_200;
    let parts = || format.split("%%");
    let widen = |part: &str| part.replace("%s", "%010s").replace("%.f", "%.9f").replace("%f", "%9f");
    let format: Cow<'_, str> =
        if format.contains(['s', 'f']) { Vec::from_iter(parts().map(widen)).join("%%").into() } else { format.into() };
    let sorts_as_text = match parts().any(|part| part.contains("%s")) {
        true => time >= Timestamp::UNIX_EPOCH && TEN_DIGITS.contains(&time.as_second()),
        false => time.as_second() >= START_OF_YEAR_0,
    };
    Some(Operand { sorts_as_text, ..Operand::untyped(format_time(time, &format)?) })
}

fn format_time(time: Timestamp, format: &str) -> Option<String> {
    strtime::format(format, time).ok()
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lower => f.write_str("lower"),
            Self::Upper => f.write_str("upper"),
            Self::Trim => f.write_str("trim"),
            Self::First(count) => write!(f, "first:{count}"),
            Self::Pad(width) => write!(f, "pad:{width}"),
            Self::Desc(width) => write!(f, "desc:{width}"),
            Self::Sortable => f.write_str("sortable"),
            Self::Default(text) => write!(f, "default:{text}"),
            Self::Date(format, EpochUnit::Seconds) => write!(f, "date:{format}"),
            Self::Date(format, EpochUnit::Milliseconds) => write!(f, "date_ms:{format}"),
        }
    }
}
